"""A problem with changes: other fixed parameters, bounds or measurements."""
