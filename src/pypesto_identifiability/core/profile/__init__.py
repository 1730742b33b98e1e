"""Tracing a profile to its ends, and reading what was found."""
