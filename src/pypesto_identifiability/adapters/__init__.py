"""The bridges to pyPESTO, AMICI and PEtab."""
