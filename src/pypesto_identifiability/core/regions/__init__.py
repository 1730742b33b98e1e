"""Joint confidence regions: level sets of the objective, traced as planar curves."""
