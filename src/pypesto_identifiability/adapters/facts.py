"""What we know of a problem beyond what pyPESTO does, and the `Problem` that holds it."""

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import pypesto

from .variants.lineage import Lineage

if TYPE_CHECKING:
    from .petab.check import Written


@dataclass(frozen=True)
class Facts:
    name: str = "problem"
    # The path of its YAML file, as it was given.
    source: str | None = None
    # What was tidied, skipped or rewritten in the input.
    remarks: tuple[str, ...] = ()
    # Its PEtab files, from which variants with other rows are made.
    written: "Written | None" = None
    # The changes that made it from the problem in those files.
    lineage: Lineage = field(default_factory=Lineage)


class ProblemWithFacts(pypesto.Problem):
    """The `pypesto.Problem` that `load_petab` and `variant` return.

    Each field of `Facts` is an attribute of its own, such as `name`, `source` and `remarks`.
    """

    def __init__(self, *arguments: Any, facts: Facts, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        for name, value in vars(facts).items():
            setattr(self, name, value)


def facts_of(problem: pypesto.Problem) -> Facts:
    """The facts of any problem. A user's own has the defaults, unless it was given a name."""
    names = (each.name for each in fields(Facts))
    return Facts(**{name: getattr(problem, name) for name in names if hasattr(problem, name)})
