"""What `reduce` and `compare` do otherwise than the commands that add to a report."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..core.errors import InputError
from ..core.paths import user_path
from .job import Analysis

if TYPE_CHECKING:
    from ..records.context import ProblemInfo


@dataclass(kw_only=True)
class Reducing(Analysis):
    """A job whose folder gets a PEtab problem too."""

    takes_report: ClassVar[bool] = True

    def run(self, function: Callable[..., Any], **arguments: Any) -> None:
        from ..export.problem_files import YAML, require_room

        require_room(out := user_path(self.out))
        if (out / YAML).resolve() == user_path(self.problem).resolve():
            raise InputError(
                f"The reduced problem would replace {self.problem}. Use another folder."
            )
        super().run(function, **arguments)

    def _earlier(self, out: Path, info: "ProblemInfo") -> list[Any]:
        return super()._earlier(out, info) + super()._earlier(out / "full", info)

    def _finish(self, result: Any, out: Path, fit: Any) -> None:
        show_and_write(result, out, self.formats)
        print(
            f"\nThe reduced problem is {out / 'problem.yaml'}\nThe report is {out / 'report.html'}"
        )


def show_and_write(result: Any, out: Path, formats: Sequence[str] | None) -> None:
    """Neither a full disk nor a closed pipe keeps the result from the other."""
    from ..export.text import print_result

    try:
        print_result(result.view)
        sys.stdout.flush()
    finally:
        result.save(out, formats=[str(each) for each in formats or ["png"]])


def names_for(sources: Sequence[Path]) -> list[str]:
    """Each report's folder, with as much of its path as tells it from the others."""
    paths = [Path(os.path.abspath(user_path(source))) for source in sources]
    paths = [path.parent if path.name in ("report.json", "report.h5") else path for path in paths]
    if len(set(paths)) < max(len(paths), 2):
        raise InputError("compare takes two or more different reports, the largest model first.")
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in paths]
