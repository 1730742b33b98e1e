"""Each note as a sentence, with its remedy."""

from collections import defaultdict

from ..core.notes import Code, NoteValue
from .words import listed, number

TEMPLATES = {
    Code.RESTARTED: (
        "A point better than the given fit turned up, lower by {improvement}, and "
        "the analysis started again from there. Report the estimates shown here, not the old ones."
    ),
    Code.BELOW_FIT: (
        "Better points kept turning up after the last restart, the best by {improvement}. The fit "
        "is not the optimum, so do not trust these intervals. Fit again with more starts."
    ),
    Code.BEST_FOUND_ONCE: (
        "At most one of {starts} starts reached the best fit, so a better one may exist. Use more "
        "starts or a larger budget, until several agree."
    ),
    Code.PROVISIONAL: (
        "These results are provisional: the run had traced {done} of {total} profiles and had not "
        "finished its search, so intervals may widen and verdicts may change. The same command "
        "goes on from here."
    ),
    Code.TIGHTENED: (
        "The solver's tolerances showed in the objective, so the analysis ran at tighter ones: "
        "rtol {relative}, atol {absolute}. Use those to reproduce its numbers."
    ),
    Code.STEPS_SHORTENED: (
        "The solver stepped over a trigger, a pulse or an input, so the analysis ran with "
        "max_step {max_step}. Use that to reproduce its numbers."
    ),
    Code.NOISE_UNKNOWN: (
        "The model can fit exactly the measurements from which {parameters} is estimated, so the "
        "data say nothing about their noise, and no interval holds. Fix the noise level, or "
        "measure more."
    ),
    Code.POSTERIOR: (
        "The objective includes priors. Intervals and verdicts are those of the posterior, and a "
        "prior can close an interval that the data leave open. Remove the priors to see what the "
        "data alone determine."
    ),
    Code.FEW_DATA_FOR_CHI_SQUARE: (
        "The noise level is estimated from only {data} measurements, with {parameters} "
        "parameters. The χ² threshold assumes many more, so its intervals may not have their "
        "stated level. Check them with {thresholds}."
    ),
    Code.NOISE_PARAMETERS_LEFT_OUT: (
        "This threshold gives no interval for the noise ({parameters}). Use the χ² threshold or a "
        "parametric bootstrap for that."
    ),
    Code.INACCURATE_REFIT: (
        "A refit at the optimum missed it by {error}, more than the tolerance of {tolerance}, so "
        "a flat profile may look curved. Tighten the tolerances of the optimizer or the solver."
    ),
    Code.NO_RANK: (
        "The structural rank was not computed: {reason}. Structural verdicts rest on the profiles "
        "alone."
    ),
    Code.BLACK_BOX: (
        "The AMICI objective was used as a black box, since {reason}. That is slower, and leaves "
        "no Beale or bootstrap threshold, no rank and no predictions by id."
    ),
    Code.OPEN_AT_BOUND: (
        "The interval is open {direction}: the data do not reject its bound, {bound}. "
        "Report the {side} side as open; the bound is not a confidence limit."
    ),
    Code.UNREACHABLE: (
        "The search found no parameters within their bounds that give a value {direction} "
        "{reached}, and the data do not reject that value. Report it as a limit of the model and "
        "its bounds, not of the data."
    ),
    Code.REACH_OF_BOUNDS: (
        "The {side} end, {reached}, is set by the bounds of {parameters}: the data do not reject "
        "it, and wider bounds would move it. Report the {side} side as open."
    ),
    Code.NO_LIMIT: (
        "It has no {side} limit: the data do not reject {reached}, and it runs off to infinity "
        "from there. Report that side as open, or profile its reciprocal."
    ),
    Code.BOX_CROSSING: (
        "The {side} end, {value}, is set by the bounds of {parameters}, not by the data, so this "
        "side counts as open. Widen those bounds, unless they are known limits."
    ),
    Code.BOX_EXIT: (
        "The profile is flat {toward} to {value}, where the bounds of {parameters} stop the "
        "compensation. Any rise {direction} that comes from the bounds, not from the data."
    ),
    Code.WITHIN_BOX: (
        "The bounds hold back {parameters} at the {side} end, so wider ones may shift that end. "
        "Widen them, unless they are known limits."
    ),
    Code.JUMP: (
        "At the {side} end, {value}, the profile jumps across the threshold from {statistic}. "
        "The end is the last point inside. Check the model for a discontinuity, or the refits for "
        "a missed optimum."
    ),
    Code.SIMULATION_FAILED: (
        "The profile could not be followed {direction} {reached} ({reason}), so the {side} end is "
        "unknown. Give the solver more steps or tighter tolerances, or set the bounds to where "
        "the model is valid."
    ),
    Code.REFITS_STALLED: (
        "The interval may reach {direction} {reached}: {reason}. Make the solver more exact, or "
        "write the model with parameters that the data do not tie so closely to each other."
    ),
    Code.MAX_STEPS: (
        "The {side} side stopped at {reached} after {steps} steps, still under the threshold, so "
        "its end is unknown. Raise max_steps."
    ),
    Code.UNSETTLED: (
        "The search was still changing the {side} end or the fit when its budget ran out, so the "
        "interval may reach {direction} {reached}. Run again with a larger budget: a command on "
        "the same folder goes on from here."
    ),
    Code.SET_BY_PRIOR: (
        "The {side} end is set by the prior: the data add little to the rise there. Report it as "
        "an assumption, not as a finding."
    ),
    Code.PIECES: (
        "The confidence set has {count} separate pieces, and the data reject the values between "
        "them. Report the pieces, not only the outer ends."
    ),
    Code.OUTREACHED: (
        "Another result of this report holds parameters at which it is {value}, and the data do "
        "not reject them. Its own profile missed that value. Profile it again from this report."
    ),
    Code.CONSTANT: (
        "The value is {value} whatever the parameters are. The model fixes it, so it needs no "
        "interval."
    ),
    Code.BELOW_TOLERANCE: (
        "The threshold, {threshold}, is not above the numerical tolerance, {tolerance}, so a rise "
        "cannot be told from numerical error. Tighten the tolerances of the solver and the "
        "optimizer, and check that the data have noise."
    ),
    Code.NO_EFFECT: (
        "Changing it anywhere within its bounds, with the others at their fitted values, leaves "
        "the objective as it is: at this fit, nothing that was measured depends on it."
    ),
    Code.COMPENSATED: (
        "Changes in {parameters} make up for it, so these data determine at most a combination."
    ),
    Code.COMPENSATION_INCOMPLETE: (
        "The list of parameters that make up for it may be incomplete: others also help, each too "
        "little to be named. See the structural rank for the whole group."
    ),
    Code.FLAT_UNEXPLAINED: (
        "The profile is flat, but resetting the other parameters did not show why. See the "
        "structural rank, or tighten the solver's tolerances."
    ),
    Code.FLAT_BESIDE_BOUND: (
        "It has no effect at the fit, but the fit has {parameters} on a bound, which may switch "
        "it off. See the structural rank before you remove it."
    ),
    Code.ASYMPTOTIC_THRESHOLD: (
        "The bootstrap's threshold, {calibrated}, is within numerical error of zero, as it is on "
        "a flat profile. The asymptotic threshold, {threshold}, was used in its place."
    ),
    Code.REPLICATES_FAILED: (
        "{failed} of {replicates} bootstrap replicates failed and were left out; more than a "
        "tenth makes a result inconclusive. The result's calibration lists the reason for each."
    ),
    Code.FEW_DATA_FOR_WILD: (
        "{data} measurements for {parameters} parameters are too few for the wild bootstrap, "
        "whose intervals may then not have their stated level. Use the parametric bootstrap."
    ),
    Code.REGION_CLIPPED: (
        "The region meets the bounds of {parameters} and follows them there; the data do not "
        "close it on that side. Widen those bounds, unless they are known limits."
    ),
    Code.REGION_INCOMPLETE: (
        "The boundary is incomplete ({reason}), so the region may be larger than drawn and has no "
        "size. Use the profiles of its parameters."
    ),
    Code.NO_CANDIDATE_HELPS: (
        "None of the candidates helps: none is expected to narrow the interval of {targets} by "
        "{percent} %, or has a fair chance to close an open side. Try replicates, a more precise "
        "measurement, another observable or another condition."
    ),
    Code.STATE_NOISE: (
        "A state that was never measured is assumed to have a σ of {percent} % of its largest "
        "value, with no unknown scale or offset. Give candidates with the real noise before you "
        "choose one of these."
    ),
    Code.TARGET_CONSTANT: "No parameter changes {names}, so no measurement can narrow it.",
    Code.TARGET_LOST: (
        "There is no forecast for {names}: the candidates could not be simulated along the profile."
    ),
    Code.TARGET_UNSURE: (
        "The profile of {names} was not followed to its end, so the forecast covers only the part "
        "that was. Look at the profile first."
    ),
    Code.CANDIDATE_PATCHED: (
        "For some parameters that the data allow, there is no value of {names}. The nearest value "
        "that exists stands in there, which makes that forecast less certain."
    ),
    Code.MOVES_WITH: "As it rises along its profile, {movements}.",
    Code.WIDEN_BOUNDS: (
        "To learn whether the data limit its {side} side, widen the bounds of {parameters} and run "
        "again."
    ),
    Code.MAY_BE_ZERO: (
        "The data allow it to be as small as {bound}, its lower bound. Test a simpler model for "
        "the limit in which it goes to zero."
    ),
    Code.MAY_BE_LARGE: (
        "The data allow it to be as large as {bound}, its upper bound. Test a simpler model for "
        "the limit in which it grows without end."
    ),
    Code.ANY_VALUE: (
        "The data reject neither of its bounds, {lower} and {upper}. Fix it from outside "
        "knowledge, or measure something that depends on it more."
    ),
    Code.FIX_ONE_OF: (
        "Fix one of {parameters} from outside knowledge, or estimate their combination as one "
        "parameter. Fixing this one at {value} keeps the fit."
    ),
    Code.FIX_SOME_OF: (
        "Fix {count} of {parameters} from outside knowledge, since the data determine only "
        "combinations of them. One choice that works is {choice}."
    ),
    Code.FIX_AT_LEAST_ONE_OF: (
        "Fix at least one of {parameters} from outside knowledge, and profile again to see if "
        "that is enough. Fixing this one at {value} keeps the fit."
    ),
    Code.FIX_OR_REMOVE: (
        "Fix it or remove it from the model, or measure something that depends on it."
    ),
    Code.NO_MEASUREMENT_HELPS: (
        "One more measurement of a measured series is not expected to narrow it or to close it. "
        "Plan an experiment with replicates, a new observable or a new condition."
    ),
}
# In place of the above, where the bound is 0 or the user has declared it.
_AT_KNOWN_LIMIT = {
    Code.OPEN_AT_BOUND: (
        "The data do not reject its known limit, {bound}, so the interval reaches {toward} to it."
    ),
    Code.WITHIN_BOX: "The {side} end holds given the known limits of {parameters}.",
}


