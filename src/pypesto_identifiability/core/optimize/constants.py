"""The constants of the refit. `benchmarks/ablation.py` measures what each group buys.

Lengths are in natural units, curvatures per unit squared, and gains in log-likelihood.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrustRegion:
    """The damping of a step (Nocedal and Wright, Numerical Optimization, algorithm 4.1)."""

    # The shares of its predicted gain that make a step acceptable, fair and good.
    acceptable: float = 0.05
    fair: float = 0.3
    good: float = 0.7
    # A move of one unit costs half the damping. A good step divides it by the factor.
    initial_damping: float = 0.1
    damping_factor: float = 4.0
    # No step is longer. One that would be is damped at first by this share of its predicted gain.
    longest_move: float = 2.0
    first_damping_share: float = 0.02
    # Each refused step at least doubles the damping, so these span over seven decades of it.
    most_trials: int = 25
    # A refit ends when so many steps together gain less than its tolerance.
    patience: int = 5
    # A gain that vanishes when derivatives are asked for was the solver's noise if it is under so
    # many tolerances, or over so many times the prediction. Shorter steps are then not tried.
    noisy_gain: float = 5.0


@dataclass(frozen=True)
class SecantTerm:
    """The curvature that the Fisher matrix misses (Nocedal and Wright, sections 6.2 and 10.3)."""

    # The rank-one update needs this cosine between its error and the move.
    safe_cosine: float = 0.05
    # The term is used until it predicts so many times worse than the model without it.
    grace: float = 1.2
    # At the fit it is measured, over so short a move, along the directions between these
    # curvatures: no plateau, but a fifth of a unit wide or more. Every side starts with that.
    probe: float = 0.02
    weak: tuple[float, float] = (1e-3, 25.0)


@dataclass(frozen=True)
class ValueSteps:
    """Chord and Broyden steps, which cost a value where a Gauss-Newton step costs a gradient."""

    # They converge more slowly, so after so many a new Jacobian is the cheaper way on.
    most: int = 5
    # With fewer parameters a gradient costs so little that Broyden's steps do not pay.
    least_parameters: int = 5
    # Broyden's steps go on while each predicts this share of what the first step gained.
    least_share: float = 0.1
    # For a smaller gain, the quadratic model fits scales and σ as well as a projection does.
    least_to_project: float = 0.3


@dataclass(frozen=True)
class NarrowValley:
    """A valley too narrow for chord steps, such as one beside a blow-up of the model."""

    # A step is over so many of its widths long, and one direction so much stiffer than the next.
    widths: float = 300.0
    stiffness_gap: float = 100.0
    # The floor is bracketed at these shares of the step.
    offsets: tuple[float, ...] = (0.0, -0.02, 0.02, -0.2, 0.2)
    # From this curvature on, the gradient shows only the height on the wall: no secant term is
    # learnt, and the solver's noise may hide the floor.
    curvature: float = 1e8


@dataclass(frozen=True)
class WeakDirections:
    """Line searches off plateaus and saddles, which a quadratic model takes for minima."""

    # Under the first a parameter is lost among the eigenvalues; under the second lies a saddle.
    idle_curvature: float = 1e-8
    null_curvature: float = 1e-6
    # The directions of each kind that are tried, and how often one minimum is left again.
    most_directions: int = 3
    most_escapes: int = 6
    # The first move off a saddle. A tenth of it is the shortest.
    saddle_move: float = 0.2
    # A process that comes into play gains over so wide a stretch, and no plateau is longer.
    narrowest_gain: float = 0.7
    longest_plateau: float = 64.0
    # In tolerances: the gain for which a plateau is left, and the curvature that differences miss.
    worth_leaving: float = 3.0
    unseen_curvature: float = 10.0


@dataclass(frozen=True)
class Rescue:
    """When one of pyPESTO's optimizers takes over from ours."""

    # A refit has stalled with so many tolerances left to gain, and at least this much.
    stalled: float = 100.0
    least_stall: float = 1e-3
    # An objective has a kink where a move that should raise it by this much does so much less.
    kink_rise: float = 0.2
    kink_shortfall: float = 2.5
    # A simplex collapses before the minimum, and is started again so often.
    restarts: int = 5


@dataclass(frozen=True)
class Multipliers:
    """The augmented Lagrangian that holds a prediction (Nocedal and Wright, framework 17.3)."""

    most_rounds: int = 20
    # The penalty narrows so many times unless a round has cut the miss to this share.
    narrowing: float = 3.0
    enough_progress: float = 0.25
    # After so many rounds, a miss that no longer shrinks is out of reach.
    least_rounds: int = 5


@dataclass(frozen=True)
class Racing:
    """Starts and proposals give up once they gain too slowly to get below a cutoff."""

    # The share of the way to the cutoff that `patience` steps must gain, and that where no search
    # follows to make up for a start that gave up.
    share: float = 0.1
    share_without_search: float = 0.005
    # The starts of a multistart's first heat. Each later one has so many for each start before it.
    heat: int = 4
    # A multistart's cutoff lies so far above its best start: a threshold may leave that unrejected.
    margin: float = 5.0
    # Further above the cutoff, a point on a known minimum's slope may still lead elsewhere.
    near_cutoff: float = 2.0
    # The steps of one start, and the least gain that counts at its end.
    iterations: int = 300
    tolerance: float = 1e-4


@dataclass(frozen=True)
class SolverErrors:
    """How far the ODE solver may move the objective. The usual threshold T is 1.92."""

    # A loose solve that polishes the fit, or whose jitter an end's refit would chase: 0.03 % of T.
    polishing: float = 6e-4
    # One that traces: 0.1 % of T, the tolerance of an end.
    tracing: float = 2e-3
    # A reported one at the fit: half of what an end may have, or some end would have too much.
    reporting: float = 5e-3
    # One that rejects a start near the threshold: 2 % of T. And one that only explores.
    rejecting: float = 0.04
    exploring: float = 0.5
    # The decades by which tracing tries in turn to loosen the solver, and exploring does.
    tracing_slacks: tuple[int, ...] = (2, 1, 0)
    exploring_slack: int = 4
    # The jitter is measured at so many points, this share of the standard errors from the fit.
    jitter_probes: int = 8
    jitter_move: float = 0.02
    # Loose derivatives must give each parameter's curvature to this share, or this much.
    curvature_agreement: tuple[float, float] = (0.3, 1e-4)
    # A prediction that is off by so many times its expected error has been stepped over.
    stepped_over: float = 1e4


TRUST, SECANT, VALUE_STEPS, VALLEY = TrustRegion(), SecantTerm(), ValueSteps(), NarrowValley()
WEAK, RESCUE, MULTIPLIERS = WeakDirections(), Rescue(), Multipliers()
RACING, ALLOWED_ERROR = Racing(), SolverErrors()
