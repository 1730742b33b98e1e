"""The catalogue of findings. Each is worded here once, for every form of output.

To add a finding that an analysis stores, give it a `Code` in `core/notes.py` and an entry in
`NOTES`. Its `place` puts it on the page and in the terminal. To add one that follows from what a
report already holds, word it here and give it a rule in `export/topics.py`.

`messages.py` explains the fields of a text.
"""

from typing import NamedTuple

from ..core.notes import Code
from ..core.vocabulary import BlindSpot, Status
from .messages import Message, Place, Values

# --- Findings that follow from a report's results ---

CROSSES = Message("[on {sides}, ]{profile} {crosses|cross} the threshold.")
FLAT = Message("{profile} {is|are} flat: a whole range of values fits equally well.")
OPEN = Message("{interval} {is|are} open on at least one side.")
UNDECIDED = Message("the computation could not decide whether the data determine {it}.")
NO_THRESHOLD = Message("the threshold is not reliable.")
NOT_PROFILED = Message("no profile of {it} was computed.")
PENDING = Message("the run had not yet come to {profile}.")
CONFLICT = Message("the analyses disagree about {it}.")
ONLY_PRIOR = Message(
    "only a prior determines {it}.",
    "These measurements alone could not, even without noise. Report such an interval as an "
    "assumption, not as a result.",
    "Set by a prior",
    Place.FINDINGS,
)
NO_EFFECT = Message(
    "nothing that was measured depends on {it}.",
    "Fix or remove such a parameter, or measure something that depends on it.",
    "No effect",
    Place.FINDINGS,
)
COMPENSATION = Message(
    "changes in {parameters} can compensate for {it}.", title="Identifiable only in combination"
)
COMBINATIONS = Message("the data can determine {combinations}.")
SCALING = Message("for any factor λ, multiplying {moves} changes nothing that was measured.")
LOCAL_SCALING = Message(
    "that holds around the fit and from there to the bounds, but not everywhere within them."
)
ONLY_COMBINED = Message(
    "what is determined is not {parameters}, but their {kind}: {formula} ranges from {pieces}.",
    place=Place.OPENING,
)
MORE_COMBINED = Message("the table of combinations has {count} more.", place=Place.OPENING)
TWIN = Message(
    "another fit is as good, in which {differences}. These data cannot choose between the two, but "
    "a bound on {parameter} at {bound} would: the other fit lies {side_of_twin} it.",
    place=Place.OPENING,
)
MORE_TWINS = Message("the report's `twins` list {count} more.", place=Place.OPENING)
# `it` is never a name here.
STRUCTURALLY_IDENTIFIABLE = Message(
    "{it} is structurally identifiable: noise-free data[ at {times}] would determine it, at least "
    "locally."
)
# By the cause of a structural non-identifiability.
MORE_TIMES = {
    "sampling": Message("measuring at more time points would make {it} identifiable."),
    "model": Message(
        "measuring at more time points would not make {it} identifiable. That needs other "
        "observables or conditions."
    ),
}
NO_RANK_VERDICT = Message("the rank gives no verdict on {it}: {reason}.")
BLIND_SPOTS = {
    None: "the derivatives are too inaccurate",
    BlindSpot.FAILED: "the derivatives failed at the central point or at most others",
    BlindSpot.JUMP: "the simulations change in jumps, which derivatives do not show",
    BlindSpot.UNSEEN: "the derivatives show no effect, but a finite step changes the simulations",
}
OUTDATED = Message(
    "the {noun} result ({rule}) was computed from a fit whose objective is {gap} above the best "
    "fit of this report.",
    "Do not use that result. Compute it again from the best fit.",
    place=Place.ALARM,
)
INPUT = Message("about the input: {remark}.")
BUDGET_SPENT = Message("the budget ran out, so a better fit or a wider interval may exist.")
FEW_TRIAL_POINTS = Message(
    "too few trial points were refitted, so a better fit or a wider interval may exist."
)

# --- Findings that an analysis stores as notes ---

_BOUNDS = "Limited by the bounds"
_WIDEN = "Widen these bounds, unless they are known limits."
_UNFINISHED = "The run has not finished"
_RESUME = "To continue, run the same command again, or the same call with its checkpoint."

