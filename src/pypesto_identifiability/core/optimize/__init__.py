"""Local minimisation, free or with something held."""
