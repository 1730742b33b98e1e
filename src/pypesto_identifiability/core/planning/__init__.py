"""What new measurements would do to confidence intervals, after Litwin et al. (2022).

The outcome z of a measurement is not known in advance. So the target's interval is found with each
z added to the data, and averaged with the weights exp(−validation profile at z).

    branches, paths   follow the target's profile, and pick some points of it: the knots
    knots             simulates all candidates at a knot; nothing later needs a simulation
    grid              interpolates between the knots
    surface, ends     give the target's interval for each outcome
    forecast          averages over the outcomes
    planner           ranks the candidates, and chooses the best set
"""
