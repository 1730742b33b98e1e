"""Profile likelihoods, confidence regions and identifiability reports for pyPESTO."""
