"""How far the objective may rise."""
