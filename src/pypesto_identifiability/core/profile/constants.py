"""The constants of the tracer. `benchmarks/ablation.py` measures what its shortcuts buy.

Unless a comment says otherwise, a rise or a tolerance is a share of the threshold, and a length is
a share of the way that a side has come from the fit.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tolerances:
    """Beside those of an end and of a curve, which `intervals.py` defines."""

    # Points on the way are refitted to this, which no plot shows.
    way: float = 0.02
    # A point within this of the threshold is a candidate for the end. One so far below the fit
    # ends the side, since the search restarts from it.
    near: float = 0.05
    # The ODE solver's error may move a statistic by this much.
    solver: float = 0.005
    # The optimizer's steps at a point on the way, and where a refit has to decide something.
    way_iterations: int = 12
    thorough_iterations: int = 60


@dataclass(frozen=True)
class PredictorSteps:
    """The steps that the quadratic model predicts."""

    # A step that comes out so much worse than predicted is not worth correcting.
    hopeless: float = 0.5
    # A stride grows so many times after a step that came out as predicted, and half as much after
    # another. It shrinks as much after a failed simulation.
    growth: float = 3.0
    # A barrier could hide in a stride of over so many decades, or this share of a linear range.
    longest_decades: float = 2.0
    longest_share: float = 0.25
    # A bump between two points that comes within this of the threshold may reach it.
    bump_margin: float = 0.15
    # A step may spend so much on its damping, and a refused one adds what it would cost so much.
    damping_share: float = 0.2
    # A refit hands on its damping, up to so many times the step's. That saves a band a tenth.
    most_damping_gain: float = 100.0
    # After a refusal the next step aims at least so much higher, in √(statistic / T).
    least_climb: float = 0.3
    # A side is nearly a parabola if one step meets √T to this share.
    parabola: float = 0.25
    # The width of a prediction's penalty, as a share of the length over which its profile changes.
    penalty_width: float = 0.3


@dataclass(frozen=True)
class RaueStep:
    """The step for objectives without derivatives (Raue et al. 2009)."""

    rise: float = 0.1
    # The first step, as a share of the box and of the standard error, whichever is less.
    first_of_box: float = 0.01
    first_of_error: float = 0.6
    # Its optimizer may have no model on which to stop, and so gets a tighter tolerance.
    tolerance: float = 1e-4
    # A start is extrapolated by at most so many last steps.
    extrapolation: float = 4.0


@dataclass(frozen=True)
class Landing:
    """The last step, onto the threshold. Gains and misses are in tolerances of the end."""

    # The rounds of refitting and landing, and the landings that allow for the solver's error.
    most_rounds: int = 8
    most_aims: int = 4
    # A point up to this share above the threshold steps back, which saves a band a tenth.
    overshoot: float = 0.35
    # The quadratic model holds over this length.
    reach: float = 0.2
    # A refit with so much left to gain is stuck, and one within the second has arrived.
    stuck: float = 10.0
    arrived: float = 3.0
    # On a shallow profile the tolerance shrinks, to this share at most.
    finest_share: float = 0.02
    # The damping grows so many times after a landing that the model got wrong.
    distrust: float = 100.0


@dataclass(frozen=True)
class SideLimits:
    """Where a side ends without a smooth crossing."""

    # An infinite bound counts as reached so many natural units, or decades, from the fit.
    horizon_linear: float = 1e8
    horizon_decades: float = 30.0
    # The ODE solves that a side may spend for each step that it may take.
    simulations_per_step: int = 30
    # A rise past the threshold over the first length is a jump, and a failure within the second
    # is where the model ends.
    jump: float = 1e-5
    failure: float = 1e-3
    # The leaps over a patch of failing simulations.
    leaps: tuple[float, ...] = (0.02, 0.1, 0.3, 1.0)
    # Three steps that together are shorter than this prompt a look at the solver's noise.
    crawl: float = 0.01
    # A prediction that gains less in so many steps has run out of attainable values.
    standstill: float = 1e-7
    most_standstills: int = 5
    # One that falls back by this much has passed a turning point.
    turning: float = 0.02
    # A profile that moves in steps is followed to this share of the box.
    finest_step: float = 0.005


@dataclass(frozen=True)
class Poles:
    """The search for a pole of a prediction. Lengths are shares of the parameters' way."""

    # It is due each time that the prediction has become so many times as steep, in so short a step.
    steeper: float = 10.0
    converging: float = 0.2
    # The line of approach is followed this far.
    furthest: float = 2.0
    # The growth is read at so many distances in equal ratios, from this one down to so many times
    # the prediction's relative error.
    readings: int = 4
    first_reading: float = 1e-2
    nearest_errors: float = 100.0
    # The gain between two readings stays for a logarithm, grows for a pole, and dies at a limit.
    least_gain_ratio: float = 0.9
    # The share to which the pole is located, and to which three values around a maximum agree.
    precision: float = 1e-3
    # The witness keeps this distance, and the point beyond is the first of these not rejected.
    nearest_witness: float = 1e-8
    beyond: tuple[float, ...] = (0.3, 0.1, 1e-2, 1e-3)


@dataclass(frozen=True)
class Widening:
    """The rule for `box`. `benchmarks/wider_bounds.py` sets it against the real experiment."""

    # The experiment: bounds so many times wider, and an end's distance that grows by this share.
    wider: float = 100.0
    growth: float = 0.5
    # On its way to 0 an end need lose only this share of its value: the models hold no further.
    longest_share: float = 0.4
    # Bounds that make this share of the rise have cut a ridge, which may bend too much for a model.
    ridge_share: float = 0.9
    # A bound that costs this much is worth a remark.
    costly: float = 0.05
    # A parameter is on a bound within this share of its natural unit.
    touching: float = 0.02


@dataclass(frozen=True)
class Ridges:
    """The test of a flat profile."""

    # A parameter may be flat if refitting the others leaves under this share of its curvature.
    left_of_curvature: float = 1e-3
    # A parabola is flat within ε over √(ε / T) of its width. A ridge is so many times as long.
    lengths: float = 30.0
    # A rise of under so many ε may be the solver's jitter, and is polished at tight tolerances.
    jitters: float = 30.0
    # The rounds of polishing one point, each to a tenth of what is left of its rise.
    most_polishes: int = 6
    # A partner that moves by fewer natural units has stood still.
    least_move: float = 1e-4
    # This damping keeps a step along a ridge out of directions that are merely weak.
    damping: float = 1e-3
    # A parameter compensates if putting it back costs this share of what putting back all does.
    compensating_share: float = 0.25
    # Along an exact scaling a side has a point for each decade, up to so many. It has none on a
    # way so short that only rounding has left it.
    most_points: int = 8
    least_decades: float = 1e-9


TOLERANCE, PREDICTOR, RAUE, LANDING = Tolerances(), PredictorSteps(), RaueStep(), Landing()
LIMITS, POLES, WIDENING, RIDGES = SideLimits(), Poles(), Widening(), Ridges()
