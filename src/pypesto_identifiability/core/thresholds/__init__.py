"""Thresholds: how far the objective may rise above the fit before a value is rejected."""
