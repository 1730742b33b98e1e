"""The objective, over a box of parameters."""
