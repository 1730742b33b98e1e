"""`init_petab`."""

import math
import os
import tempfile
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from ..adapters.arrays import bounds_pair
from ..adapters.init.equations import read_equations
from ..adapters.init.observables import NoiseModel, checked_formula
from ..adapters.init.problem import YAML, Choices, problem_files
from ..adapters.init.study import TableOptions, read_study
from ..adapters.petab.check import check_petab
from ..adapters.petab.files import write_new_files
from ..adapters.petab.formulas import ids_in
from ..core.errors import InputError, unknown_id
from ..core.paths import user_path
from ..records.words import one_line


def init_petab(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str] | pd.DataFrame,
    folder: str | os.PathLike[str],
    *,
    observables: Mapping[str, str] | None = None,
    estimate: str | Iterable[str] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    noise: Literal["additive", "proportional", "combined", "log"] = "additive",
    per_subject: str | Iterable[str] | None = None,
    dose_into: str | Mapping[str | int, str] | None = None,
    columns: Mapping[str, str] | None = None,
    ignore: str | Iterable[str] | None = None,
    loq: float | None = None,
    sheet: str | None = None,
    quiet: bool = False,
) -> Path:
    """Write a PEtab v2 problem from a model and a table of data, and print what was assumed.

    The problem passes petab's linter, and is yours to edit. No file is overwritten, and after a
    failure nothing is written. Messages name the command's flags, such as `--dose-into` for
    `dose_into`.

    Parameters
    ----------
    model
        A file in SBML or Antimony. Its values are the first guesses.
    data
        A text file, an .xlsx workbook or a data frame. It is wide (the time, and a column for each
        observable), long (time, observable, value), or has NONMEM's columns. Each value of a column
        such as ID is an experiment, named like `ID_1`. A column that is named like a parameter, or
        like a state that is not measured, sets it there.
    folder
        Where to write the files. It is made if need be.
    observables
        The formula of each measured column, or of each name in a long table. One that is named
        like a quantity of the model needs none.
    estimate
        The ids to estimate. A state stands for its initial value. By default these are all
        parameters that a formula reads, except those that are 0 or that a column sets. The noise
        is always estimated.
    bounds
        The lower and the upper bound of some estimates, such as {"V": (10, 500)}. The others lie a
        factor of 100 to each side of the model's value. An id of `per_subject` stands for each
        subject's own. A first guess outside its bounds is moved to their middle.
    noise
        For each observable with the value f: "additive", σ = sigma; "proportional",
        σ = sigma_prop·f; "combined", σ² = sigma_add² + (sigma_prop·f)²; or "log", normal noise of
        σ = sigma on the natural logarithm.
    per_subject
        The ids of which each subject gets its own estimate, such as `ka_1`. These are separate
        parameters, and no random effects.
    dose_into
        The state that takes the doses, or one for each number in the column CMT. It is needed
        unless CMT names the states, or the model has only one.
    columns
        Other names under which to read some columns, such as {"Zeit": "time", "Patient": "ID"}.
    ignore
        The columns to leave out.
    loq
        The limit of quantification, for values that are marked as below it without a number.
    sheet
        The name of the workbook's sheet, if it has several.
    quiet
        Print nothing. What was assumed also heads the YAML file.

    Returns
    -------
    pathlib.Path
        The problem's YAML file, `problem.yaml` in the folder.

    Raises
    ------
    InputError
        If the table is ambiguous, if it has what is not handled (such as doses at a steady state,
        a reset, or a covariate that varies in time), or if the folder holds one of the files.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> example = "petab_examples/repeated_doses"
    >>> yaml = pid.init_petab(
    ...     f"{example}/model.ant", f"{example}/data.csv", "study",
    ...     observables={"DV": "Cp"}, per_subject=["ka"], dose_into="gut", quiet=True,
    ... )
    >>> summary = pid.check_petab(yaml)
    >>> summary.n_conditions, summary.n_estimated
    (4, 7)
    """
    if noise not in get_args(NoiseModel):
        raise unknown_id("noise", noise, get_args(NoiseModel))
    if loq is not None and not (isinstance(loq, Real) and math.isfinite(loq)):
        raise InputError(f"The limit of quantification must be a number, not {loq!r}.")
    given = _by_name(observables, "observables")
    formulas = {name: checked_formula(name, text) for name, text in given.items()}
    choices = Choices(
        observables=formulas,
        estimate=None if estimate is None else _names(estimate),
        noise=noise,
        per_subject=_names(per_subject),
        dose_into=dose_into if isinstance(dose_into, str) else _by_name(dose_into, "dose_into"),
        bounds=_finite_bounds(bounds),
    )
    options = TableOptions(
        observed=formulas,
        in_formulas={name for formula in formulas.values() for name in ids_in(formula)},
        columns=_by_name(columns, "columns"),
        ignore=_names(ignore),
        sheet=sheet,
        loq=loq,
    )
    out, said = user_path(folder), list[str]()
    equations = read_equations(user_path(model), said)
    table = data if isinstance(data, pd.DataFrame) else user_path(data)
    study = read_study(table, equations, options, said)
    texts = problem_files(equations, study, choices, said)
    files = {name: text.encode() for name, text in texts.items()}
    _require_valid(files)
    write_new_files(out, files)
    if not quiet:
        print(f"Wrote {out / YAML}, as follows.", *map(one_line, said), sep="\n- ")
    return out / YAML


def _require_valid(files: Mapping[str, bytes]) -> None:
    """By the checks of `load_petab`, which include petab's linter."""
    with tempfile.TemporaryDirectory() as draft:
        write_new_files(Path(draft), files)
        try:
            check_petab(Path(draft, YAML))
        except InputError as error:
            faults = str(error).replace(str(Path(draft, YAML)), "of this model and table")
            raise InputError(faults) from None


def _finite_bounds(given: object) -> dict[str, tuple[float, float]]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"bounds takes a mapping from id to two numbers, not {given!r}.")
    found = {str(name): bounds_pair(name, pair) for name, pair in (given or {}).items()}
    for name in (name for name, pair in found.items() if not all(map(math.isfinite, pair))):
        raise InputError(
            f"The bounds of {name} must be finite, since starts are drawn within them."
        )
    return found


def _names(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, () if given is None else given))


def _by_name(given: object, keyword: str) -> dict[str, str]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{keyword} takes a mapping from name to text, not {given!r}.")
    return {str(name): str(text) for name, text in (given or {}).items()}
