"""What new measurements would do to confidence intervals, after Litwin et al. (2022)."""
