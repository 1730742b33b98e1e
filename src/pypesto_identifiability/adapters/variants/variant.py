"""`variant`: the same problem with changes."""

import copy
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pypesto
from pypesto.history import NoHistory
from pypesto.objective import AmiciObjective

from ...core.errors import InputError, unknown_id
from ...records.changes import Change
from ..arrays import bounds_pair
from ..facts import facts_of
from ..internals.of_pypesto import petab_problem_of_starts
from ..model import ModelObjective
from ..petab.findings import Findings
from ..pypesto.problem import middle, read_problem, read_space
from ..pypesto.starts import PriorStartpoints, start_priors
from . import function_rows
from .plain import plain_problem
from .priors import joined_priors, priors_within_new_bounds, split_priors
from .rows import table_texts
from .space import Parameter, problem_on, space_of

T = TypeVar("T")
Bounds = Mapping[str, tuple[float, float]]


def variant(
    problem: pypesto.Problem,
    *,
    fix: Mapping[str, float] | None = None,
    free: Mapping[str, tuple[float, float]] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    drop: str | Iterable[str] | None = None,
    add: str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sequence[Any] | None = None,
    known_limits: str | Iterable[str] | None = None,
) -> pypesto.Problem:
    """Make a new problem with other fixed parameters, bounds or measurements.

    The model is compiled again only to free one of its constants, or for added rows that AMICI
    cannot take with the compiled observables.

    Parameters
    ----------
    problem
        The problem to start from. It stays as it is, and its fit can start the new one's.
    fix
        Values by id, in linear units. Each lies within its parameter's bounds, or is 0.
    free
        Bounds by id, for parameters that were fixed or that only the SBML model has.
    bounds
        Other bounds by id, for estimated parameters.
    drop
        The ids of data sets, observables, conditions or experiments whose measurements are left
        out; for a `model_problem`, of series. A parameter that only those needed is fixed.
        "row:17" is one row, as `check_fit` names an outlier: by a spreadsheet's number for it in
        the measurement table ("row:b.tsv:17" if there are several), or from 0 in a `model_problem`.
    add
        Rows of a PEtab measurement table: a path, a data frame, a mapping from column to value,
        or a list of any one of these. For a `model_problem` the columns are `row` (the datum that
        is measured again, counted from 0), `measurement` and, if it differs, `sigma`.
    known_limits
        The ids of parameters whose bounds are facts, such as 1 for a fraction. An end of another
        interval that such a bound sets is then `crossed`, and not `box`. A bound of 0 needs no
        declaration.

    Returns
    -------
    pypesto.Problem
        The changed problem. Its results list the changes, and `compare` knows it to be nested in
        `problem` if it only fixes parameters.

    Raises
    ------
    InputError
        If an id is unknown, or if the change needs the PEtab tables and the data in the objective
        are no longer theirs.

    Notes
    -----
    A plain objective takes `fix`, `free` and `bounds`. The prior of a fixed parameter no longer
    counts, and a freed constant of the SBML model gets a linear scale. With `bounds`, `fix` may lie
    outside the old bounds.

    Where one id names different rows, give its kind: "dataset:A", "observable:A", "condition:A" or
    "experiment:A".

    Rows are added after others are dropped, and are checked like the measurement table. An empty
    `observableParameters` or `noiseParameters` takes the value that all rows of that observable and
    condition share.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> problem = pid.load_petab("petab_examples/dose_series/problem.yaml")
    >>> smaller = pid.variant(problem, fix={"k_rec": 0.05}, drop="dose_30")
    >>> problem.dim, smaller.dim
    (5, 4)
    """
    values = _by_id(fix, "fix", _value)
    freed, moved = _by_id(free, "free", bounds_pair), _by_id(bounds, "bounds", bounds_pair)
    for name in freed.keys() & {*values, *moved}:
        raise InputError(f"{name} is to be freed, so it cannot also be in fix or in bounds.")
    dropped, known = _ids(drop, "drop"), _ids(known_limits, "known_limits")
    draft = _Draft(plain_problem(problem))
    draft.change_rows(dropped, table_texts(add), values, freed)
    draft.change_parameters(values, freed, moved)
    draft.declare_limits(known)
    return draft.finish()


