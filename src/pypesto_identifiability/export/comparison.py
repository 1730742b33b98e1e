"""What a comparison shows: its sentences, its tables and its data frame."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ..records.comparison import ComparisonRecord, Model, ModelEntry, Obstacle
from ..records.words import counted, digits_between, listed, number
from .interval_tables import end_text, marks_key
from .tables import Table
from .views import View

_OBSTACLES = {
    Obstacle.OTHER_DATA: (
        "it was fitted to other data than {first}. Likelihoods, AIC and BIC are comparable only "
        "on the same data, so compare the intervals instead"
    ),
    Obstacle.OTHER_KIND: (
        "it and {first} treat different measurements as counts or as censored. Their likelihoods, "
        "AIC and BIC are then not comparable, so compare the intervals instead"
    ),
    Obstacle.UNKNOWN_DATA: (
        "its objective does not show whether it has the same data as {first}. If it does, compare "
        "the AIC. If it is also a special case of {first}, declare that with `nested`"
    ),
    Obstacle.PRIORS: "tests and criteria need the maximum of the likelihood, without priors",
    Obstacle.NO_FIT: "it or {first} has no fit",
    Obstacle.NOT_NESTED: "it is not nested in {first} with its bounds. Use AIC or BIC",
    Obstacle.UNKNOWN_NESTING: (
        "it is not known to be {first} with some parameters fixed. Use AIC or BIC, or declare with "
        "`nested` that it is a special case"
    ),
    Obstacle.LARGER: "it is larger than {first}. Put the larger model first",
    Obstacle.SAME_PARAMETERS: "it has as many parameters as {first}",
    Obstacle.FITS_BETTER: (
        "it is a special case of {first}, and yet fits better. Either the fit of {first} missed "
        "the optimum, or its bounds exclude it. Analyze {first} again, starting from this result"
    ),
    Obstacle.BOOTSTRAP_FAILED: "more than a tenth of the bootstrap's refits failed",
    Obstacle.UNDEFINED: (
        "it leaves {undefined} undefined, and a χ² test would then reject it far too often. Use a "
        "bootstrap test: give `problem` and `bootstrap`, or --bootstrap parametric"
    ),
    Obstacle.MAYBE_UNDEFINED: (
        "it may leave {undefined} undefined, and a χ² test would then reject it far too often. To "
        "find out, derive it from {first} with `variant` or --fix, and let its analysis finish"
    ),
    Obstacle.UNKNOWN_DEGREES: (
        "its degrees of freedom depend on how many parameters are redundant, which the reports do "
        "not show. Fix one parameter at a time, or use a bootstrap test"
    ),
    Obstacle.NO_RESIDUALS: "{first} leaves no residuals from which to estimate the noise",
    Obstacle.FIXED_NOISE: (
        "it fixes a σ, which resampled residuals would ignore. Use the parametric bootstrap"
    ),
}
_TESTS = {
    "chi_square": "likelihood-ratio test",
    "f": "F test",
    "fixed_noise": "likelihood-ratio test",
    "bootstrap": "bootstrap test",
}


def _on_test(name: str, model: Model, first: str) -> Iterator[str]:
    if model.no_test is not None:
        reason = _OBSTACLES[model.no_test].format(first=first, undefined=listed(model.undefined, 6))
        yield f"There is no test of {name}: {reason}."
    elif model.degrees_of_freedom == 0 and not model.undefined:
        yield f"{name} fixes only what is redundant in {first}, so no data could tell them apart."
    elif model.p_value is not None:
        test, p_value, basis = _TESTS[model.test or "chi_square"], number(model.p_value, 3), ""
        if model.undefined:
            basis = f", with each replicate maximized over {listed(model.undefined, 6)}"
        elif model.degrees_of_freedom:
            basis = f", with {counted(model.degrees_of_freedom, 'degree')} of freedom"
        yield f"The {test} of {name} against {first} gives p = {p_value}{basis}."
        if model.on_boundary and model.test != "bootstrap":
            yield (
                f"It fixes {listed(model.on_boundary, 6)} on a boundary, where the statistic does "
                "not follow that test's distribution. This p-value is approximate and usually too "
                "large. A bootstrap test gives a valid one."
            )


def lead(comparison: ComparisonRecord) -> list[str]:
    """What each test says, or why there is none."""
    (first, _), *others = comparison.models.items()
    return [text for name, model in others for text in _on_test(name, model, first)]


def _unfinished(comparison: ComparisonRecord) -> list[str]:
    """Said under every table, since each may be copied alone."""
    return [
        f"The report of {name} is provisional, so its fit, intervals and tests may change."
        for name in comparison.provisional
    ]


def _cautions(comparison: ComparisonRecord) -> Iterator[str]:
    models = comparison.models
    for name, model in models.items():
        if model.n_redundant and model.aic is not None:
            yield (
                f"The criteria of {name} count {counted(model.n_redundant, 'parameter')} that the "
                "structural rank finds redundant. The tests do not."
            )
        if model.chosen_by_data and model.aic is not None:
            yield (
                f"The criteria of {name} count {listed(model.chosen_by_data)} as estimated: a "
                "parameter that is fixed where the data put it makes no simpler model."
            )
    if len({rule for model in models.values() for rule in model.thresholds}) > 1:
        rules = [f"{name} ({'; '.join(model.thresholds)})" for name, model in models.items()]
        yield f"The intervals are at different thresholds: {listed(rules)}."
    if any(entry.is_fixed for row in comparison.parameters.values() for entry in row.values()):
        yield (
            "A model that fixes a parameter gives intervals that are conditional on that value. "
            "They do not apply to a model that estimates it."
        )


def _decimals(value: float | None, places: int) -> str:
    if value is None:
        return ""
    return f"{value:.{places}f}" if 1 <= abs(value) < 1e7 else number(value, 6)


def models_table(comparison: ComparisonRecord) -> Table:
    rows = []
    for name, model in comparison.models.items():
        is_apart = model.no_test in (Obstacle.OTHER_DATA, Obstacle.OTHER_KIND)
        # Beside those of other data, criteria would invite a wrong reading.
        criteria = [None] * 3 if is_apart else [model.aic, model.aicc, model.bic]
        counts = [model.n_measurements, model.n_parameters]
        rows.append(
            [
                name,
                *("" if count is None else str(count) for count in counts),
                _decimals(model.objective, 4),
                *(_decimals(value, 2) for value in criteria),
                "" if model.p_value is None else number(model.p_value, 3),
            ]
        )
    columns = ["Model", "Data", "Parameters", "Objective", "AIC", "AICc", "BIC", "p"]
    return Table("Models", columns, rows, range(1, len(columns)), _unfinished(comparison))


def _cells(entry: ModelEntry) -> list[str]:
    lower, upper = entry.lower, entry.upper
    if lower is None or upper is None or entry.verdict == "constant":
        return ["" if entry.estimate is None else number(entry.estimate, 6), "", "", entry.verdict]
    digits = digits_between(lower.reached, upper.reached)
    return [
        number(entry.estimate or 0.0, digits),
        end_text(lower.reached, lower.status, "≤", digits),
        end_text(upper.reached, upper.status, "≥", digits),
        entry.verdict + f", in {len(entry.pieces)} pieces" * (len(entry.pieces) > 1),
    ]


def _intervals_table(
    noun: str, table: Mapping[str, Mapping[str, ModelEntry]], comparison: ComparisonRecord
) -> Table:
    rows = [
        [name if place == 0 else "", model, *_cells(entry)]
        for name, row in table.items()
        for place, (model, entry) in enumerate(row.items())
    ]
    varying = [
        each for row in table.values() for each in row.values() if each.verdict != "constant"
    ]
    statuses = [side.status for each in varying for side in (each.lower, each.upper) if side]
    columns = [noun, "Model", "Estimate", "Lower", "Upper", "Verdict"]
    key = [*marks_key(statuses), *_unfinished(comparison)]
    return Table(f"{noun}s side by side", columns, rows, range(2, 5), key, comparison.names)


def comparison_view(comparison: ComparisonRecord) -> View:
    groups = {"Parameter": comparison.parameters, "Prediction": comparison.predictions}
    return View(
        f"Comparison of {listed(list(comparison.models))}",
        lead(comparison),
        [
            models_table(comparison),
            *(_intervals_table(noun, table, comparison) for noun, table in groups.items() if table),
        ],
        list(_cautions(comparison)),
        {f"Changes in {name}": model.changes for name, model in comparison.models.items()},
    )


def models_frame(comparison: ComparisonRecord) -> pd.DataFrame:
    """One row for each model."""
    rows = [
        {"model": name}
        | {
            key: "; ".join(cell) if isinstance(cell, list) else cell
            for key, cell in model.model_dump(mode="json").items()
        }
        for name, model in comparison.models.items()
    ]
    return pd.DataFrame(rows)


def intervals_frame(comparison: ComparisonRecord) -> pd.DataFrame:
    """One row for each quantity in each model. An open side has no value."""
    rows = []
    for kind, table in (
        ("parameter", comparison.parameters),
        ("prediction", comparison.predictions),
    ):
        for name, row in table.items():
            for model, entry in row.items():
                cells = {"id": name, "kind": kind, "model": model, "estimate": entry.estimate}
                for word, side in (("lower", entry.lower), ("upper", entry.upper)):
                    cells[word] = side.reached if side and side.status.has_value else None
                    cells[f"{word}_status"] = str(side.status) if side else None
                    cells[f"{word}_reached"] = side.reached if side else None
                is_provisional = comparison.models[model].provisional
                rows.append(cells | {"verdict": entry.verdict, "provisional": is_provisional})
    return pd.DataFrame(rows)
