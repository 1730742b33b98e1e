"""Variants of a PEtab problem that need other tables: other rows, or a parameter more.

The tables only ever grow, and a row that is left out is marked. So all that AMICI compiles in
stays as it was, unless an added row or a freed constant needs more.
"""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import amici.sim.sundials as asd
import libsbml
import numpy as np
import pandas as pd
import pypesto
from pypesto.objective import AmiciObjective

from ...core.errors import InputError
from ...core.likelihood.box import Vector
from ...records.adequacy import row_id
from ...records.changes import Change
from ..amici.builders import builder_for, builder_of, is_scheduled
from ..amici.portable import portable_objective
from ..amici.settings import apply_solver_state, solver_state
from ..amici.tables import tables_of
from ..facts import facts_of
from ..petab.build import compiled_model
from ..petab.check import Written, prepare, read_written
from ..petab.findings import Findings
from ..petab.fingerprint import build_name
from ..petab.formulas import ids_in
from ..petab.frames import frames_of
from ..petab.load import amici_objective, importing, set_solver
from ..petab.manifest import Manifest
from ..petab.measured_rows import places_in_files
from ..petab.overrides import misread_overrides
from ..petab.tables import read_tables
from .rows import Groups, after_dropping, require_rows

_CONDITIONS = ["simulationConditionId", "preequilibrationConditionId", "experimentId"]
_OVERRIDES = {"observable": "observableParameters", "noise": "noiseParameters"}
# What users set on a model after its import.
_MODEL_SETTINGS = (
    "steady_state_computation_mode",
    "steady_state_sensitivity_mode",
    "add_sigma_residuals",
    "always_check_finite",
)


def written_of(problem: pypesto.Problem, objective: AmiciObjective) -> Written:
    """The tables that `load_petab` has kept, or else those of the user's own import.

    Raises `InputError` if data were changed in the objective itself, since they would be lost.
    """
    written = facts_of(problem).written
    if not (_has_tabled_data(objective) and (written is None or _has_values(objective, written))):
        raise InputError(
            "The objective's measurements, their times or their σ are no longer those of its PEtab "
            "tables, from which a variant is made. Put them into the tables, and load the problem "
            "again."
        )
    if written is not None:
        return written
    theirs = objective.amici_object_builder.petab_problem
    findings = Findings("that was imported")
    written = read_written(theirs, findings)[0]
    reader = written.manifest.reader
    is_misread = any(reader.misreadings(theirs)) or any(
        misread_overrides(frames_of(theirs), reader)
    )
    ours = prepare(written, findings)[0]
    if is_misread or is_scheduled(ours) or _observable_ids(ours) != _observable_ids(theirs):
        return written
    with importing():
        return replace(written, build=build_name(ours))


def _has_tabled_data(objective: AmiciObjective) -> bool:
    with importing():
        return builder_of(objective).has_data_of(objective)


def _has_values(objective: AmiciObjective, written: Written) -> bool:
    """False where the user has changed the objective's tables along with its data."""
    values = np.concatenate([edata.get_measurements() for edata in objective.edatas])
    values = np.sort(values[~np.isnan(values)])
    listed = np.sort(written.tables["measurement"]["measurement"][written.kept])
    return values.shape == listed.shape and np.allclose(values, listed, rtol=1e-12, atol=0)


def _observable_ids(petab_problem: Any) -> set[str]:
    return set(petab_problem.observable_df.index)


def model_constants(written: Written) -> dict[str, float]:
    """The values of the model's parameters."""
    document = libsbml.readSBMLFromString(written.model)
    return {each.getId(): each.getValue() for each in document.getModel().getListOfParameters()}


def with_parameters(
    written: Written, rows: Mapping[str, Mapping[str, float]], defaults: Mapping[str, float]
) -> Written:
    """With these cells in the parameter table, and a new row for a parameter that has none."""
    table = written.tables["parameter"].copy()
    for name, cells in rows.items():
        if name not in set(table["parameterId"]):
            new = {"parameterId": name, "nominalValue": defaults[name], "estimate": 0}
            new |= {"parameterScale": "lin"} if written.manifest.reader.has_scales else {}
            table = pd.concat([table, pd.DataFrame(new, index=["the changed parameters"])])
        for title, cell in cells.items():
            table.loc[table["parameterId"] == name, title] = cell
    places = [
        f"the parameter {name}" if name in rows else place
        for place, name in table["parameterId"].items()
    ]
    return replace(written, tables=written.tables | {"parameter": table.set_axis(places)})


def with_rows(
    written: Written, drop: Sequence[str], add: Sequence[tuple[str, str]], findings: Findings
) -> tuple[Written, list[Change]]:
    """Rows are left out first, so that a data set can be replaced."""
    table = written.tables["measurement"]
    row_ids = [place and row_id(*place) for place in places_in_files(written)]
    kept, changes = after_dropping(drop, _groups(written), row_ids, written.kept)
    dropped = frozenset(table.index[~kept])
    for name, text in add:
        rows = _read_rows(written, name, text, findings)
        _inherit_overrides(rows, written, findings)
        while rows.index.isin(table.index).any():
            rows.index += " "
        table = pd.concat([table, rows])
        changes.append(Change(kind="add", name=name, measurements=len(rows)))
    written = replace(written, tables=written.tables | {"measurement": table}, dropped=dropped)
    require_rows(written.kept, drop)
    return written, changes