def _shown(value: NoteValue, digits: int) -> str:
    if isinstance(value, list):
        return listed(value)
    return number(value, digits) if isinstance(value, float) else str(value).rstrip(".")


def _movements(values: dict[str, NoteValue]) -> str:
    parts = [
        f"{listed(names)} {verb}{'s' if len(names) == 1 else ''}"
        for key, verb in (("together", "rise"), ("opposite", "fall"))
        if isinstance(names := values.get(key), list) and names
    ]
    return ", while ".join(parts) or "no other parameter moves much"


def sentence(code: Code, values: dict[str, NoteValue], digits: int = 4) -> str:
    """The note in words, with its numbers to so many digits."""
    # A note that lacks a value must not cost the user the report around it.
    fields = defaultdict(lambda: "?", {key: _shown(v, digits) for key, v in values.items()})
    below = values.get("side") == "lower"
    fields["direction"], fields["toward"] = ("below", "down") if below else ("above", "up")
    fields["movements"] = _movements(values)
    beale = isinstance(kinds := values.get("thresholds"), list) and "beale" in kinds
    fields["thresholds"] = "Beale's threshold or the bootstrap" if beale else "the bootstrap"
    templates = TEMPLATES | _AT_KNOWN_LIMIT if values.get("known") else TEMPLATES
    return templates[code].format_map(fields)
