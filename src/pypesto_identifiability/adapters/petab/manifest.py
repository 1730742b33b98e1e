"""The YAML file that lists a PEtab problem's files."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...core.errors import quoted, suggestion
from .files import MEGABYTE, read_text
from .findings import FaultError
from .other_files import USE_INIT, require_problem_file
from .reader import PetabReader

MAX_BYTES = 1 * MEGABYTE
MAX_DEPTH = 20
MAX_ALIASES = 20
MAX_FILES = 1000
MAX_TOTAL_BYTES = 100 * MEGABYTE

_NOTHING = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Manifest:
    """File names are as the YAML gives them, relative to its folder unless absolute."""

    reader: PetabReader
    model: str
    model_id: str | None
    tables: dict[str, list[str]]


def read_manifest(path: Path, readers: Mapping[int, PetabReader]) -> Manifest:
    content = _parse(read_text(require_problem_file(path), MAX_BYTES))
    if not isinstance(content, dict):
        raise FaultError(
            f"this is not a PEtab problem's YAML file of 'key: value' lines. {USE_INIT}"
        )
    config = as_mapping(content, "the file")
    stated = config.get("format_version")
    if not isinstance(stated, str) or not re.fullmatch(r"[12](\.\d+){0,2}", stated):
        raise FaultError("format_version must be 1 or 2.0.0. Is this a PEtab problem's YAML file?")
    reader = readers[int(stated[0])]
    _refuse_extensions(config)
    models, model_id, tables = reader.listed_files(config)
    require_one_model(models)
    if absent := [kind for kind in reader.required_tables if not tables[kind]]:
        raise FaultError(f"no {' and no '.join(absent)} table is listed.")
    _check_files(path.parent, [name for names in tables.values() for name in names])
    return Manifest(reader, models[0], model_id, tables)


def require_one_model(models: Collection[str]) -> None:
    if len(models) != 1:
        raise FaultError(f"exactly one SBML model is needed, and {len(models)} are listed.")


class _Loader(yaml.BaseLoader):
    """Reads every value as text, and refuses a repeated key, which would hide the earlier one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if (name := key.value.strip().lower()) in seen:
                raise FaultError(f"line {key.start_mark.line + 1} repeats the key {quoted(name)}.")
            seen.add(name)
        return mapping


def _parse(text: str) -> Any:
    depth = aliases = 0
    try:
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            aliases += isinstance(event, yaml.AliasEvent)
            if depth > MAX_DEPTH:
                raise FaultError(f"the YAML is nested deeper than the limit of {MAX_DEPTH} levels.")
            if aliases > MAX_ALIASES:
                raise FaultError(f"the YAML has more than the limit of {MAX_ALIASES} aliases.")
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FaultError(f"line {line} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise FaultError(f"this is not valid YAML: {str(error).splitlines()[0]}.") from error


def as_mapping(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FaultError(f"{what} must hold 'key: value' lines, as in a PEtab problem's YAML file.")
    return {key.strip().lower(): item for key, item in value.items()}


def refuse_stray_keys(config: dict[str, Any], known: Collection[str]) -> None:
    """A misspelt or misplaced list of files would drop those files in silence."""
    for key in config:
        if key not in known and re.search("fil|problems", key) and not key.startswith("visual"):
            raise FaultError(f"the key {quoted(key)} does not belong here.{suggestion(key, known)}")


def _refuse_extensions(config: dict[str, Any]) -> None:
    extensions = config.get("extensions")
    if not extensions or extensions in _NOTHING:
        return
    for name, settings in as_mapping(extensions, "'extensions'").items():
        if not isinstance(settings, dict) or settings.get("required") not in ("false", "False"):
            raise FaultError(f"the PEtab extension {quoted(name)} is not supported.")


def file_names(config: dict[str, Any], key: str) -> list[str]:
    value = config.get(key, [])
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) and name.replace("\xa0", " ").isprintable() for name in names):
        raise FaultError(f"{quoted(key)} must hold file names.")
    names = [name.strip().replace("\\", "/") for name in names if name not in _NOTHING]
    for name in names:
        if re.match(r"([a-zA-Z][\w+.:-]+:)?//", name):
            raise FaultError(
                f"{quoted(name)} is a URL or a network path, and only local files are read. "
                "Save the file beside the YAML file and list it by name."
            )
    return names


def _check_files(folder: Path, names: list[str]) -> None:
    if len(names) > MAX_FILES:
        raise FaultError(f"more than the limit of {MAX_FILES} tables are listed.")
    sizes: dict[Path, int] = {}
    for name in names:
        try:
            path = (folder / name).resolve()
            size = path.stat().st_size
        except (OSError, RuntimeError):
            continue  # reported when it is read
        if path in sizes:
            raise FaultError(f"{quoted(name)} is listed twice, so its rows would count twice.")
        sizes[path] = size
    if sum(sizes.values()) > MAX_TOTAL_BYTES:
        raise FaultError(
            f"the tables together are larger than the limit of {MAX_TOTAL_BYTES // MEGABYTE} MB."
        )
