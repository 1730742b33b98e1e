"""The constants of the scalings and the combinations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stacking:
    """The null space of the stacked derivatives. It only proposes, so these are generous."""

    # Rows and columns are scaled up to length 1, or until their errors would reach these.
    row_error: float = 1e-7
    column_error: float = 1e-4
    # A smaller singular value may be 0: it is ten times the error that a column may have.
    null: float = 1e-3
    # A column that is not so many times its error shows no effect, and joins no scaling.
    visible: float = 1e3
    # Points are added until so many in a row have not shrunk the null space, and there are so many
    # rows for each parameter. A black box gives one row a point, and some points fail.
    patience: int = 4
    rows_per_parameter: int = 2
    spare_points: int = 12
    # Powers are whole numbers up to this one, and are read to this precision.
    largest_power: int = 12
    power_error: float = 0.04
    # So many sums and differences of two scalings that have failed are tested too.
    most_joints: int = 8


@dataclass(frozen=True)
class Verifying:
    """The finite moves that decide whether a scaling is exact."""

    # So many points near the fit are moved by a decade. As many all across the box, and the fit,
    # are moved to its edge, or as far as a solver is likely to follow.
    points: int = 8
    near_decades: float = 1.0
    far_decades: float = 6.0
    # A member's effect is what this factor does to it alone. A larger one could excuse any change.
    factor: float = 2.0
    # A move may change a value by this share of the members' effect on it. A black box may hide a
    # solver, whose error cannot be measured.
    exact: float = 1e-8
    exact_in_black_box: float = 1e-6
    # It may change a value of an ODE by this share of that value. Profiles are traced at a relative
    # tolerance of 1e-6, and show nothing under ten times that.
    solved: float = 1e-5
    rounding: float = 1e-13
    # The solver's error builds up to so many tolerances. Where it is measured, the margin is wider,
    # since among many values some measurement comes out far too small.
    build_up: float = 10.0
    error_margin: float = 100.0
    # A point speaks for a member whose effect is so many times the error that is expected, and ten
    # times as many the change that is seen. That rules out a scaling that is off by 1e-4. A flat or
    # saturated model has no such point, and each member needs so many.
    clear_effect: float = 1e4
    over_change: float = 1e5
    least_points: int = 3


@dataclass(frozen=True)
class Shortlisting:
    """The products that get a profile. One that does not close has cost two sides in vain."""

    most_members: int = 4
    # Its range is under this share of each member's, and under so many decades.
    narrower: float = 0.25
    most_decades: float = 2.0
    # So many products of each size are kept, and get one more member. A pair is met from both of
    # its members, so that is all pairs of 45 parameters.
    beam: int = 2000
    # The points of a profile that stays open rule out other candidates, so there is a second look.
    rounds: int = 2
    most_tried: int = 12


STACKING, VERIFYING, SHORTLIST = Stacking(), Verifying(), Shortlisting()