def _groups(written: Written) -> Groups:
    tables = written.tables
    rows = tables["measurement"].reindex(columns=["datasetId", "observableId"])
    groups = {
        "dataset": {
            name: rows["datasetId"] == name for name in rows["datasetId"].dropna().unique()
        },
        "observable": {
            name: rows["observableId"] == name for name in tables["observable"]["observableId"]
        },
        **written.manifest.reader.simulation_groups(tables),
    }
    return {
        kind: {name: chosen.to_numpy(bool) for name, chosen in ids.items()}
        for kind, ids in groups.items()
    }


def _read_rows(written: Written, name: str, text: str, findings: Findings) -> pd.DataFrame:
    reader = written.manifest.reader
    files = {kind: [name] * (kind == "measurement") for kind in reader.columns}
    known = written.tables["parameter"]["parameterId"]
    tables = read_tables(Manifest(reader, "", None, files), lambda *_: text, list(known), findings)
    if tables["measurement"].empty and not findings.faults:
        findings.fault(name, "there are no rows below the header.")
    findings.stop_at_faults()
    return tables["measurement"]


def _inherit_overrides(rows: pd.DataFrame, written: Written, findings: Findings) -> None:
    """Fill in the scale or σ that a row needs, where all rows like it have the same."""
    titles = ["observableId", *_CONDITIONS, *_OVERRIDES.values()]
    old, new = (each.reindex(columns=titles) for each in (written.tables["measurement"], rows))
    old_place, new_place = (each[_CONDITIONS].map(str).agg(" ".join, axis=1) for each in (old, new))
    for observable in written.tables["observable"].to_dict("records"):
        name = observable["observableId"]
        for kind, title in _OVERRIDES.items():
            if not written.manifest.reader.placeholders(observable, kind):
                continue
            for place in new.index[(new["observableId"] == name) & new[title].isna()]:
                same = old["observableId"] == name
                nearest = same & (old_place == new_place[place])
                cells = old[title][nearest if nearest.any() else same].unique()
                if len(cells) == 1:
                    rows[title] = rows.get(title, pd.Series(math.nan, rows.index)).astype(object)
                    rows.loc[place, title] = cells[0]
                    findings.remark(
                        f"added rows of {name}", f"{title} is {cells[0]}, as in the others"
                    )


def used_ids(written: Written) -> set[str]:
    """The ids on which the measurements that are kept may depend."""
    tables, rows = written.tables, written.tables["measurement"][written.kept]
    by_condition = written.manifest.reader.simulation_groups(tables)["condition"]
    kept = written.kept
    conditions = [name for name, chosen in by_condition.items() if chosen.to_numpy()[kept].any()]
    simulated = tables["condition"][tables["condition"]["conditionId"].isin(conditions)]
    used = {*model_constants(written), *rows["observableId"]}
    used.update(_ids(simulated), _ids(rows.reindex(columns=list(_OVERRIDES.values()))))
    # A formula may name another observable.
    observables, count = tables["observable"].set_index("observableId"), 0
    while count < len(used):
        count, measured = len(used), observables[observables.index.isin(used)]
        used.update(_ids(measured[["observableFormula", "noiseFormula"]]))
    return used


def _ids(frame: pd.DataFrame) -> Iterator[str]:
    return (name for _, cells in frame.items() for cell in cells.unique() for name in ids_in(cell))


def renewed_objective(
    written: Written, old: AmiciObjective, findings: Findings
) -> tuple[Written, AmiciObjective]:
    """The objective of these tables, with the old one's settings and, if that serves, its model."""
    whole, summary = prepare(written, findings)
    builder = old.amici_object_builder
    with importing():
        name, model = build_name(whole), None
        folder, module = Path(builder.output_folder), builder.model_name
        if name == written.build and builder_for(whole, folder, module).takes_loaded_model:
            model = old.amici_model.clone()
        elif name != written.build or not folder.is_dir():
            folder, module = compiled_model(whole, summary.name), name
        kept = written.manifest.reader.with_measurements(whole, written.kept)
        objective = amici_objective(kept, folder, module, model)
        _copy_settings(old, objective)
    return replace(written, build=name), portable_objective(objective)


def tabled_objective(old: AmiciObjective, fulls: Sequence[Vector]) -> AmiciObjective:
    """On the same model, without what was changed in the objective's own copy of the data."""
    theirs = old.amici_object_builder
    build = (theirs.petab_problem, theirs.output_folder, theirs.model_name)
    if not builder_of(old).takes_loaded_model:
        # Such an objective ignores its `edatas`, and reads the tables at every call.
        return copy.deepcopy(old)
    with importing():
        objective = amici_objective(*build, old.amici_model.clone())
        _copy_settings(old, objective)
        tables_of(objective).complete(fulls)
    return objective


def _copy_settings(old: AmiciObjective, new: AmiciObjective) -> None:
    apply_solver_state(solver_state(old.amici_solver), new.amici_solver)
    set_solver(new)
    models: list[asd.Model] = [old.amici_model, new.amici_model]
    alike = models[0].get_state_ids() == models[1].get_state_ids()
    for name in (*_MODEL_SETTINGS, *["state_is_non_negative"] * alike):
        getattr(models[1], f"set_{name}")(getattr(models[0], f"get_{name}")())
    new.max_sensi_order, new.fim_for_hess = old.max_sensi_order, old.fim_for_hess
