"""Whether a fitted model and its noise describe the data."""
