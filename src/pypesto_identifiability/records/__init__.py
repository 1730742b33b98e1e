"""Frozen, labelled records of what an analysis found."""
