"""What the data do determine: exact scalings, and products and sums with their intervals."""