NOTES = {
    # The analysis as a whole.
    Code.RESTARTED: Message(
        "the analysis found a better fit than the one it started from: the objective is lower by "
        "{improvement}.",
        "All results refer to the better fit, so report the estimates shown here.",
        place=Place.OPENING,
    ),
    Code.BELOW_FIT: Message(
        "the fit is not the optimum: the search was still finding better ones when it ended, the "
        "best with an objective lower by {improvement}.",
        "Do not use these intervals. Fit again with more starts.",
        "The fit is not the optimum",
        Place.ALARM,
    ),
    Code.BEST_FOUND_ONCE: Message(
        "fewer than two[ of the {starts}] starts reached the best fit, so a better fit may exist.",
        "Use more starts or a larger budget, until several starts agree.",
        # A report's line on the search says it.
        place=Place.JSON_ONLY,
    ),
    Code.PROVISIONAL: Message(
        "these results are provisional: the run had traced {done} of {total} profiles, and had "
        "not finished its search. A better fit may follow, and intervals may widen.",
        _RESUME,
        _UNFINISHED,
        Place.ALARM,
    ),
    Code.PROVISIONAL_FIT: Message(
        "these results are provisional: the run had no interval yet, and this is only its best fit "
        "so far[, from {done} of {starts} starts]. A better fit may follow, and change the check "
        "of the residuals.",
        _RESUME,
        _UNFINISHED,
        Place.ALARM,
    ),
    Code.PROVISIONAL_EXTRAS: Message(
        "these results are provisional: the intervals are final, but the run had not finished what "
        "follows them, such as the advice and the structural rank.",
        _RESUME,
        _UNFINISHED,
        Place.ALARM,
    ),
    Code.TIGHTENED: Message(
        "the ODE solver's error was visible in the objective, so the analysis used tighter "
        "tolerances: rtol {relative}, atol {absolute}.",
        "Use these to reproduce its numbers.",
    ),
    Code.STEPS_SHORTENED: Message(
        "the ODE solver stepped over an event, a pulse or an input, so the analysis limited its "
        "steps with max_step {max_step}.",
        "Use this to reproduce its numbers.",
    ),
    Code.NOISE_UNKNOWN: Message(
        "the noise level ({parameters}) cannot be estimated, because the model fits those "
        "measurements exactly. No interval is valid.",
        "Fix the noise level, or add measurements.",
        place=Place.ALARM,
    ),
    Code.POSTERIOR: Message(
        "the objective includes priors, so the intervals and verdicts are those of the posterior. "
        "A prior can close an interval that the data leave open.",
        "Remove the priors to see what the data alone determine.",
    ),
    Code.FEW_DATA_FOR_CHI_SQUARE: Message(
        "the noise level is estimated from only {data} measurements, with {parameters} "
        "parameters. The χ² threshold assumes many more, so the intervals may not have their "
        "stated confidence level.",
        "Check them with[ {beale} or] the bootstrap.",
    ),
    Code.NOISE_PARAMETERS_LEFT_OUT: Message(
        "this threshold gives no interval for the noise parameters ({parameters}).",
        "For those, use the χ² threshold or a parametric bootstrap.",
    ),
    Code.INACCURATE_REFIT: Message(
        "a test refit missed the optimum by {error}, more than the tolerance of {tolerance}, so a "
        "flat profile may look curved.",
        "Tighten the tolerances of the optimizer or the ODE solver.",
    ),
    Code.NO_RANK: Message(
        "the structural rank was not computed: {reason}. The structural verdicts come from the "
        "profiles alone."
    ),
    Code.BLACK_BOX: Message(
        "the AMICI objective was used as a black box, since {reason}. This is slower, and rules "
        "out Beale's threshold, the bootstrap, the structural rank and predictions by id."
    ),
    Code.SCALING_PINNED: Message(
        "scaling {parameters} together changes nothing that was measured, so only the prior sets "
        "their common scale.",
        "Report their intervals as assumptions, not as results.",
        place=Place.OPENING,
    ),
    # One side of a profile.
    Code.OPEN_AT_BOUND: Message(
        "[on {sides}, ]{interval} {is|are} open: the data do not reject the parameter's bound"
        "[, {bound}].",
        "Report such a side as open. If the profile is still rising there, try a wider bound.",
        _BOUNDS,
        Place.FINDINGS,
    ),
    Code.BOX_CROSSING: Message(
        "[on {sides}, ]{interval} {ends|end}[ at {value}] only because {any_parameter} reaches a "
        "bound. Such a side counts as open.",
        _WIDEN,
        _BOUNDS,
        Place.FINDINGS | Place.OWN,
    ),
    Code.REACH_OF_BOUNDS: Message(
        "[on {sides}, ]the bounds of {parameters} keep {it} from going further[ than {reached}], "
        "and the data do not. Such a side counts as open.",
        _WIDEN,
        _BOUNDS,
        Place.FINDINGS | Place.OWN,
    ),
    Code.WITHIN_BOX: Message(
        "[on {sides}, ]{interval} may grow with wider bounds on {parameters}.",
        _WIDEN,
        _BOUNDS,
        Place.FINDINGS,
    ),
    Code.BOX_EXIT: Message(
        "[on {sides}, ]{profile} {is|are} flat[ as far as {value}], until {any_parameter} reaches "
        "a bound. Any rise beyond that point comes from the bound, not from the data.",
        place=Place.JSON_ONLY,
    ),
    Code.UNREACHABLE: Message(
        "[on {sides}, ]no parameter values within the bounds were found that take {it} further"
        "[ than {reached}]. The data do not reject that extreme.",
        "Report it as a limit of the model and its bounds, not as a confidence limit.",
        "At a limit of the model",
        Place.FINDINGS,
    ),
    Code.NO_LIMIT: Message(
        "[on {sides}, ]{interval} {is|are} unbounded: the data allow parameter values at which "
        "the prediction goes to infinity, as a ratio does where its denominator is 0.",
        "Report such a side as open, or profile the reciprocal.",
        "Unbounded",
        Place.FINDINGS,
    ),
    Code.JUMP: Message(
        "[on {sides}, ]{profile} {jumps|jump} across the threshold[ at {value}, from a height of "
        "{statistic}]. The interval ends at the last point below the threshold.",
        "Check the model for a discontinuity, or the refits for a missed optimum.",
        "A jump in the profile",
        Place.FINDINGS | Place.OWN,
    ),
    Code.SIMULATION_FAILED: Message(
        "[on {sides}, ]{profile} could not be computed further[ than {reached}][ ({reason})], so "
        "the end is unknown.",
        "Give the ODE solver more steps or tighter tolerances, or narrow the bounds to where the "
        "model is valid.",
        "Simulations failed",
        Place.FINDINGS | Place.OWN,
    ),
    Code.REFITS_STALLED: Message(
        "[on {sides}, ]{interval} may extend further[ than {reached}]: {reason}.",
        "Tighten the ODE solver's tolerances, or reparametrize the model so that its parameters "
        "are less correlated.",
        "Refits have stalled",
        Place.FINDINGS | Place.OWN,
    ),
    Code.MAX_STEPS: Message(
        "[on {sides}, ]{profile} ran out of steps below the threshold[ (at {reached}, after "
        "{steps} steps)], so the end is unknown.",
        "Raise max_steps.",
        "Out of steps",
        Place.FINDINGS,
    ),
    Code.UNSETTLED: Message(
        "[on {sides}, ]{interval} may extend further[ than {reached}]: the search ended before the "
        "fit and this end had settled.",
        "Run again with a larger budget. A command on the same folder continues the search.",
        "Some ends were still changing",
        Place.FINDINGS,
    ),
    Code.NOT_TRACED: Message(
        "[on {sides}, ]{profile} {was|were} not yet traced to an end[, only as far as {reached}].",
        _RESUME,
        _UNFINISHED,
        Place.FINDINGS,
    ),
    Code.NOT_SEARCHED: Message(
        "[on {sides}, ]{profile} {was|were} traced to an end[, at {reached}], but the search for "
        "a better fit or a further end had not finished.",
        _RESUME,
        _UNFINISHED,
        Place.FINDINGS,
    ),
    Code.SET_BY_PRIOR: Message(
        "[on {sides}, ]the prior ends {interval}, and the data contribute little.",
        "Report such an end as an assumption, not as a result.",
    ),
    # One quantity.
    Code.PIECES: Message(
        "the confidence {set|sets}[ of {names}] {consists|consist} of[ {count}] separate pieces: "
        "the data reject the values between them.",
        "Report the pieces, not only the outer ends.",
        "In separate pieces",
        Place.FINDINGS,
    ),
    Code.OUTREACHED: Message(
        "{profile} missed a value[, {value},] that another result of this report shows to be "
        "compatible with the data.",
        "Profile it again, starting from this report.",
        "A profile has missed values that the data allow",
    ),
    Code.CONSTANT: Message("no parameter changes {it}[: the value is always {value}]."),
    Code.BELOW_TOLERANCE: Message(
        "the threshold[ for {names}][, {threshold},] is no larger than the numerical error"
        "[, {tolerance}], so the profile decides nothing.",
        "Tighten the tolerances of the ODE solver and the optimizer, and check that the data have "
        "noise.",
        "Threshold within numerical error",
        Place.FINDINGS,
    ),
    Code.NO_EFFECT: Message(
        f"with the other parameters at their fitted values, {NO_EFFECT.finding}",
        place=Place.JSON_ONLY,
    ),
    Code.COMPENSATED: COMPENSATION,
    Code.COMPENSATION_INCOMPLETE: Message(
        "further parameters may help to compensate for {it}, each too weakly to be named.",
        "The structural rank gives the whole group.",
        "Other parameters compensate too",
        Place.FINDINGS,
    ),
    Code.FLAT_UNEXPLAINED: Message(
        "{profile} {is|are} flat, but it is unclear whether other parameters compensate or there "
        "is no effect at all.",
        "See the structural rank, or tighten the ODE solver's tolerances.",
        "Flat, for no clear reason",
        Place.FINDINGS,
    ),
    Code.FLAT_BESIDE_BOUND: Message(
        "changing {it} has no effect at this fit, possibly because {any_parameter} is at a bound.",
        "See the structural rank before you remove anything.",
        "No effect at this fit",
        Place.FINDINGS,
    ),
    # Bootstrap calibration.
    Code.ASYMPTOTIC_THRESHOLD: Message(
        "the bootstrap threshold[ for {names}][, {calibrated},] is zero within numerical error, as "
        "it is for a flat profile. The asymptotic threshold[, {threshold},] was used instead.",
        title="Not calibrated",
        place=Place.FINDINGS,
    ),
    Code.REPLICATES_FAILED: Message(
        "some bootstrap replicates[ for {names}] failed[ ({failed} of {replicates})] and were "
        "left out.",
        "If over a tenth fail, the result is inconclusive. Its `calibration` lists the causes.",
        "Bootstrap replicates failed",
        Place.FINDINGS | Place.OWN,
    ),
    Code.FEW_DATA_FOR_WILD: Message(
        "{data} measurements for {parameters} parameters are too few for the wild bootstrap, so "
        "the intervals may not have their stated confidence level.",
        "Use the parametric bootstrap.",
    ),
    # Regions.
    Code.REGION_CLIPPED: Message(
        "the region is cut off by the bounds of {parameters}: the data do not close it there.",
        _WIDEN,
    ),
    Code.REGION_INCOMPLETE: Message(
        "the boundary is incomplete ({reason}), so the region may be larger than drawn and its "
        "size is unknown.",
        "Use the profiles of its parameters instead.",
    ),
    # Planning experiments.
    Code.NO_CANDIDATE_HELPS: Message(
        "no candidate is expected to narrow the interval of {targets} by {percent} % at its closed "
        "ends, or is likely to close an open side.",
        "Try replicates, a more precise measurement, another observable or another condition.",
    ),
    Code.STATE_NOISE: Message(
        "for states that were never measured, the plan assumes a σ of {percent} % of the state's "
        "largest value, and no unknown scale or offset.",
        "Before you choose such a candidate, plan again with its real noise.",
    ),
    Code.TARGET_CONSTANT: Message("no parameter changes {names}, so no measurement can help."),
    Code.TARGET_LOST: Message(
        "there is no forecast for {names}: the candidates could not be simulated along the profile."
    ),
    Code.TARGET_UNSURE: Message(
        "the profile of {names} is incomplete, so the forecast covers only the computed part.",
        "Look at the profile first.",
    ),
    Code.CANDIDATE_PATCHED: Message(
        "the forecast for {names} is less certain: for some parameter values that the data allow, "
        "it could not be simulated, and the nearest successful simulation was used."
    ),
    # Advice.
    Code.MOVES_WITH: Message(
        "[Along its profile, it is positively correlated with {together}. ]"
        "[It is negatively correlated with {opposite}.]"
    ),
    Code.WIDEN_BOUNDS: Message(
        "to learn whether the data limit it[ on {sides}], widen the bounds of {parameters} and run "
        "again.",
        place=Place.JSON_ONLY,
    ),
    Code.MAY_BE_ZERO: Message(
        "{profile} {levels|level} off towards the lower bound[, {bound}], so "
        "{the value|each value} may be 0.",
        "Report that side as open, and test the simpler model in which the value is 0.",
        "May be zero",
        Place.FINDINGS,
    ),
    Code.MAY_BE_LARGE: Message(
        "{profile} {levels|level} off towards the upper bound[, {bound}], so "
        "{the value|each value} may be arbitrarily large.",
        "Report that side as open, and test the simpler model in which the value is infinite.",
        "May be very large",
        Place.FINDINGS,
    ),
    Code.ANY_VALUE: Message(
        "{profile} {levels|level} off towards both bounds[, {lower} and {upper}], and the data "
        "reject neither.",
        "Fix such a parameter at a known value, or measure something that is more sensitive to it.",
        "Any value fits",
        Place.FINDINGS,
    ),
    # A report says these three once for each group of parameters.
    Code.FIX_ONE_OF: Message(
        "fix one of {parameters}[, such as {choice},] at a known value, or estimate only their "
        "combination.[ Fixing this one at {value} leaves the fit unchanged.]",
        place=Place.JSON_ONLY,
    ),
    Code.FIX_SOME_OF: Message(
        "fix {count} of {parameters}, such as {choice}, at known values, or estimate only "
        "their combinations.",
        place=Place.JSON_ONLY,
    ),
    Code.FIX_AT_LEAST_ONE_OF: Message(
        "fix at least one of {parameters} at a known value, and profile again to see whether "
        "that is enough.[ Fixing this one at {value} leaves the fit unchanged.]",
        place=Place.JSON_ONLY,
    ),
    Code.FIX_OR_REMOVE: Message(NO_EFFECT.remedy, place=Place.JSON_ONLY),
    Code.NO_MEASUREMENT_HELPS: Message(
        "one more measurement of the same observables and conditions is not expected to narrow "
        "{interval}.",
        "Plan an experiment with a new observable or a new condition. Replicates help only what is "
        "structurally identifiable.",
        "More of the same data will not help",
        Place.FINDINGS,
    ),
}
# In place of the above where the bound is 0, or the user has declared it to be a known limit.
AT_KNOWN_LIMIT = {
    Code.OPEN_AT_BOUND: Message(
        "[on {sides}, ]{interval} {reaches|reach} the parameter's known limit[, {bound}], which "
        "the data do not reject.",
        place=Place.JSON_ONLY,
    ),
    Code.WITHIN_BOX: Message(
        "[on {sides}, ]{interval} {depends|depend} on the known limits of {parameters}.",
        title="At a known limit",
        place=Place.FINDINGS,
    ),
}


