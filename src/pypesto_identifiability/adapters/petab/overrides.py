"""Rewrite the measurement overrides that AMICI refuses or misreads, keeping the likelihood.

AMICI takes one set of overrides for each observable and condition. And it takes a lone number in
noiseParameters for σ itself, whatever the noise formula does with it. An observable that needs it
is therefore split into copies, named `id__1`, `id__2` and so on.
"""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .reader import PetabReader, Row, Tables
from .tables import values_in

# The column of a rewritten observable table that holds the ids which the user wrote.
ORIGINAL_ID = "originalObservableId"

_CONDITION_COLUMNS = ["simulationConditionId", "preequilibrationConditionId", "experimentId"]


def flatten_overrides(tables: Tables, reader: PetabReader) -> Tables:
    """The tables themselves if AMICI can take them. Measurements keep their order."""
    observables = tables["observable"].to_dict("records")
    measurements = tables["measurement"].copy()
    rows = _override_rows(measurements)
    groups = dict(list(rows.groupby("observableId")))
    sigma_per_row = reader.takes_sigma_per_row(observables)
    taken = {each["observableId"] for each in observables}
    rewritten = []
    for observable in observables:
        name = observable["observableId"]
        variants = _variants(observable, groups.get(name, rows[:0]), reader, sigma_per_row)
        for number, ((_, sigma), places) in enumerate(variants.items(), start=1):
            new_name = name if len(variants) == 1 else _unused(f"{name}__{number}", taken)
            rewritten.append(_copy(observable, new_name, sigma, reader) | {ORIGINAL_ID: name})
            measurements.loc[places, "observableId"] = new_name
            if sigma is not None:
                measurements.loc[places, "noiseParameters"] = float("nan")
    if measurements.equals(tables["measurement"]):
        return tables
    return tables | {"observable": pd.DataFrame(rewritten), "measurement": measurements}


def misread_overrides(tables: Tables, reader: PetabReader) -> Iterator[str]:
    """What AMICI misses in the tables as they are."""
    rows = _override_rows(tables["measurement"])
    for observable in tables["observable"].to_dict("records"):
        name = observable["observableId"]
        own = rows[rows["observableId"] == name]
        lone = [cell for cell in own["noiseParameters"] if len(values_in(cell)) == 1]
        texts = not reader.reads_sigma_from_text and any(isinstance(cell, str) for cell in lone)
        variants = _variants(observable, own, reader, sigma_per_row=not texts)
        if not texts and any(sigma is not None for _, sigma in variants):
            yield f"the noise formula of {name} computes with a lone number in noiseParameters"
        elif len(_by_condition(own, variants)) > len(own[_CONDITION_COLUMNS].drop_duplicates()):
            yield f"the overrides of {name} vary within a condition"


def _by_condition(rows: pd.DataFrame, variants: dict[Any, list[str]]) -> set[tuple[Any, ...]]:
    conditions = {
        place: tuple(map(str, cells)) for place, *cells in rows[_CONDITION_COLUMNS].itertuples()
    }
    return {(key, conditions[place]) for key, places in variants.items() for place in places}


def _override_rows(measurements: pd.DataFrame) -> pd.DataFrame:
    titles = ["observableId", "observableParameters", "noiseParameters", *_CONDITION_COLUMNS]
    return measurements.reindex(columns=titles)


def _variants(
    observable: Row, rows: pd.DataFrame, reader: PetabReader, sigma_per_row: bool
) -> dict[tuple[int, float | None], list[str]]:
    """The rows of each copy, under its rank in a condition and the number to write into it."""
    is_sigma = reader.placeholders(observable, "noise") == [observable["noiseFormula"]]
    seen: dict[tuple[Any, ...], dict[tuple[Any, ...], int]] = {}
    variants: dict[tuple[int, float | None], list[str]] = {}
    for place, _, observable_cell, noise_cell, *condition in rows.itertuples():
        noise, written_in = values_in(noise_cell), None
        if len(noise) == 1 and not isinstance(noise[0], str):
            if not is_sigma:
                written_in = noise[0]
            elif sigma_per_row:
                noise = []
        ranks = seen.setdefault((*map(str, condition), written_in), {})
        rank = ranks.setdefault((tuple(values_in(observable_cell)), tuple(noise)), len(ranks))
        variants.setdefault((rank, written_in), []).append(place)
    return variants or {(0, None): []}


def _unused(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _copy(observable: Row, name: str, noise_value: float | None, reader: PetabReader) -> Row:
    old_name = observable["observableId"]
    suffix = name.removeprefix(old_name)
    noise = reader.placeholders(observable, "noise")
    own = [old_name, *reader.placeholders(observable, "observable"), *noise]
    renamed = {each: each + suffix for each in own}
    copy = dict(observable)
    if noise_value is not None:
        renamed[noise[0]] = f"({noise_value!r})"
        if "noisePlaceholders" in copy:
            copy["noisePlaceholders"] = float("nan")
    for title, cell in copy.items():
        if isinstance(cell, str) and title.endswith(("Formula", "Placeholders")):
            copy[title] = re.sub(r"[\w.]+", lambda word: renamed.get(word[0], word[0]), cell)
    return copy | {"observableId": name}
