"""The command `init`, which writes a PEtab problem from a model and a table."""

import re
import shlex
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import pypesto_identifiability as pid

from ..core.errors import InputError
from .parsing import parse_assignments, parse_ids
from .startup import load_petab_reader


class NoiseName(StrEnum):
    ADDITIVE = "additive"
    PROPORTIONAL = "proportional"
    COMBINED = "combined"
    LOG = "log"


def _repeatable(text: str, metavar: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


def init(
    model: Annotated[Path, Argument(metavar="MODEL", help="The model, in SBML or Antimony.")],
    data: Annotated[
        Path,
        Argument(metavar="DATA", help="A table, as text or .xlsx: wide, long, or as for NONMEM."),
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder for the problem.")],
    observable: Annotated[
        list[str] | None,
        _repeatable('What a column measures, as in "DV=central / V".', "COLUMN=FORMULA"),
    ] = None,
    estimate: Annotated[
        list[str] | None,
        _repeatable("What to estimate; by default the model's parameters.", "ID,ID"),
    ] = None,
    bounds: Annotated[
        list[str] | None,
        _repeatable("An estimate's bounds; by default 100 times to each side.", "ID=LOW:HIGH"),
    ] = None,
    noise: Annotated[
        NoiseName, Option(case_sensitive=False, help="The noise of the measurements.")
    ] = NoiseName.ADDITIVE,
    per_subject: Annotated[
        list[str] | None, _repeatable("Give each subject its own value of these.", "ID,ID")
    ] = None,
    dose_into: Annotated[
        list[str] | None,
        Option(metavar="STATE", help="The state that takes the doses, or by CMT: 1=gut,2=central."),
    ] = None,
    column: Annotated[
        list[str] | None,
        _repeatable("Read a column under another name, as in Zeit=time.", "COLUMN=NAME"),
    ] = None,
    ignore: Annotated[list[str] | None, _repeatable("Leave out a column.", "COLUMN")] = None,
    loq: Annotated[
        float | None, Option(help="The limit of quantification, for values marked as below it.")
    ] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
) -> None:
    """Write a PEtab problem from a model and a table of data, and say what was assumed."""
    load_petab_reader()
    targets = [part for word in dose_into or () for part in word.split(",")]
    is_one_state = len(targets) == 1 and "=" not in targets[0]
    by_compartment: dict[str | int, str] = {}
    by_compartment.update({} if is_one_state else _pairs(targets, "--dose-into", "CMT=STATE"))
    problem = pid.init_petab(
        model,
        data,
        out,
        observables=_pairs(observable, "--observable", "COLUMN=FORMULA"),
        estimate=parse_ids(",".join(estimate)) if estimate else None,
        bounds=parse_assignments(bounds, "--bounds", 2),
        noise=noise.value,
        per_subject=parse_ids(",".join(per_subject or ())),
        dose_into=targets[0].strip() if is_one_state else by_compartment,
        columns=_pairs(column, "--column", "COLUMN=NAME"),
        ignore=ignore,
        loq=loq,
        sheet=sheet,
    )
    # A path that starts with a dash would be read as a flag.
    yaml, report = (re.sub("^-", "./-", str(path)) for path in (problem, problem.parent / "out"))
    command = shlex.join(["pypesto-ident", "analyze", yaml, "--threshold", "chi2", "-o", report])
    print(f"\nCheck this, edit the files where it is wrong, and then run\n{command}")


def _pairs(words: Iterable[str] | None, flag: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for word in words or ():
        name, _, text = (part.strip() for part in word.partition("="))
        if not (name and text):
            raise InputError(f"{flag} takes {form}, not {word!r}.")
        if name in found:
            raise InputError(f"{flag} names {name} twice.")
        found[name] = text
    return found