class _Draft:
    """A problem in parts, while it is changed."""

    def __init__(self, problem: pypesto.Problem) -> None:
        read_space(problem)
        self.problem, self.space, self.facts = problem, space_of(problem), facts_of(problem)
        self.lineage, self.written = self.facts.lineage, self.facts.written
        self.parts, acting = split_priors(problem)
        self.priors = {**self.lineage.priors_of_fixed, **acting}
        self.findings = Findings("with these changes")
        self.changes: list[Change] = []
        # What tells these changes of a function's rows from any others.
        self.of_rows = ""

    @property
    def amici(self) -> AmiciObjective | None:
        """The objective's only AMICI part, if PEtab tables are behind it."""
        found = [part for part in self.parts if isinstance(part, AmiciObjective)]
        has_tables = len(found) == 1 and hasattr(found[0].amici_object_builder, "petab_problem")
        return found[0] if has_tables else None

    def change_rows(
        self,
        drop: Sequence[str],
        add: Sequence[tuple[str, str]],
        values: Mapping[str, float],
        freed: Bounds,
    ) -> None:
        models = [part for part in self.parts if isinstance(part, ModelObjective)]
        if self.amici is not None:
            self._change_tables(self.amici, drop, add, values, freed)
        elif (drop or add) and len(models) == 1:
            objective, changes = function_rows.with_rows(models[0], drop, add)
            self._replace(models[0], objective, changes)
            self.of_rows = repr((sorted(drop), [text for _, text in add]))
        elif drop or add:
            raise InputError(
                "drop and add need the single measurements, which this objective does not give. "
                "Problems from PEtab and from model_problem do."
            )

    def _replace(self, old: object, new: pypesto.ObjectiveBase, changes: Sequence[Change]) -> None:
        self.parts = [new if part is old else part for part in self.parts]
        self.changes += changes

    def _change_tables(
        self,
        old: AmiciObjective,
        drop: Sequence[str],
        add: Sequence[tuple[str, str]],
        values: Mapping[str, float],
        freed: Bounds,
    ) -> None:
        from . import petab_tables as tables

        estimated = set(old.amici_object_builder.petab_problem.x_free_ids)
        cells: dict[str, dict[str, float]] = {name: {} for name in values if name not in self.space}
        for name in (name for name in freed if name not in estimated):
            cells[name] = {
                "lowerBound": freed[name][0],
                "upperBound": freed[name][1],
                "estimate": 1,
            }
        if not (drop or add or cells):
            return
        before = tables.written_of(self.problem, old)
        constants, count = tables.model_constants(before), len(self.problem.x_guesses_full)
        for name in (name for name in cells if name not in self.space):
            if name not in constants:
                raise unknown_id("parameter", name, self.space)
            if len(self.parts) > 1:
                raise InputError(f"The objective has a part of your own, which cannot take {name}.")
            if math.isnan(constants[name]):
                constants[name] = values[name] if name in values else freed[name][0]
            unbounded, guesses = (math.nan, math.nan), np.full(count, constants[name])
            self.space[name] = Parameter(
                name, "lin", unbounded, unbounded, constants[name], guesses
            )
        written = tables.with_parameters(before, cells, constants)
        written, changes = tables.with_rows(written, drop, add, self.findings)
        self.written, objective = tables.renewed_objective(written, old, self.findings)
        self._replace(old, objective, changes)

        used = tables.used_ids(written)
        for name in sorted((tables.used_ids(before) - used) & self.space.keys()):
            if self.space[name].value is None:
                self._set(self.space[name].fixed(self.space[name].nominal), "unused")
        for name in self.lineage.unused & used:
            self.space[name] = self.space[name].freed()
            self.lineage = self.lineage.without(name)

    def change_parameters(self, values: Mapping[str, float], freed: Bounds, moved: Bounds) -> None:
        for name in (name for name in (*values, *freed, *moved) if name not in self.space):
            raise unknown_id("parameter", name, self.space)
        for name in moved.keys() - values.keys():
            if self.space[name].value is not None:
                raise InputError(f"{name} is fixed, so it has no bounds to move. Free it.")
        pairs = {**freed, **moved}
        self.space |= {name: self.space[name].bounded(*pair) for name, pair in pairs.items()}
        if self.amici is not None and (names := pairs.keys() - values.keys()):
            petab_problem = self.amici.amici_object_builder.petab_problem
            parameters, priors = priors_within_new_bounds(
                petab_problem, self.space, names, self.findings
            )
            self.space.update(parameters)
            self.priors.update(priors)
        for name in (name for name in pairs if name not in values):
            was_fixed = self.space[name].value is not None or name in self.lineage.freed
            self._set(self.space[name].freed(), "free" if was_fixed else "bounds")
        for name, value in values.items():
            if name in moved:
                self._set(self.space[name], "bounds")
            self._set(self.space[name].fixed(value), "fix")

    def declare_limits(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.space:
                raise unknown_id("parameter", name, self.space)
            if name not in self.lineage.known_limits:
                self.changes.append(Change(kind="known_limit", name=name))

    def _set(self, parameter: Parameter, kind: str) -> None:
        self.space[parameter.name] = parameter
        self.changes.append(parameter.change(kind))

    def finish(self) -> pypesto.Problem:
        old, method, family = self.problem, self.problem.startpoint_method, self.lineage.family
        if self.amici is None:
            family = family or read_problem(old, check=False).describe().hash
            family = (
                sha256((family + self.of_rows).encode()).hexdigest() if self.of_rows else family
            )
        if self.amici and (
            isinstance(method, PriorStartpoints) or petab_problem_of_starts(method) is not None
        ):
            # pyPESTO's own would draw from the bounds in the table.
            method = PriorStartpoints(start_priors(self.amici.amici_object_builder.petab_problem))
        self.parts = [_own_copy(part) for part in self.parts]
        of_fixed = {
            name: own for name, own in self.priors.items() if self.space[name].value is not None
        }
        lineage = self.lineage.with_changes(self.changes)
        facts = replace(
            self.facts,
            remarks=tuple(dict.fromkeys([*self.facts.remarks, *self.findings.remarks])),
            written=self.written,
            lineage=replace(lineage, family=family, priors_of_fixed=of_fixed),
        )
        priors = joined_priors(self.priors, self.space)
        new = problem_on(self.space, self.parts, priors, method, facts)
        # Attributes that the user has added.
        vars(new).update({key: value for key, value in vars(old).items() if key not in vars(new)})
        if self.amici is not None:
            _complete(self.amici, new)
        return new


def _complete(objective: AmiciObjective, problem: pypesto.Problem) -> None:
    """Have an objective of ours wait for the switches that the new values and bounds allow."""
    from ..amici.builders import is_built_by_us
    from ..amici.tables import tables_of

    if is_built_by_us(objective):
        box, layout, _ = read_space(problem)
        points = [*problem.x_guesses, middle(box), box.lower, box.upper]
        tables_of(objective).complete([layout.full(x) for x in points])


def _own_copy(part: pypesto.ObjectiveBase) -> pypesto.ObjectiveBase:
    """A problem tells its objective what is fixed, so no two may share one."""
    part = copy.deepcopy(part)
    part.history = NoHistory()
    return part


def _ids(given: object, keyword: str) -> list[str]:
    names = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(names, Iterable):
        raise InputError(f"{keyword} takes a list of ids, not {given!r}.")
    return list(dict.fromkeys(map(str, names)))


def _by_id(given: object, keyword: str, read: Callable[[str, Any], T]) -> dict[str, T]:
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{keyword} takes a mapping whose keys are ids, not {given!r}.")
    pairs = () if given is None else given.items()  # type: ignore[attr-defined]
    return {name: read(name, each) for name, each in pairs}


def _value(name: str, given: Any) -> float:
    try:
        if math.isfinite(value := float(given)):
            return value
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be fixed at a finite number, not {given!r}.")
