"""What the PEtab tables behind an AMICI objective say, in v1 and v2 alike."""

import copy
import re
from collections.abc import Sequence
from typing import Any

import amici.sim.sundials as asd
import pandas as pd
from amici.sim.sundials.petab import v1 as amici_v1
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping
from pypesto.objective import AmiciObjective

from ...core.likelihood.box import LOG_BASES, Vector
from .formulas import Observable

# A name that is no function, and no exponent of a number.
_SYMBOL = re.compile(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()")


class BlackBoxError(Exception):
    """Why we cannot simulate an AMICI objective's measurements ourselves."""


class Tables:
    """PEtab v1, or no PEtab at all."""

    def __init__(self, objective: AmiciObjective) -> None:
        self.objective = objective
        self.model = objective.amici_model
        self.petab: Any = getattr(objective.amici_object_builder, "petab_problem", None)

    def edatas(self) -> list[asd.ExpData]:
        """Copies of the objective's data."""
        return [asd.ExpData(edata) for edata in self.objective.edatas]

    def fill(self, edatas: Sequence[asd.ExpData], full: Vector) -> None:
        """Put a parameter vector into `edatas`, as the objective does before it simulates."""
        self._fill(edatas, full, self.objective._parameter_mapping_full)

    def unmeasured(self, name: str, fulls: Sequence[Vector]) -> list[asd.ExpData]:
        """A condition without measurements, filled with each of some parameter vectors."""
        petab = copy.copy(self.petab)
        simulation, _, before = name.partition("+")
        rows = petab.measurement_df.iloc[:1].assign(simulationConditionId=simulation)
        if before or "preequilibrationConditionId" in rows:
            rows = rows.assign(preequilibrationConditionId=before)
        # With the real rows, since AMICI expects every estimated parameter to be used.
        petab.measurement_df = pd.concat([petab.measurement_df, rows], ignore_index=True)
        conditions = rows[
            [c for c in ("simulationConditionId", "preequilibrationConditionId") if c in rows]
        ]
        conditions = conditions.reset_index(drop=True)
        mapping = create_parameter_mapping(
            petab, conditions, True, self.model, fill_fixed_parameters=False
        )
        filled = [amici_v1.create_edatas(self.model, petab, conditions)[0] for _ in fulls]
        for edata, full in zip(filled, fulls, strict=True):
            self._fill([edata], full, mapping)
        return filled

    def condition_ids(self) -> list[str]:
        """The conditions that `unmeasured` takes."""
        return [] if self.petab is None else list(self.petab.condition_df.index)

    def observables(self) -> dict[str, Observable]:
        if self.petab is None:
            names = ("lin", "log", "log10")
            return {
                name: Observable(
                    "",
                    "",
                    LOG_BASES[names[self.model.get_observable_scaling(i)]],
                    False,
                    frozenset(),
                    frozenset(),
                )
                for i, name in enumerate(self.model.get_observable_ids())
            }
        rows = self.petab.observable_df.to_dict("index")
        return {
            name: self._observable(
                name,
                row["observableFormula"],
                row["noiseFormula"],
                row.get("observableTransformation"),
                row.get("noiseDistribution") == "laplace",
            )
            for name, row in rows.items()
        }

    def model_text(self) -> str:
        if (
            self.petab is None
            or self.petab.model is None
            or not hasattr(self.petab.model, "sbml_model")
        ):
            return " ".join([self.model.get_name(), *self.model.get_state_ids()])
        return str(self.petab.model.sbml_model.toSBML())

    def _fill(self, edatas: Sequence[asd.ExpData], full: Vector, mapping: Any) -> None:
        values = dict(zip(self.objective.x_ids, full, strict=True))
        amici_v1.fill_in_parameters(edatas, values, True, mapping, self.model, warn_unused=False)

    def _observable(
        self, name: str, formula: Any, noise: Any, scale: Any, laplace: bool
    ) -> Observable:
        texts = [str(each).strip().replace("**", "^") for each in (formula, noise)]
        own = [
            frozenset(
                symbol
                for symbol in _SYMBOL.findall(text)
                if symbol not in ("time", name)
                and not (self.petab.model is None or self.petab.model.has_entity_with_id(symbol))
            )
            for text in texts
        ]
        return Observable(texts[0], texts[1], LOG_BASES.get(scale, 0.0), laplace, *own)


class TablesV2(Tables):
    def __init__(self, objective: AmiciObjective) -> None:
        self.objective = objective
        self.model = objective.amici_model
        self.manager = objective._petab_simulator.exp_man
        self.petab = self.manager.petab_problem

    def edatas(self) -> list[asd.ExpData]:
        # The objective ignores its own `edatas`, and reads the tables at every call.
        return list(self.manager.create_edatas())

    def fill(self, edatas: Sequence[asd.ExpData], full: Vector) -> None:
        for edata in edatas:
            self.manager.apply_parameters(edata, dict(zip(self.objective.x_ids, full, strict=True)))

    def condition_ids(self) -> list[str]:
        return []

    def observables(self) -> dict[str, Observable]:
        found = {}
        for each in self.petab.observables:
            scale, _, family = str(each.noise_distribution.value).rpartition("-")
            found[each.id] = self._observable(
                each.id, each.formula, each.noise_formula, scale, family == "laplace"
            )
        return found


def tables_of(objective: AmiciObjective) -> Tables:
    own, calculator = type(objective).__name__, type(objective.calculator).__name__
    if own not in ("AmiciObjective", "AmiciPetabV2Objective"):
        raise BlackBoxError(f"its class {own} may compute its value in a way of its own")
    kind = {"AmiciCalculator": Tables, "AmiciCalculatorPetabV2": TablesV2}.get(calculator)
    if kind is None:
        raise BlackBoxError(f"its calculator {calculator} may compute in a way of its own")
    return kind(objective)
