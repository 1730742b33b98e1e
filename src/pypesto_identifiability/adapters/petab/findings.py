"""What the checks find: faults that stop a run, and remarks on what was tidied."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from ...core.errors import InputError

FAULTS_SHOWN = 40


@dataclass
class Findings:
    problem: object
    faults: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    kind: str = "PEtab problem"

    def fault(self, place: str, cause: str) -> None:
        self.faults.append(f"{place}: {cause}")
        if len(self.faults) > FAULTS_SHOWN:
            self.stop_at_faults()

    def remark(self, place: str, text: str) -> None:
        if (remark := f"{place}: {text}") not in self.remarks:
            self.remarks.append(remark)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Record a `FaultError` of the block, and go on after the block."""
        try:
            yield
        except FaultError as fault:
            self.fault(place, str(fault))

    def stop_at_faults(self) -> None:
        if not self.faults:
            return
        lines = [f"- {fault}" for fault in self.faults[:FAULTS_SHOWN]]
        if len(self.faults) > FAULTS_SHOWN:
            lines.append(f"The check stopped after {FAULTS_SHOWN} faults.")
        raise InputError("\n".join([f"The {self.kind} {self.problem} cannot be used:", *lines]))


class FaultError(Exception):
    """A cause, raised where its file and row are not known."""


class Misreading(NamedTuple):
    """What PEtab means and AMICI's importer would miss, and how to rewrite the problem for it."""

    meaning: str
    mend: Callable[[], None]
