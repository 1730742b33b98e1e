"""From a model and a table of data to the files of a PEtab v2 problem."""