def message_of(code: Code, values: Values) -> Message:
    """The entry for a note."""
    return AT_KNOWN_LIMIT.get(code, NOTES[code]) if values.get("known") else NOTES[code]


class EndKind(NamedTuple):
    """How the tables and the figures show an end of one status."""

    # The word beside the number in a table, and the entry in a figure's legend.
    mark: str
    legend: str
    message: Message

    @property
    def meaning(self) -> str:
        """For the key under a table."""
        return self.message.says(parameters=["another parameter"])


ENDS = {
    Status.CROSSED: EndKind("", "end set by the data", CROSSES),
    Status.BOUND: EndKind("bound", "open end", NOTES[Code.OPEN_AT_BOUND]),
    Status.BOX: EndKind("box", "end set by other bounds", NOTES[Code.BOX_CROSSING]),
    Status.UNREACHABLE: EndKind("limit", "limit of the model", NOTES[Code.UNREACHABLE]),
    Status.FAILED: EndKind("failed", "simulation failed", NOTES[Code.SIMULATION_FAILED]),
    Status.UNSETTLED: EndKind("unsettled", "end not settled", NOTES[Code.UNSETTLED]),
    Status.MAX_STEPS: EndKind("stopped", "out of steps", NOTES[Code.MAX_STEPS]),
}
