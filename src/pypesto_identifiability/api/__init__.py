"""The public functions: they validate, schedule and assemble."""
