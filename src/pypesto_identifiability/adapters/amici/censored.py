"""An AMICI objective with censored rows, whose value pyPESTO's own functions must get right too."""

from typing import Any

import numpy as np
from pypesto.C import FVAL, GRAD, HESS
from pypesto.objective import AmiciObjective
from pypesto.objective.amici.amici import AmiciPetabV2Objective

from ...core.errors import InputError
from ...core.likelihood.box import Box, Vector
from ...core.likelihood.terms import TermLikelihood
from ...core.options import TraceOptions
from ..internals.of_pypesto import fixed_ids
from ..pypesto.objective import TermObjective, VectorLayout, pypesto_answer
from .measurements import read_amici
from .settings import solver_state
from .tables import BlackBoxError, tables_of


class CensoredV1(TermObjective, AmiciObjective):
    """AMICI still gives the simulations. The value and its derivatives come from our terms."""

    # The terms, and the fixed values and solver settings that they were made for.
    _made: tuple[str, TermLikelihood] | None = None

    def call_unprocessed(
        self,
        x: Vector,
        sensi_orders: tuple[int, ...],
        mode: str,
        return_dict: bool = False,
        **more: Any,
    ) -> dict[str, Any]:
        # Other data or times are asked for only to simulate them.
        is_other = more.get("edatas") is not None or self.custom_timepoints is not None
        found: dict[str, Any] = {}
        if return_dict or is_other or more:
            found = super().call_unprocessed(x, sensi_orders, mode, return_dict, **more)
        if is_other:
            return found
        x = np.asarray(x, float)
        free = np.flatnonzero(~np.isin(self.x_ids, fixed_ids(self)))
        point = self._terms(VectorLayout(x, free.tolist())).evaluate(x[free], any(sensi_orders))
        rest = {key: part for key, part in found.items() if key not in (FVAL, GRAD, HESS)}
        return rest | pypesto_answer(point, free, len(x))

    def _terms(self, layout: VectorLayout) -> TermLikelihood:
        fixed = np.delete(layout.template, layout.free).tolist()
        key = repr((layout.free, fixed, solver_state(self.amici_solver)))
        if self._made is None or self._made[0] != key:
            unbounded = np.full(len(layout.free), np.inf)
            box = Box(-unbounded, unbounded, np.zeros(len(unbounded)))
            seconds = TraceOptions().simulation_seconds
            try:
                simulator, data = read_amici(tables_of(self), layout, box, [], seconds, False)
            except BlackBoxError as error:
                raise InputError(f"This objective cannot take censored rows: {error}.") from error
            self._made = key, TermLikelihood(simulator, data, box)
        return self._made[1]


class CensoredV2(CensoredV1, AmiciPetabV2Objective):
    """The same for PEtab v2."""


def with_censoring(objective: AmiciObjective) -> AmiciObjective:
    """An objective that takes over from this one, and reads the censored rows of its tables."""
    classes = {AmiciObjective: CensoredV1, AmiciPetabV2Objective: CensoredV2}
    censored = object.__new__(classes[type(objective)])
    censored.__dict__.update(vars(objective))
    return censored
