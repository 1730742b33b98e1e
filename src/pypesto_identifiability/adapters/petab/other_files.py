"""Models and tables, which people give to a command in place of a PEtab problem."""

from pathlib import Path

from ...core.errors import InputError

MODEL_SUFFIXES = (".xml", ".sbml", ".ant", ".antimony")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
USE_INIT = "From a model and a table of data, pypesto-ident init MODEL DATA -o DIR writes one."


def require_problem_file(path: Path) -> Path:
    for kind, suffixes in (("model", MODEL_SUFFIXES), ("table", TABLE_SUFFIXES)):
        if path.suffix.lower() in suffixes:
            raise InputError(f"{path} is a {kind}, not a PEtab problem's YAML file. {USE_INIT}")
    return path
