"""One interface to all in which the versions of PEtab differ.

`v1.py` and `v2.py` implement it, and `readers.py` picks one. No other code asks for the version.
A `problem` is petab's own `Problem` of the reader's version, and `tables` are our data frames.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .columns import Column, ForeignColumn
from .findings import Findings, Misreading

# By their kind, such as "parameter". The label of a row names its file and its number there.
Tables = dict[str, pd.DataFrame]
Row = dict[str, Any]


class ListedFiles(NamedTuple):
    """What a YAML file lists."""

    models: list[str]
    model_id: str | None
    # By their kind.
    tables: dict[str, list[str]]


class PetabReader(ABC):
    version: int
    # By the kind of table. The first column is the table's id.
    columns: Mapping[str, Mapping[str, Column]]
    # Columns of the other version, which petab would skip although they change the likelihood.
    foreign_columns: Mapping[str, Mapping[str, ForeignColumn]]
    # The kinds of table in which every further column counts, and what such a column holds.
    further_columns: Mapping[str, Column]
    required_tables: tuple[str, ...]
    # The columns that say which simulation a measurement belongs to, and the table of their ids.
    simulation_columns: Mapping[str, str]
    # Whether AMICI takes a row's own σ from a cell that is text.
    reads_sigma_from_text: bool

    @property
    def has_scales(self) -> bool:
        return "parameterScale" in self.columns["parameter"]

    # The YAML file

    @abstractmethod
    def listed_files(self, config: dict[str, Any]) -> ListedFiles:
        """Read the file's content. Raises `FaultError`."""

    @abstractmethod
    def yaml_content(self, files: ListedFiles) -> dict[str, Any]:
        """The inverse of `listed_files`."""

    # The tables

    @abstractmethod
    def placeholders(self, observable: Row, kind: str) -> list[str]:
        """The ids that a measurement's observableParameters or noiseParameters fill, in order."""

    @abstractmethod
    def check_conditions(
        self, tables: Tables, model_ids: set[str], parameter_ids: set[str], findings: Findings
    ) -> None:
        """Find the faults of the tables that describe the simulations."""

    @abstractmethod
    def check_meaning(self, tables: Tables, findings: Findings) -> None:
        """Find what petab's linter lets pass, and AMICI then answers with a wrong number."""

    @abstractmethod
    def start_times(self, tables: Tables) -> pd.Series:
        """When the simulation of each measurement starts."""

    @abstractmethod
    def condition_targets(self, tables: Tables) -> list[tuple[str, str]]:
        """Each place at which a condition sets a quantity, and that quantity's id."""

    @abstractmethod
    def takes_sigma_per_row(self, observables: list[Row]) -> bool:
        """Whether AMICI lets each measurement of these observables have a σ of its own."""

    @abstractmethod
    def simulation_groups(self, tables: Tables) -> dict[str, dict[str, pd.Series]]:
        """By a kind of id, such as "condition", and the id: which measurements depend on it."""

    @abstractmethod
    def estimate_cell(self, is_estimated: bool) -> int | str:
        """How the parameter table spells that."""

    # petab's problem

    @abstractmethod
    def problem(self, model: Any, frames: Tables) -> Any:
        """Make it from petab's `SbmlModel` and checked tables."""

    @abstractmethod
    def lint(self, problem: Any) -> tuple[bool, list[str]]:
        """Whether petab's linter refuses it, and the reasons that the linter does not log."""

    @abstractmethod
    def models(self, problem: Any) -> list[Any]: ...

    @abstractmethod
    def exact_cells(self, problem: Any, kind: str) -> dict[str, list[str]]:
        """The columns that petab's own data frame of a table gets wrong."""

    @abstractmethod
    def measurement_types(self, problem: Any) -> set[Any]:
        """The cells of pyPESTO's column measurementType."""

    @abstractmethod
    def with_measurements(self, problem: Any, kept: Any) -> Any:
        """With only the measurements in the mask `kept`. The given problem is not to be used on."""

    @abstractmethod
    def misreadings(self, problem: Any) -> Iterator[Misreading]:
        """What AMICI's importer would miss. Each may be mended before the next is asked for."""

    @abstractmethod
    def after_mending(self, problem: Any) -> None:
        """Make the last changes that AMICI needs, which the linter would refuse."""

    @abstractmethod
    def editable_copy(self, problem: Any) -> Any:
        """A deep copy, whose misreadings can be mended."""

    @abstractmethod
    def set_by_constants(self, problem: Any, constants: dict[str, str], by_period: bool) -> None:
        """Have each of some quantities take its value from a constant, whatever the conditions say.

        The constant is its initial value or, `by_period`, a change in each first period.
        """

    # The compiled model

    def check_build_size(self, problem: Any, findings: Findings) -> None:  # noqa: B027
        """Warn of a build that will take long, and refuse one that would hardly end."""

    def compiled_part(self, problem: Any) -> Any:
        """The problem that goes to AMICI's importer: without what is given at run time."""
        return problem

    @abstractmethod
    def compiled_content(self, problem: Any) -> list[Any]:
        """All that AMICI compiles in. A build is named by its hash."""

    @abstractmethod
    def rename_observables(self, problem: Any, rename: Callable[[Any], Any]) -> None:
        """Change their names, and not their ids."""

    @abstractmethod
    def write_sources(self, problem: Any, name: str, folder: Path) -> None:
        """Have AMICI write the C++ sources. This may change the problem."""
