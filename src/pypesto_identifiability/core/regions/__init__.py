"""Joint confidence regions: the boundary of { θ : J(θ) − J(θ̂) ≤ T } for two or more parameters.

The method follows Arutjunjan and Schäfer, "Constructing Exact Confidence Regions on Parameter
Manifolds of Non-Linear Models": find one point of the level set by a line search, and follow the
level set from there. A region of more parameters is a family of such planar curves.

    boundary               the stages, from the fit to the boundary
    level, fisher, plane   the function that is 0 on the boundary, and the coordinates of a plane
    march, curves          one closed curve
    section, outline       all curves of a plane, and all planes of a region
    spans, solid, mesh     three parameters and more
    containment, bands     what is read from a boundary
"""
