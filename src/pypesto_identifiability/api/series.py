"""The fitted model beside the data, for plots."""

from contextlib import suppress

import numpy as np

from ..adapters.formulas.curve_structure import CurveStructure
from ..adapters.formulas.nodes import FormulaInputs
from ..adapters.formulas.reading import FormulaReader
from ..adapters.pypesto.problem import EstimationProblem
from ..core.functionals.pending import Pending, finish, together
from ..core.functionals.sampling import Polyline, plot_times, polyline
from ..core.likelihood.box import LOG_BASES, Vector, to_linear
from ..core.likelihood.data import Data
from ..core.likelihood.likelihood import Purpose, SimulationError
from ..records.context import Series

_SCALES = {base: name for name, base in LOG_BASES.items()}


def fitted_series(estimation: EstimationProblem, x: Vector) -> list[Series]:
    terms, labels = estimation.terms, estimation.labels
    if terms is None or labels is None:
        return []
    data, rows = terms.data, terms.evaluate(x).source
    curves = _curves(estimation, x)
    return [
        Series.model_validate(
            {
                "observable": observable,
                "condition": condition,
                "times": np.where(np.isinf(labels.times[chosen]), np.nan, labels.times[chosen]),
                "has_times": estimation.has_times,
                "measurements": to_linear(data.values[chosen], data.log_base[chosen]),
                "simulations": to_linear(rows.simulation.mean[chosen], data.log_base[chosen]),
                "sigmas": rows.sigma[chosen],
                "transformation": _SCALES[data.log_base[chosen[0]]],
                "censored": _ranges(data, chosen),
                **curves.get((observable, condition), {}),
            }
        )
        for (observable, condition), chosen in labels.series().items()
    ]


def _ranges(data: Data, rows: list[int]) -> dict[int, list[float | None]]:
    if data.censoring is None:
        return {}
    scaled = np.array(data.censoring[:2])[:, rows]
    limits = np.where(np.isinf(scaled), np.array(None), to_linear(scaled, data.log_base[rows]))
    return {int(place): limits[:, place].tolist() for place in np.flatnonzero(data.discrete[rows])}


def _curves(estimation: EstimationProblem, x: Vector) -> dict[tuple[str, str], dict[str, Vector]]:
    """Each series from its start to its last measurement, with every peak and jump."""
    if estimation.labels is None or not (outputs := FormulaReader(estimation).outputs):
        return {}
    point = FormulaInputs(x, estimation.box, estimation.likelihood.meter, Purpose.REPORT)
    pending: dict[str, dict[str, Pending[Polyline]]] = {}
    for (observable, condition), rows in outputs.series.items():
        node = outputs.scope(condition, {}, {}).observed(observable, is_sigma=False)
        times = np.union1d(estimation.labels.times[rows], [node.condition.start])
        if len(times := times[np.isfinite(times)]) > 1:
            curve = CurveStructure(node).curve(observable, point)
            pending.setdefault(condition, {})[observable] = polyline(curve, times)
    curves = {}
    for condition, outlines in pending.items():
        with suppress(SimulationError), np.errstate(all="ignore"):
            found = finish(together(list(outlines.values())), point.answer)
            for observable, each in zip(outlines, found, strict=True):
                shown = each
                if outputs.runner.observables[observable].log_base:
                    # The figure leaves out what lies far under the values at the measurements.
                    measured = estimation.labels.times[outputs.series[observable, condition]]
                    fitted = each.values[np.isin(each.times, measured) & (each.values > 0)]
                    shown = each.in_logs(fitted.min(initial=1e300) / 1e3)
                times = plot_times(shown)
                curve_values = np.interp(times, *each)
                curves[observable, condition] = {"curve_times": times, "curve": curve_values}
    return curves
