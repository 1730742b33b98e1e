"""`confidence_band`: prediction profiles along time, or along a dose."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np
import pypesto
from numpy.typing import ArrayLike

from ..adapters.band_curves import (
    Axis,
    BandCurve,
    CurveFunction,
    band_curves,
    data_along,
    with_refined_times,
)
from ..adapters.doses import Dose, dose_tuple
from ..adapters.formulas.reading import FormulaReader
from ..adapters.prediction import Prediction
from ..adapters.predictor import Predictor
from ..core.errors import InputError
from ..core.evidence import Evidence, trace_in_chains, trace_profiles
from ..core.inference import Inference, best_first
from ..core.likelihood.box import Vector
from ..core.notes import Code
from ..core.optimize.constrained import Corrector, Holds, refit
from ..core.optimize.fit import unevaluated
from ..core.profile.intervals import Quantity
from ..core.regions.bands import trace_on_region
from ..core.thresholds.asymptotic import Threshold
from ..records.bands import Band
from ..results import BandResult
from .context import Context, FitLike, make_context
from .fit import StartingPoints, polish_fit, starting_points
from .profile_record import SIDES, end_record, interval_notes
from .profiles import prediction_names
from .result_fields import calibration_record, common_fields
from .run import start_run
from .settings import Settings, public_function

# These say no more than the statuses do, once for every time.
_PLAIN_CODES = (Code.CONSTANT, Code.UNREACHABLE)


@public_function
def confidence_band(
    problem: pypesto.Problem,
    result: FitLike,
    output: str | CurveFunction | Sequence[str] | None = None,
    *,
    threshold: Threshold,
    times: ArrayLike | None = None,
    over: str | None = None,
    values: ArrayLike | None = None,
    time: float | None = None,
    simultaneous: bool = False,
    method: Literal["auto", "profiles", "region"] = "auto",
    condition: str | Sequence[str] | None = None,
    set: Mapping[str, float | str] | None = None,
    doses: Sequence[Dose] | None = None,
    validation: bool = False,
    sigma: float | None = None,
    placeholders: Mapping[str, float | str] | None = None,
    **settings: Unpack[Settings],
) -> BandResult:
    """Compute a confidence band of an output over time, or over a dose.

    At each time t, the band holds the values of the output g that the data do not reject. With J
    the objective and θ̂ the best fit, these are

        { g(θ, t) : J(θ) − J(θ̂) ≤ T }

    For a pointwise band the threshold T has one degree of freedom, so the band holds at each time
    on its own. For a simultaneous band it has one for each parameter, and the band holds at all
    times at once.

    Parameters
    ----------
    $problem
    $result
    output : str, list of str or callable, optional
        An observable, a state or a formula, as in `Prediction`, or a list of those for one band
        each. A function takes the parameters by id and the time or dose. By default all
        observables.
    $threshold
    times : array_like, optional
        By default the measured times, and more in long gaps and where the curve bends.
    over : str, optional
        For a band over something that `set` can change, such as a dose: its id.
    values : array_like, optional
        The values that `over` takes.
    time : float, optional
        The time at which a band over `over` reads the output.
    simultaneous : bool, default False
        Whether the band holds at all times at once.
    method : {"auto", "profiles", "region"}, default "auto"
        A simultaneous band comes from prediction profiles, or from the model's values on the
        boundary of the region of all parameters. "auto" takes the region where that is cheaper.
    condition : str or list of str, optional
        By default each condition in which the output is measured. Those that give the same band
        count as one, as the doses of a series do in a band over the dose.
    set : mapping, optional
        Changes to the condition, as in `Prediction`.
    doses : list of Dose, optional
        A regimen in place of the condition's own, as in `Prediction`.
    validation : bool, default False
        Whether to give the range of one new measurement at each time, noise included.
    sigma : float, optional
        The σ of that measurement, where the problem does not give it.
    placeholders : mapping, optional
        The observable's placeholders, where it is not measured in the condition.
    $settings

    Returns
    -------
    BandResult
        `bands` has one for each output and condition, with its `times`, `estimate`, `lower` and
        `upper`.

    Notes
    -----
    The default times are the start, up to 100 measured times, and enough others for straight lines
    to follow the fitted curve. A problem without an AMICI model needs `times`.

    A band has no pieces, and so spans any gap in a confidence set. Its `lower_status` and
    `upper_status` say whether the data set each edge.

    The method "region" needs a complete, connected region of two or three parameters. "auto" takes
    it for two parameters and at least 100 values of outputs that are named by id, and falls back on
    profiles where it fails.

    Examples
    --------
    $line_problem
    >>> def line(p, time):
    ...     return p["a"] + p["b"] * time
    >>> chi2 = pid.Threshold.chi_square(0.95)
    >>> found = pid.confidence_band(problem, pid.fit(problem), line, times=[2, 6], threshold=chi2)
    >>> found.bands[0].lower.round(1).tolist(), found.bands[0].upper.round(1).tolist()
    ([4.8, 12.4], [5.2, 13.4])
    """
    if simultaneous and validation:
        raise InputError(
            "A validation band is for one new measurement, so it cannot be simultaneous."
        )
    if method not in ("auto", "profiles", "region"):
        raise InputError(f'method must be "auto", "profiles" or "region", not {method!r}.')
    if method == "region" and not simultaneous:
        raise InputError('The method "region" gives only simultaneous bands.')
    extras = {"validation": validation, "sigma": sigma, "placeholders": placeholders or {}}
    axis = Axis.of(over, values, times, time, set=set or {}, doses=dose_tuple(doses), **extras)
    context = make_context(problem, result, settings).with_threshold(threshold)
    reader = FormulaReader(context.estimation)
    curves = band_curves(reader, axis, output, condition)
    predictions, quantities = _predictions(axis, curves)
    predictor = Predictor(reader, predictions)
    with start_run(
        context,
        "confidence_band",
        predictions=predictor.identity(context.starts[0].x),
        default_times=axis.values is None,
        simultaneous=simultaneous,
        method=method,
    ) as run:
        points = starting_points(run)
        if axis.values is None:
            near = _rough_fit(context, points)
            curves = [with_refined_times(reader, axis, curve, near) for curve in curves]
            predictions, quantities = _predictions(axis, curves)
            predictor = Predictor(reader, predictions)
        inference = polish_fit(run, points, predictor)
        names, evidence = prediction_names(predictions), None
        degrees = inference.region_degrees if simultaneous else 1
        if method == "region" or (method == "auto" and simultaneous):
            shared = sum(not callable(each.output) for each in predictions)
            evidence = trace_on_region(inference, names, shared, insist=method == "region")
        is_from_region = evidence is not None
        if evidence is None:
            head_start = partial(trace_in_chains, inference.search)
            evidence = trace_profiles(inference, names, degrees, simultaneous, head_start)
        common = common_fields(run, inference, of_predictions=True)
        x, bands = inference.fit.x[: len(inference.ids)], []
        for curve, at in zip(curves, quantities, strict=True):
            along = [evidence[at[value]] for value in curve.values.tolist()]
            band = _band(context, inference, along, axis, curve, degrees)
            data = data_along(reader, axis, curve, common["fit"].series, x)
            bands.append(band.model_copy(update={"data": data}))
        return BandResult(
            kind="simultaneous" if simultaneous else "validation" if validation else "pointwise",
            method="region" if is_from_region else "profiles",
            bands=bands,
            given=predictions[0].given,
            **common,
        )


def _rough_fit(context: Context, points: StartingPoints) -> Vector:
    """Where the curves choose their default times. What is given as the fit may be only near it."""
    start, likelihood = unevaluated(best_first(points.starts)[0].x), context.estimation.likelihood
    return refit(likelihood, Holds(), start, Corrector(50), 0.01).local.point.x


def _predictions(
    axis: Axis, curves: Sequence[BandCurve]
) -> tuple[list[Prediction], list[dict[float, Quantity]]]:
    """Those of all curves, and for each curve the quantity at each of its values, ascending."""
    predictions: list[Prediction] = []
    quantities = []
    for curve in curves:
        distinct = np.unique(curve.values).tolist()
        first = len(predictions)
        quantities.append({v: Quantity(first + i, True) for i, v in enumerate(distinct)})
        predictions += [axis.prediction(curve, value) for value in distinct]
    return predictions, quantities


def _band(
    context: Context,
    inference: Inference,
    evidence: Sequence[Evidence],
    axis: Axis,
    curve: BandCurve,
    degrees: int,
) -> Band:
    """`evidence` is on the curve's values, in their order."""
    notes = [note for each in evidence for note in interval_notes(context, inference, each)]
    notes = [note for note in notes if note.code not in _PLAIN_CODES]
    for calibration in filter(None, (each.calibration for each in evidence)):
        notes += calibration_record(inference, calibration, degrees)[1]
    fields: dict[str, Any] = {}
    for direction, side in SIDES.items():
        ends = [end_record(context, inference, each, direction) for each in evidence]
        fields[side] = [end.reached for end in ends]
        fields[f"{side}_status"] = [end.status for end in ends]
        fields[f"{side}_witnesses"] = [list(end.witness.values()) for end in ends]
    traced = [each.rise for each in evidence if not each.is_constant]
    usual = max(traced, default=inference.asymptotic(degrees))
    return Band(
        output=curve.name,
        condition=curve.shown,
        over=axis.over,
        setting=axis.setting,
        times=np.where(np.isinf(curve.values), np.nan, curve.values),
        estimate=np.array([each.estimate for each in evidence]),
        thresholds=np.array(
            [inference.reported(usual if each.is_constant else each.rise) for each in evidence]
        ),
        # One note of each kind for each side is enough.
        notes=list(
            {(each.code, str(each.values.get("side"))): each for each in reversed(notes)}.values()
        ),
        **fields,
    )
