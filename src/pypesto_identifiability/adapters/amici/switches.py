"""When a model's inputs, events and periods last change, so that a steady state comes after it.

AMICI declares a steady state at the first plateau after the last finite output time.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import amici.sim.sundials as asd
import libsbml
import numpy as np

from ...core.likelihood.box import Vector
from ..petab.hidden_features import HiddenFeatures
from ..petab.sbml_math import TIME, event_targets, maths_of, names_behind, names_in, nodes_of
from ..petab.sbml_terms import flat_document


@dataclass(frozen=True)
class Switches:
    sbml: str = ""

    def wait(self, start: float, values: Mapping[str, float], more: Any = ()) -> float:
        """A time well after the last switch, or `start` if none follows it.

        `values` are linear, by id. The model's own serve for the rest. `more` are known switches.
        """
        times = np.append(self.times(values), more)
        last = times[np.isfinite(times)].max(initial=start)
        return float(start + 2 * (last - start))

    def times(self, values: Mapping[str, float]) -> Vector:
        """Of the switches, in the same order for all `values`. Some may not be finite."""
        defaults, function = _switch_times(self.sbml)
        with np.errstate(all="ignore"):
            known = [np.float64(values.get(name, value)) for name, value in defaults.items()]
            return np.array(function(*known), float)

    def within_windows(self, start: float, end: float, values: Mapping[str, float]) -> Vector:
        """A time between each two switches. The solver looks at a trigger at every output time."""
        times = np.unique(self.times(values))
        times = times[np.isfinite(times)]
        middles = (times[1:] + times[:-1]) / 2
        return middles[(start < middles) & (middles < end)]

    @cached_property
    def has_windows(self) -> bool:
        return HiddenFeatures.of(self.sbml).has_windows

    @property
    def exist(self) -> bool:
        return len(self.times({})) > 0

    def reads_any(self, ids: Iterable[str]) -> bool:
        return not _switch_times(self.sbml)[0].keys().isdisjoint(ids)


def constants_of(model: asd.Model, edata: asd.ExpData, linear: Vector) -> dict[str, float]:
    """By id: the constants of an experiment, and the `linear` values of its parameters."""
    constants = edata.fixed_parameters or model.get_fixed_parameters()
    ids = [*model.get_fixed_parameter_ids(), *model.get_free_parameter_ids()]
    return dict(zip(ids, [*constants, *linear], strict=True))


def is_early(times: Vector, start: float, wait: float) -> bool:
    """Whether a steady state is asked for, and no output time follows the last switch."""
    last = times[np.isfinite(times)].max(initial=start)
    return bool(np.isinf(times).any()) and wait > start and last <= (start + wait) / 2


def with_output_at(edata: asd.ExpData, time: float) -> None:
    """Add an output time that has no measurements."""
    times = np.array(edata.get_timepoints())
    place = int(np.searchsorted(times, time))
    measured, sigma = (
        np.insert(np.reshape(each, (len(times), -1)), place, np.nan, axis=0).ravel()
        for each in (edata.get_measurements(), edata.get_noise_scales())
    )
    edata.set_timepoints(np.insert(times, place, time))
    edata.set_measurements(measured)
    edata.set_noise_scales(sigma)


@cache
def _switch_times(sbml: str) -> tuple[dict[str, float], Callable[..., list[float]]]:
    """The times at which a comparison or a sum that is linear in time changes sign.

    The sums find the middle of a smooth step or pulse, such as tanh(time − 100).
    """
    if "symbols/time" not in sbml:
        return {}, list
    import sympy
    from sbmlmath import TimeSymbol, sbml_math_to_sympy

    model, time = flat_document(sbml).getModel(), sympy.Dummy()
    changing = event_targets(model) | {rule.getVariable() for rule in model.getListOfRules()}

    @cache
    def meaning(symbol: Any) -> Any:
        if isinstance(symbol, TimeSymbol):
            return time
        if rule := model.getAssignmentRuleByVariable(symbol.name):
            return written_out(rule.getMath())
        assignment = model.getInitialAssignment(symbol.name)
        if assignment and model.getParameter(symbol.name) and symbol.name not in changing:
            return written_out(assignment.getMath()).subs(time, 0)
        return sympy.Symbol(symbol.name)

    def written_out(math: libsbml.ASTNode) -> Any:
        formula = sbml_math_to_sympy(math, ignore_units=True)
        return formula.xreplace({symbol: meaning(symbol) for symbol in formula.free_symbols})

    roots = set()
    for node in (node for math in maths_of(model) for node in nodes_of(math)):
        is_sum = node.getType() in (libsbml.AST_PLUS, libsbml.AST_MINUS)
        if not (is_sum or node.isRelational()) or TIME not in names_behind(model, names_in(node)):
            continue
        if is_sum:
            gaps = [written_out(node)]
        else:
            sides = [written_out(node.getChild(i)) for i in range(node.getNumChildren())]
            gaps = [a - b for a, b in pairwise(sides) if a.is_Boolean == b.is_Boolean is False]
        for gap in gaps:
            slope = gap.diff(time)
            if slope != 0 and not slope.has(time):
                roots.add(-gap.subs(time, 0) / slope)
    symbols = sorted(set().union(*(root.free_symbols for root in roots)), key=str)
    # A species counts only once a simulation has given its value.
    defaults = {
        each.name: found.getValue() if (found := model.getParameter(each.name)) else np.nan
        for each in symbols
    }
    return defaults, sympy.lambdify(symbols, sorted(roots, key=str), "numpy", dummify=True)
