"""The fitted model beside the data, for plots."""

import numpy as np

from ..adapters.pypesto.problem import EstimationProblem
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
    if estimation.amici is None:
        return {}
    dense = estimation.amici.dense(60)
    try:
        values = to_linear(dense.simulate(x, False, Purpose.REPORT).mean, dense.log_base)
    except SimulationError:
        return {}
    times, curves = dense.labels.times, {}
    for key, rows in dense.labels.series().items():
        if timed := [row for row in rows if np.isfinite(times[row])]:
            curves[key] = {"curve_times": times[timed], "curve": values[timed]}
    return curves
