"""The command, or the Python call, that takes a report's problem a step further."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import cast

from pydantic import JsonValue

from ..core.options import TraceOptions
from ..records.changes import PYTHON_TABLE, Change
from ..records.context import ThresholdInfo
from ..records.profiles import ProfileRecord
from ..records.report import ReportRecord
from .trust import current

Bounds = Mapping[str, tuple[float, float]]

# What each flag is unless given. A command repeats those that its report had otherwise.
_SOLVER = {"rtol": 1e-8, "atol": 1e-16, "solver_steps": 10_000, "max_step": None}
_TRACING = {
    name: getattr(TraceOptions, name) for name in ("budget", "max_steps", "points", "challenges")
}
_NOT_REPEATED = ("--time-limit", "-o", "--out")
# The command's name for each kind of threshold.
_THRESHOLDS = {"chi_square": "chi2", "beale": "beale", "bootstrap_calibrated": "bootstrap"}


def _typed(value: JsonValue) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _path(path: object) -> str:
    """So that it is not read as a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)


def _change_flags(changes: Sequence[Change], bounds: Bounds) -> Iterator[str]:
    """The flags that make a variant of the problem in the files, with these further bounds."""
    fixed = {change.name for change in changes if change.kind == "fix"}
    # What is freed and then fixed only needs the bounds that allow its value.
    freed = {change.name for change in changes if change.kind == "free"} - fixed

    def bounding(name: str, text: str) -> tuple[str, str]:
        return "--free" if name in freed else "--bounds", f"{name}={text}"

    for change in changes:
        name = change.name
        if change.kind == "fix":
            yield from ("--fix", f"{name}={change.value!r}")
        elif change.kind == "known_limit":
            yield from ("--known-limit", name)
        elif change.kind == "add":
            yield from ("--add", _path(name))
        elif change.kind == "drop":
            # A comma parts two ids, except in that of a data set that is marked as one.
            yield from (
                "--drop",
                f"dataset:{name.removeprefix('dataset:')}" if "," in name else name,
            )
        elif change.kind != "unused" and name not in bounds:
            low = -math.inf if change.lower is None else change.lower
            high = math.inf if change.upper is None else change.upper
            yield from bounding(name, f"{low!r}:{high!r}")
    for name, (low, high) in bounds.items():
        yield from bounding(name, f"{low:.12g}:{high:.12g}")


def _have_flags(changes: Sequence[Change]) -> bool:
    """Flags add rows only from files, and after they have dropped others."""
    of_rows = [change.kind for change in changes if change.kind in ("drop", "add")]
    from_files = all(change.name != PYTHON_TABLE for change in changes)
    return from_files and ("add", "drop") not in pairwise(of_rows)


