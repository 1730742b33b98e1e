"""Reading, checking and building PEtab problems."""
