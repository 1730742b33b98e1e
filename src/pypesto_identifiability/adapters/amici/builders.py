"""Making the AMICI objective of a PEtab problem that has passed our checks, in either version.

An objective keeps its builder as `amici_object_builder`. So one of ours shows that the problem was
rewritten where AMICI would misread it, whichever `pypesto.Problem` the objective is put into.
"""

import copy
from abc import abstractmethod
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import amici
import amici.sim.sundials as asd
import numpy as np
from amici.sim.sundials.petab.v1 import create_edatas
from pypesto.objective import AmiciObjective
from pypesto.petab.objective_creator import AmiciObjectiveCreator, AmiciPetabV2ObjectiveCreator

from ..internals.of_pypesto import experiment_manager
from ..petab.long_tables import set_measurements, with_distinct_rows
from ..petab.readers import reader_of
from ..petab.splitting import SplitProblem, can_split, split_problem
from .scheduled import scheduled_objective, with_core_model

# What an `ExpData` says of its simulation, and the objective does not set anew at each call.
_TIMES = ("t_start", "t_start_preeq", "t_presim")


class Builder(AmiciObjectiveCreator):
    # Whether its objectives can run on a model that is loaded already, without the build's folder.
    takes_loaded_model: bool

    @abstractmethod
    def objective(self, model: asd.Model | None = None) -> AmiciObjective:
        """A new objective, by default on the model in the builder's folder."""

    @abstractmethod
    def has_data_of(self, objective: AmiciObjective) -> bool:
        """Whether an objective's measurements, their times and their σ are those of the tables."""


class BuilderV1(Builder):
    takes_loaded_model = True

    def objective(self, model: asd.Model | None = None) -> AmiciObjective:
        short = copy.copy(self)
        short.petab_problem = with_distinct_rows(self.petab_problem)
        objective = short.create_objective(model=model, guess_steadystate=False)
        objective.amici_object_builder = self
        self._set_measurements(objective.edatas, objective.amici_model)
        return objective

    def has_data_of(self, objective: AmiciObjective) -> bool:
        model = objective.amici_model
        tabled = create_edatas(model, with_distinct_rows(self.petab_problem))
        self._set_measurements(tabled, model)
        # pyPESTO keeps its guess of a steady state as the initial values.
        settings = _TIMES if objective.guess_steadystate else (*_TIMES, "x0")
        ours, theirs = (
            Counter(_content(edata, settings) for edata in each)
            for each in (tabled, objective.edatas)
        )
        return ours == theirs

    def _set_measurements(self, edatas: list[asd.ExpData], model: asd.Model) -> None:
        set_measurements(edatas, self.petab_problem.measurement_df, model.get_observable_ids())


def _content(edata: asd.ExpData, settings: tuple[str, ...]) -> str:
    """Without the output times that have no measurement."""
    measured = np.array(edata.get_measurements())
    cells, count = np.flatnonzero(~np.isnan(measured)), edata.nytrue()
    times, sigma = np.array(edata.get_timepoints()), np.array(edata.get_noise_scales())
    rows = np.array([times[cells // count], cells % count, measured[cells], sigma[cells]])
    return repr([edata.id, rows.tolist(), [getattr(edata, name) for name in settings]])


class BuilderV2(Builder, AmiciPetabV2ObjectiveCreator):
    takes_loaded_model = False

    def objective(self, model: asd.Model | None = None) -> AmiciObjective:
        return self.create_objective(guess_steadystate=False)

    def has_data_of(self, objective: AmiciObjective) -> bool:
        """This objective ignores its `edatas`, and reads its own copy of the tables."""
        own = experiment_manager(objective).petab_problem
        return _measurements(own) == _measurements(self.petab_problem)


def _measurements(problem: Any) -> list[tuple[Any, ...]]:
    """Without the rows that only add an output time."""
    return [
        (
            row.observable_id,
            row.time,
            row.measurement,
            row.observable_parameters,
            row.noise_parameters,
        )
        for row in problem.measurements
        if not np.isnan(row.measurement)
    ]


class ScheduledBuilder(Builder, AmiciPetabV2ObjectiveCreator):
    """For a v2 problem whose periods are not compiled in."""

    takes_loaded_model = True

    def __deepcopy__(self, memo: object) -> "ScheduledBuilder":
        """Nothing changes its tables, which may be long."""
        return self

    @cached_property
    def split(self) -> SplitProblem:
        return split_problem(self.petab_problem)

    @cached_property
    def simulated(self) -> Any:
        return with_core_model(self.petab_problem, self.split)

    def objective(self, model: asd.Model | None = None) -> AmiciObjective:
        if model is None:
            model = amici.import_model_module(self.model_name, self.output_folder).get_model()
        return scheduled_objective(self.simulated, self.split, model, self)

    def has_data_of(self, objective: AmiciObjective) -> bool:
        tabled = self.objective(objective.amici_model).edatas
        ours, theirs = (
            [_content(edata, (*_TIMES, "x0")) for edata in each]
            for each in (tabled, objective.edatas)
        )
        return ours == theirs


_BUILDERS: dict[int, type[Builder]] = {1: BuilderV1, 2: BuilderV2}


def is_scheduled(petab_problem: Any) -> bool:
    """Whether our build of it leaves out its periods, and so differs from pyPESTO's own."""
    return reader_of(petab_problem).version == 2 and can_split(petab_problem)


def builder_for(petab_problem: Any, folder: Path | str, module: str) -> Builder:
    """For our build of a problem: the module of this name that is compiled in `folder`."""
    stock = _BUILDERS[reader_of(petab_problem).version]
    kind = ScheduledBuilder if is_scheduled(petab_problem) else stock
    return _builder(kind, petab_problem, folder, module)


def builder_of(objective: AmiciObjective) -> Builder:
    """For the build that an objective runs on, which pyPESTO's importer may have made."""
    theirs = objective.amici_object_builder
    if isinstance(theirs, Builder):
        return theirs
    kind = _BUILDERS[reader_of(theirs.petab_problem).version]
    return _builder(kind, theirs.petab_problem, theirs.output_folder, theirs.model_name)


def _builder(kind: type[Builder], petab_problem: Any, folder: Path | str, module: str) -> Builder:
    return kind(
        petab_problem=petab_problem,
        output_folder=str(folder),
        model_name=module,
        validate_petab=False,
    )


def is_built_by_us(objective: AmiciObjective) -> bool:
    return isinstance(objective.amici_object_builder, Builder)
