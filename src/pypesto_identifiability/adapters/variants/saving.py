"""A variant as the files of a PEtab problem."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import libsbml
import numpy as np
import pandas as pd
import pypesto
import yaml
from pypesto.objective import AmiciObjective

from ...core.errors import InputError
from ...core.likelihood.box import to_scaled
from ..facts import Facts, facts_of
from ..petab.columns import KNOWN_LIMITS
from ..petab.reader import ListedFiles, PetabReader
from ..pypesto.problem import read_space
from .priors import split_priors
from .space import problem_on, space_of

YAML, MODEL = "problem.yaml", "model.xml"


def petab_files(
    problem: pypesto.Problem,
    nominal: Mapping[str, float],
    witnesses: Sequence[Mapping[str, float]] = (),
) -> dict[str, str]:
    """By their names; none unless the objective is an AMICI model with PEtab tables, and priors.

    They are in the form that was compiled, which pyPESTO's own importer reads rightly too. Raises
    `InputError` if they give another objective at the nominal values or the witnesses.
    """
    parts = split_priors(problem)[0]
    builder = parts[0].amici_object_builder if isinstance(parts[0], AmiciObjective) else None
    tabled = getattr(builder, "petab_problem", None)
    if len(parts) > 1 or tabled is None or not hasattr(tabled.model, "sbml_document"):
        return {}
    from ..petab.frames import frames_of
    from ..petab.initial_values import state_switches
    from ..petab.overrides import ORIGINAL_ID
    from ..petab.readers import reader_of

    reader, frames = reader_of(tabled), frames_of(tabled)
    model = libsbml.writeSBMLToString(tabled.model.sbml_document)
    if state_switches(tabled):
        # Rewritten, only our objective knows which states a condition sets anew.
        written = problem.written
        frames = written.tables | {"measurement": written.tables["measurement"][written.kept]}
        model = written.model
    frames["observable"] = frames["observable"].drop(columns=ORIGINAL_ID, errors="ignore")
    # petab's v2 tables have their own row numbers as a column.
    for kind in ("parameter", "measurement"):
        frames[kind] = frames[kind].drop(columns="index", errors="ignore")
    # Less the rows that only make AMICI wait for a steady state.
    frames["measurement"] = frames["measurement"].dropna(subset="measurement")
    frames["parameter"] = _parameters(frames, tabled.model, problem, nominal, reader)
    if cause := _beyond_tables(problem, frames["parameter"], [nominal, *witnesses]):
        raise InputError(
            f"PEtab files of this problem would be of another one, since {cause}. Put that into "
            "the tables, and load the problem again."
        )
    names = {kind: f"{kind}s.tsv" for kind, frame in frames.items() if len(frame)}
    files = {
        name: frames[kind].to_csv(sep="\t", index=False, lineterminator="\n")
        for kind, name in names.items()
    }
    listed = {kind: [name] for kind, name in names.items()}
    manifest = reader.yaml_content(ListedFiles([MODEL], tabled.model.model_id, listed))
    return files | {MODEL: model, YAML: yaml.safe_dump(manifest, sort_keys=False)}


def _beyond_tables(
    problem: pypesto.Problem, table: pd.DataFrame, points: Sequence[Mapping[str, float]]
) -> str | None:
    """What the objective has, but not its tables with this parameter table."""
    from ..petab.priors import OBJECTIVE, prior_of
    from .petab_tables import tabled_objective

    [model], acting = split_priors(problem)
    box, layout, _ = read_space(problem)
    space, ids = space_of(problem), [problem.x_names[index] for index in layout.free]
    linear = [[point.get(name, space[name].nominal) for name in ids] for point in points]
    xs = box.clip(to_scaled(np.array(linear), box.log_base))
    fulls = [layout.full(x) for x in (*xs, box.towards_random(xs[0]))]
    listed = {row["parameterId"]: prior_of(row, OBJECTIVE) for row in table.to_dict("records")}
    for index, name in zip(layout.free, ids, strict=True):
        prior = listed.get(name)
        own, tabled = acting.get(name, ()), [prior.term(index)] if prior else []
        ours, theirs = (
            [sum(term["density_fun"](x[index]) for term in terms if term) for x in fulls]
            for terms in (own, tabled)
        )
        if (own and not prior) or not _are_parallel(ours, theirs):
            return f"the prior of {name} is not that of the parameter table"
    free = np.array(fulls)[:, layout.free]
    ours, theirs = (
        list(map(problem_on(space, [each], None, None, Facts()).objective, free))
        for each in (copy.deepcopy(model), tabled_objective(model, fulls))
    )
    if not _are_parallel(ours, theirs):
        return "the data or the conditions in its objective are no longer those of its tables"
    return None


def _are_parallel(one: Sequence[float], other: Sequence[float]) -> bool:
    """Whether two functions differ by a constant at most, which moves no interval."""
    return bool(np.allclose(np.subtract(one, one[0] - other[0]), other, rtol=1e-6, atol=1e-4))


def _parameters(
    frames: Mapping[str, pd.DataFrame],
    model: Any,
    problem: pypesto.Problem,
    nominal: Mapping[str, float],
    reader: PetabReader,
) -> pd.DataFrame:
    from ..petab.rules import ids_in_tables

    space, rows, used = space_of(problem), [], ids_in_tables(dict(frames))
    for row in frames["parameter"].to_dict("records"):
        own = space[row["parameterId"]]
        # PEtab allows no row for a parameter that only the measurements left out have named.
        if own.name not in used and not model.has_entity_with_id(own.name):
            continue
        (lower, upper), value = own.linear_bounds, nominal.get(own.name, own.nominal)
        is_estimated = own.value is None
        row |= {
            "lowerBound": min(lower, value),
            "upperBound": max(upper, value),
            "nominalValue": value,
        }
        row["estimate"] = reader.estimate_cell(is_estimated)
        if reader.has_scales and value == 0:
            row["parameterScale"] = "lin"
        rows.append({key: cell for key, cell in row.items() if is_estimated or "rior" not in key})
    table = pd.DataFrame(rows, columns=frames["parameter"].columns)
    if known := facts_of(problem).lineage.known_limits:
        table[KNOWN_LIMITS] = table["parameterId"].isin(known).astype(int)
    return table