class Commands:
    """Commands for the problem, threshold and settings of a report that is saved in `folder`."""

    def __init__(self, report: ReportRecord, folder: Path) -> None:
        # The steps follow from an unfinished run or else the parameters' verdicts, whatever else
        # has been added to the folder.
        parts = current(report)
        unfinished = [part for part in parts if part.provisional]
        verdicts = [part for part in parts if isinstance(part, ProfileRecord) and part.parameters]
        leading = [*unfinished, *verdicts, *parts, *report.sections][0]
        default = ThresholdInfo(kind="chi_square", level=0.95, statistic="negative_log_likelihood")
        self.rule: ThresholdInfo = getattr(leading, "threshold_rule", default)
        self.settings = _TRACING | leading.provenance.settings
        self.seed, self.folder = leading.provenance.seed, folder
        self._stopped = leading.provenance.command
        self.source = next(filter(None, (part.problem.source for part in report.sections)), None)
        # A problem that AMICI does not simulate has no PEtab files to run a command on.
        has_files = self.source is not None or "rtol" in self.settings
        self.changes = report.problem.changes
        self.in_shell = has_files and _have_flags(self.changes)

    def run(
        self,
        verb: str,
        *flags: str,
        into: str = "",
        threshold: str | None = None,
        bounds: Bounds | None = None,
        **settings: JsonValue,
    ) -> str:
        """A command on the problem. With `into` it writes beside the folder, and not in it.

        `threshold` is a kind in place of the report's, or "" for a command that takes none.
        `bounds` and `settings` replace those of the report.
        """
        words = ["pypesto-ident", verb, _path(self.source or "PROBLEM.yaml")]
        words += _change_flags(self.changes, bounds or {})
        chosen_on_loading = cast(Mapping[str, JsonValue], self.settings.get("solver_defaults", {}))
        defaults: Mapping[str, JsonValue] = {**_SOLVER, **chosen_on_loading, "seed": 0}
        if threshold != "":
            words += self._threshold_flags(threshold or self.rule.kind)
            defaults = {**defaults, **_TRACING}
        chosen = self.settings | {"seed": self.seed} | settings
        for name, default in defaults.items():
            if chosen.get(name, default) != default:
                words += [f"--{name.replace('_', '-')}", _typed(chosen[name])]
        return shlex.join([*words, *flags, "-o", _path(self.beside(into))])

    def resumed(self) -> str | None:
        """The command that was stopped, without what would stop it again or discard its work."""
        words, given = ["pypesto-ident"], iter(self._stopped)
        for word in given:
            if word in _NOT_REPEATED:
                next(given, None)
            elif word != "--fresh" and word.partition("=")[0] not in _NOT_REPEATED:
                words.append(word)
        return shlex.join([*words, "-o", _path(self.folder)]) if self._stopped else None

    def beside(self, suffix: str) -> Path:
        """The folder, or one next to it whose name has this suffix."""
        if not suffix:
            return self.folder
        named = self.folder.name not in ("", "..")
        return (
            self.folder.with_name(f"{self.folder.name}_{suffix}") if named else self.folder / suffix
        )

    @property
    def from_fit(self) -> Sequence[str]:
        """The flags with which a command starts from the report's fit."""
        return ["--from-result", _path(self.folder)]

    def render(self, *flags: str) -> str:
        """The command that draws the folder's report again."""
        folder = _path(self.folder)
        return shlex.join(["pypesto-ident", "report", folder, *flags, "-o", folder])

    def call(
        self, function: str, *arguments: str, threshold: str | None = None, **settings: JsonValue
    ) -> str:
        """A Python call, for a script that has the `problem` and this `report`.

        `threshold` and `settings` replace those of the report, as in `run`.
        """
        kind, level = threshold or self.rule.kind, self.rule.level
        if kind == "bootstrap_calibrated":
            own = self._bootstrap()
            method = str(own.pop("kind", "parametric")).title()
            given = ", ".join(f"{name}={value!r}" for name, value in own.items())
            rule = f"pid.Threshold.{kind}(pid.{method}Bootstrap({given}), {level})"
        else:
            rule = f"pid.Threshold.{kind}({level})"
        chosen, words = self.settings | settings, [*arguments, f"threshold={rule}"]
        if options := [f"{n}={chosen[n]!r}" for n, usual in _TRACING.items() if chosen[n] != usual]:
            words.append(f"options=pid.TraceOptions({', '.join(options)})")
        if self.seed:
            words.append(f"seed={self.seed}")
        return f"pid.{function}({', '.join(words)})"

    def _bootstrap(self) -> dict[str, JsonValue]:
        return {key: value for key, value in (self.rule.bootstrap or {}).items() if value}

    def _threshold_flags(self, kind: str) -> list[str]:
        words = ["--threshold", _THRESHOLDS[kind]]
        if self.rule.level != 0.95:
            words += ["--level", _typed(self.rule.level)]
        if kind == "bootstrap_calibrated":
            own = self._bootstrap()
            flags = {
                "kind": "bootstrap",
                "replicates": "replicates",
                "block_length": "block-length",
            }
            for key, flag in flags.items():
                words += [f"--{flag}", _typed(own[key])] if key in own else []
        return words
