"""The constants of the search. `benchmarks/ablation.py` measures what each of its parts buys."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proposing:
    """Set on the tuning half of benchmarks/suite.py."""

    # The most proposals of one round, whatever the engine. A round waits for its slowest one, so
    # it should have several for each worker.
    round: int = 48
    # The first round for a fit, and that before a region which needs no profiles.
    first_round: int = 4
    for_optima: int = 8
    # Of the exchanges of two parameters, so many are refitted: those that fit best as they are.
    most_exchanges: int = 16
    # The share of hops that jitter all parameters, by so many natural units. The others draw two
    # again, a loose one so many times as often as another.
    jittered: float = 1 / 3
    jitter: float = 0.5
    loose_weight: float = 4.0
    # A cross keeps up to this share of the first point. At an end, half of them keep none of it.
    most_kept: float = 0.6
    # The second point is drawn with this power of its distance from those that an end has had.
    novelty: float = 4.0
    # Every end first gets a start from so many other optima, and points that have moved an end.
    branches: int = 3
    # The most fresh starts of groups for each proposal that could move what all experiments share.
    most_sweeps: int = 4
    # The rim lies at this share of the threshold. So many of the loosest parameters may be traced
    # to it.
    rim_height: float = 0.9
    rim_parameters: int = 12
    # A point is on the rim if it meets √(statistic / T) to this share.
    near_rim: float = 0.15


@dataclass(frozen=True)
class Refitting:
    """The refit of a proposal. Heights are in thresholds."""

    # The steps that a proposal's refit may take.
    iterations: int = 100
    # A start or a group's refit that ends below this height is taken to its bottom.
    worth_descending: float = 5.0
    # A hop that ends this far above the fit has not simply come back to it.
    rival_height: float = 0.15
    # A refit has entered a known minimum when each parameter is within its Wald interval there,
    # and within so many natural units.
    known_units: float = 0.2
    # Halvings of the way to a prediction's step: to a thousandth of it.
    bisections: int = 10


@dataclass(frozen=True)
class StoppingRule:
    """Set on the tuning half of benchmarks/suite.py. Heights are in thresholds."""

    # The estimated chance of a change at which the search stops.
    risk: float = 0.05
    # The prior of any search, and what each loose parameter adds to that for the fit, and each
    # sign that an end is unlike a parabola's to that for the ends.
    prior: float = 0.3
    per_loose_parameter: float = 0.05
    per_irregularity: float = 0.05
    # Where few fresh starts find a good fit, another may have been missed. The prior then grows to
    # enough for every hundredth of a range, with a power of the share of starts that are rejected:
    # a lower one once a profile has jumps or pieces.
    when_rare: float = 10.0
    rarity_power: float = 8.0
    rugged_power: float = 2.0
    # An end that is steeper or shallower than a parabola's by each of these factors shows one sign.
    irregular_factors: tuple[float, ...] = (1.5, 3.0)
    # Two minima are one if their heights agree to this, and to this share.
    same_height: float = 0.05
    # A minimum that is this much too high to matter weighs a quarter of one that nearly did.
    near_height: float = 2.0
    # All such minima together weigh at most so much, and so much more for each end.
    most_near_misses: float = 3.0
    near_misses_per_target: float = 0.1
    # The weight of a material change: of 5 % of an interval's width, or of 0.1 in the fit.
    change: float = 1.0
    material_share: float = 0.05
    material_gain: float = 0.1
    # A point changes an end at all if it lies beyond it by this share of the interval's width.
    noticeable_share: float = 0.005
    # A fit that is better by so much is another optimum, and not the old one polished further.
    clear_gain: float = 0.05
    # An end or the fit that has changed is unsettled until so many proposals have left it alone.
    end_confirmations: int = 3
    fit_confirmations: int = 24
    # The search gives up on a proposal that is due once so many have failed in its place.
    retries: int = 4


@dataclass(frozen=True)
class BudgetRule:
    """In gradients. A value counts as one parameter's part of a gradient."""

    gradients: float = 12_000
    # A model with more equations than these gets fewer, so that the search's time grows with only
    # this power of a gradient's.
    small_model: float = 300
    growth: float = 1 / 3
    # The share that may go into the fit before anything is traced.
    fit_share: float = 0.5
    # Confirmations may take so many times the budget, and at least so many gradients.
    overtime: float = 2.0
    least_overtime: float = 4_000
    # What a proposal is taken to cost before any has run.
    usual_cost: float = 30
    # A remainder of under this share of the proposals so far is not worth a round.
    least_round: float = 0.05


@dataclass(frozen=True)
class SearchLimits:
    """These end loops that might not end by themselves."""

    # After so many rounds of tracing, sides that still hand each other witnesses are unsettled.
    most_resumes: int = 40
    # Sides that give up hand each other ever further witnesses. After so many, that side is left.
    most_given_up: int = 2
    # If more sides end in the solver's noise, the proposals' refits have stalled there too.
    most_noisy_sides: int = 1
    # Rounds of lowering the curves. Each follows the deepest branch on either side of the fit.
    curve_rounds: int = 4
    # The starts, and the optima, that are told apart. More would change nothing.
    most_optima: int = 32


PROPOSING, REFITTING, STOPPING = Proposing(), Refitting(), StoppingRule()
BUDGET, SEARCH_LIMITS = BudgetRule(), SearchLimits()
