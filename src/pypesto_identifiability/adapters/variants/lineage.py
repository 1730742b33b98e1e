"""What a variant knows of the problem that it was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...records.changes import Change

# No later change of a parameter's value or bounds takes these back.
_LASTING = ("drop", "add", "known_limit")


@dataclass(frozen=True)
class Lineage:
    # The first problem's `ProblemInfo.family`, where no PEtab tables tell it.
    family: str | None = None
    changes: tuple[Change, ...] = ()
    # The prior terms of the parameters that were fixed, for when they are freed again.
    priors_of_fixed: Mapping[str, Sequence[dict[str, Any]]] = field(default_factory=dict)

    @property
    def unused(self) -> set[str]:
        return {change.name for change in self.changes if change.kind == "unused"}

    @property
    def freed(self) -> set[str]:
        return {change.name for change in self.changes if change.kind == "free"}

    @property
    def known_limits(self) -> set[str]:
        return {change.name for change in self.changes if change.kind == "known_limit"}

    def without(self, *names: str) -> "Lineage":
        """With no change to these parameters."""
        kept = [each for each in self.changes if each.kind in _LASTING or each.name not in names]
        return replace(self, changes=tuple(kept))

    def with_changes(self, changes: Sequence[Change]) -> "Lineage":
        """Of the changes to one parameter, only the last still holds.

        Bounds outlast a fixed value, which they may be needed to allow.
        """
        lineage = self
        for change in changes:
            if change.kind == "fix":
                valued = [(kind, change.name) for kind in ("fix", "unused")]
                kept = [each for each in lineage.changes if (each.kind, each.name) not in valued]
                lineage = replace(lineage, changes=tuple(kept))
            elif change.kind not in _LASTING:
                lineage = lineage.without(change.name)
            lineage = replace(lineage, changes=(*lineage.changes, change))
        return lineage
