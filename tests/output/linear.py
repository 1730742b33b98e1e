"""Records from the closed forms of a linear model: parabolas and ellipses."""

import numpy as np
from scipy.stats import chi2

from pypesto_identifiability.results import (
    BandResult,
    ProfileResult,
    RankResult,
    RegionResult,
    Report,
)

NAMES = ("a", "b", "c")
SIGMA = 0.2


def covariance(size):
    return SIGMA**2 * (0.5 * np.eye(size) + 0.5)


def context(names, level=0.95, objective=10.0):
    """All fits are 2, the second parameter is on a log scale, and position 0 is fixed."""
    parameters = {
        name: {"scale": "log10" if i == 1 else "lin", "lower_bound": 0.1, "upper_bound": 10}
        | {"index": i + 1}
        for i, name in enumerate(names)
    }
    series = {"observable": names[0], "condition": "control", "times": [0, 1, 2, np.nan]}
    series |= {"measurements": [2.1, 3.8, 6.1, 7], "simulations": [2, 4, 6, 7], "sigmas": [0.3] * 4}
    fit = {"objective": objective, "parameters": dict.fromkeys(names, 2.0), "series": [series]}
    return {
        "problem": {"name": names[0], "hash": "|".join(names), "parameters": parameters}
        | {"fixed": {0: 7.0}},
        "provenance": {"versions": {"pypesto": "0.7"}, "seed": 0, "settings": {names[0]: 1}},
        "fit": fit | {"starts": [objective, objective, objective + 5, np.nan], "reached_best": 2},
        "threshold_rule": {"kind": "chi_square", "level": level}
        | {"statistic": "negative_log_likelihood"},
        "cost": {"gradient_calls": 10},
    }


def profile(name, names, level, objective, lower="crossed", **changes):
    threshold = chi2.ppf(level, 1) / 2
    offsets = np.linspace(-1, 1, 9) * SIGMA * np.sqrt(2 * threshold)
    statistics = offsets**2 / (2 * SIGMA**2)
    paths = {other: 2 + offsets * (1 if other == name else 0.5) for other in names}

    def end(i, status):
        value = 2 + offsets[i]
        fields = {"status": status, "value": value if status in ("crossed", "box") else None}
        witness = {other: path[i] for other, path in paths.items()}
        return fields | {"reached": value, "statistic": threshold, "witness": witness}

    path = {"values": 2 + offsets, "statistics": statistics, "objectives": objective + statistics}
    path |= {"slopes": offsets / SIGMA**2, "parameters": paths}
    rises = chi2.ppf(np.arange(1, 40) / 40, 1) / 2
    return {
        "verdict": "identifiable",
        "threshold": threshold,
        "estimate": 2,
        "scale": "log10" if name in names[1:2] else "lin",
        "pieces": [(2 + offsets[0], 2 + offsets[-1])],
        "lower": end(0, lower),
        "upper": end(-1, "crossed"),
        "path": path | {"failed": [1.5] if lower == "failed" else []},
        "calibration": {"rises": rises, "threshold": threshold, "asymptotic": threshold}
        | {"degrees_of_freedom": 1, "monte_carlo_error": 0.1, "failed": {3: "solver"}},
    } | changes


def profiles(names=NAMES, level=0.95, objective=10.0, predictions=(), **changes):
    """Every parameter's profile. `changes` go to the first."""
    fields = ("tolerance", "optimizer_tolerance", "noise_floor", "evaluation_floor", "refit_error")
    return ProfileResult(
        **context(names, level, objective),
        precision=dict.fromkeys(fields, 1e-6),
        parameters={
            name: profile(name, names, level, objective, **(changes if name == names[0] else {}))
            for name in names
        },
        predictions={label: profile(label, names, level, objective) for label in predictions},
    )


def rank(names=NAMES, first="identifiable", design="observations"):
    hidden = first == "in_combination"
    shared = context(names)
    return RankResult(
        **{key: shared[key] for key in ("problem", "provenance", "cost")},
        design=design,
        rank=len(names) - hidden,
        points=5,
        points_with_rank=5,
        points_failed=0,
        singular_values=[*np.geomspace(1, 0.1, len(names) - 1), 0 if hidden else 0.01],
        cutoff=1e-6,
        verdicts=dict.fromkeys(names, "identifiable") | {names[0]: first},
        null_shares=dict.fromkeys(names, 0.0) | {names[0]: 0.5 * hidden},
        groups=[{"parameters": names[:2], "combinations": [" * ".join(names[:2])]}] * hidden,
    )


def bands(names=NAMES, conditions=("control",)):
    estimate = np.array([2.0, 4, 6, 7])
    band = {"output": names[0], "times": [0, 1, 2, np.nan], "estimate": estimate}
    band |= {"lower": estimate - 0.5, "upper": estimate + 0.5, "thresholds": [1.92] * 4}
    band |= {"lower_status": ["crossed"] * 4, "upper_status": ["crossed"] * 2 + ["box", "bound"]}
    band |= dict.fromkeys(("lower_witnesses", "upper_witnesses"), np.full((4, len(names)), 2.0))
    found = [band | {"condition": condition} for condition in conditions]
    return BandResult(**context(names), kind="pointwise", method="profiles", bands=found)


def region(names=NAMES, ids=("a", "c")):
    """Ellipses in the plane of the first two ids, cut where the first falls below 1.6."""
    size, contours = len(ids), []
    angles = np.linspace(0, 2 * np.pi, 61)
    circle = np.zeros((61, size))
    circle[:, :2] = np.c_[np.cos(angles), np.sin(angles)]
    for level in (0.95, 0.68):
        radius = np.sqrt(chi2.ppf(level, size))
        points = 2 + radius * circle @ np.linalg.cholesky(covariance(size)).T
        on_box = points[:, 0] < 1.6
        points[on_box, 0] = 1.6
        contours.append(
            {"level": level, "threshold": radius**2 / 2, "fisher_radius": radius, "area": level}
            | {"boundary": points, "on_box": on_box, "curve_starts": [0], "level_error": 0}
            | {"closure_error": 1e-7, "triangles": [[0, 20, 40]] if size == 3 else None}
        )
    shape = {"kind": "projection", "degrees_of_freedom": size, "covariance": covariance(size)}
    return RegionResult(**context(names), parameter_ids=ids, contours=contours, **shape)


def full_report(names=NAMES):
    note = {"code": "compensated", "values": {"parameters": list(names)}}
    return Report.of(
        profiles(
            names,
            predictions=["day 20"],
            lower="box",
            verdict="structurally_non_identifiable",
            structural="in_combination",
            compensated_by=[names[1]],
            notes=[note],
            measure_next=[{"observable": names[0], "condition": "", "time": None, "score": 3}],
        ),
        rank(names, "in_combination"),
        bands(names),
        region(names, (names[0], names[2])),
    )
