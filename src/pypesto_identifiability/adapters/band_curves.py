"""The curves that a call for bands asks for: their conditions, their times or doses, their data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import InputError
from ..core.functionals.sampling import default_times, refined_times
from ..core.likelihood.box import Vector
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..records.context import Series
from .doses import doses_in_words
from .formulas.reading import FormulaReader
from .prediction import Prediction, changes_in_words, check_changes, time_in_words
from .predictor import Predictor

# Of the parameters by id, and of the time or the dose.
CurveFunction = Callable[[Mapping[str, float], float], float]


class BandCurve(NamedTuple):
    """One band to be."""

    output: str | CurveFunction
    # The one to simulate, and the one to show: none, if the curve is the same in all.
    condition: str | None
    shown: str
    values: Vector

    @property
    def name(self) -> str:
        if callable(self.output):
            return getattr(self.output, "__name__", "<lambda>").replace("<lambda>", "prediction")
        return Prediction(self.output).formula


@dataclass(frozen=True)
class Axis:
    """What runs along the bands, and what stays the same."""

    over: str
    # None for the default times.
    values: Vector | None
    time: float | None
    # The other arguments of each prediction.
    extras: Mapping[str, Any]

    @classmethod
    def of(cls, over: Any, values: Any, times: Any, time: Any, **extras: Any) -> "Axis":
        check_changes(extras["set"])
        if over in (None, "time"):
            if time is not None or (values is not None and not (over and times is None)):
                raise InputError(
                    "A band over time takes times. One at a time and at some values needs over, "
                    "the id of what varies."
                )
            return cls("time", _numbers("times", values if times is None else times), None, extras)
        if values is None or times is not None:
            raise InputError(
                f"A band over {over} needs its values, and one time in place of times."
            )
        if not isinstance(over, str) or over in extras["set"]:
            raise InputError(f"over takes the id of what varies, which set cannot hold: {over!r}.")
        return cls(over, _numbers("values", values), time, extras)

    @property
    def setting(self) -> str:
        """What stays the same, in words."""
        words = [] if self.time is None else [time_in_words(self.time, "at time")]
        words += [changes_in_words(each) for each in [self.extras["set"]] if each]
        doses = self.extras["doses"]
        return " ".join(words if doses is None else [*words, doses_in_words(doses)])

    @property
    def ends_of_doses(self) -> list[float]:
        """When each series of new doses has had its last interval."""
        doses = self.extras["doses"] or ()
        return [each.times[-1] + max(each.every or 0.0, each.duration) for each in doses]

    def prediction(self, curve: BandCurve, value: float) -> Prediction:
        fields = {"condition": curve.condition, **self.extras}
        if callable(curve.output):
            function, label = partial(_at, curve.output, value), f"{curve.name} at {value:g}"
            return Prediction(function, self.time, label=label, **fields)
        if self.over == "time":
            return Prediction(curve.output, value, **fields)
        fields["set"] = {**fields["set"], self.over: value}
        return Prediction(curve.output, self.time, **fields)


def _numbers(title: str, given: ArrayLike | None) -> Vector | None:
    try:
        numbers = None if given is None else np.array(given, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"{title} must be numbers: {error}.") from error
    if numbers is not None and (not len(numbers) or np.isnan(numbers).any()):
        raise InputError(f"{title} must hold at least one number, and no NaN.")
    return numbers


def _at(function: CurveFunction, value: float, parameters: Mapping[str, float]) -> float:
    return function(parameters, value)


def band_curves(reader: FormulaReader, axis: Axis, output: Any, condition: Any) -> list[BandCurve]:
    if axis.values is None and (callable(output) or not reader.outputs):
        raise InputError(
            "The band of a function, or of a problem without a model in time, needs times."
        )
    if callable(output):
        return [BandCurve(output, condition, "", np.asarray(axis.values))]
    if not (output or reader.outputs):
        raise InputError(
            "This problem has no observables: those need an AMICI model. Give a formula, or a "
            "function of the parameters and the time, as in lambda p, t: p['a'] * t."
        )
    measured = list(reader.outputs.series) if reader.outputs else []
    outputs = (
        [output] if isinstance(output, str) else output or dict.fromkeys(o for o, _ in measured)
    )
    curves = []
    for each in outputs:
        own = [where for observable, where in measured if observable == each] or reader.conditions
        given = [condition] if isinstance(condition, str) else condition
        groups = [_alike(reader, axis, each, [name])[0] for name in given or ()]
        groups = groups or _alike(reader, axis, each, own)
        for group in groups:
            shown = "" if len(groups) == 1 < len(group) else group[0]
            values = _measured_times(reader, axis, group) if axis.values is None else axis.values
            curves.append(BandCurve(each, group[0] or None, shown, values))
    return curves


def _alike(reader: FormulaReader, axis: Axis, output: str, names: Sequence[str]) -> list[list[str]]:
    """The conditions in which an output can be read, in groups that would give the same band."""
    probe = axis.prediction(BandCurve(output, None, "", np.zeros(0)), 0.0)
    groups: dict[object, list[str]] = {}
    errors = []
    for name in names:
        try:
            reading = reader.read_in(probe, name)
        except InputError as error:
            errors.append(error)
            continue
        # Each measured series has a band of its own, beside its data.
        is_series = output.isidentifier() and not probe.set and probe.doses is None
        key = name if is_series else (reading.node, reading.noise)
        groups.setdefault(key, []).extend(reading.conditions)
    if not groups:
        raise errors[0]
    return list(groups.values())


def _measured_times(reader: FormulaReader, axis: Axis, names: Sequence[str]) -> Vector:
    assert reader.outputs is not None
    labels, start = reader.outputs.measured.labels, _start(reader, names[0])
    own = labels.times[np.isin(labels.conditions, names)]
    times = own if len(own) else labels.times[labels.times >= start]
    return default_times(start, np.append(times, axis.ends_of_doses))


def _start(reader: FormulaReader, condition: str) -> float:
    assert reader.outputs is not None
    return reader.outputs.scope(condition, {}, {}).condition.start


def with_refined_times(reader: FormulaReader, axis: Axis, curve: BandCurve, x: Vector) -> BandCurve:
    """With more times where the curve at x bends, on the scale on which it is drawn."""
    assert reader.outputs is not None
    predictor = Predictor(reader, [axis.prediction(curve, curve.values[-1])])
    observable = reader.outputs.runner.observables.get(curve.name)
    finite = curve.values[np.isfinite(curve.values)]
    if len(finite) < 2:
        return curve
    try:
        polyline = predictor.polyline(0, x, finite)
    except SimulationError:
        return curve
    is_log = observable and observable.log_base and (polyline.values > 0).all()
    return curve._replace(
        values=refined_times(polyline.in_logs() if is_log else polyline, curve.values)
    )


def data_along(
    reader: FormulaReader, axis: Axis, curve: BandCurve, fitted: Sequence[Series], x: Vector
) -> list[Series]:
    """The measurements that lie on a band over a dose, with their doses as times."""
    own = {each.condition: each for each in fitted if each.observable == curve.name}
    is_changed = (
        axis.extras["set"] or axis.extras["placeholders"] or axis.extras["doses"] is not None
    )
    if axis.time is None or is_changed or not (own and reader.outputs):
        return []
    groups = _alike(reader, axis, curve.name, [str(curve.condition), *own])
    found = []
    for series in (own[name] for name in dict.fromkeys(groups[0]) if name in own):
        rows = np.nan_to_num(series.times, nan=np.inf) == axis.time
        at_start = Prediction(
            axis.over, _start(reader, series.condition), condition=series.condition
        )
        with suppress(InputError, SimulationError):
            dose = Predictor(reader, [at_start]).evaluate(x, [0], False, Purpose.REPORT)[0]
            columns = {"times": dose.repeat(rows.sum()), "curve_times": None, "curve": None}
            for name in ("measurements", "simulations", "sigmas"):
                columns[name] = getattr(series, name)[rows]
            found += [Series.model_validate(vars(series) | columns)] if rows.any() else []
    return found
