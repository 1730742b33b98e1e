"""Formulas in PEtab's math: their syntax, what their names stand for, and their values."""
