"""AMICI's models and solvers as plain data, and back, with every setting intact."""

from typing import Any, NamedTuple

import amici.sim.sundials as asd
import numpy as np

from ...core.likelihood.box import LOG_BASES, Vector, to_linear
from .shipping import PackedModel, pack, unpack

AMICI_LOG_BASES = {
    asd.ParameterScaling.none: LOG_BASES["lin"],
    asd.ParameterScaling.ln: LOG_BASES["log"],
    asd.ParameterScaling.log10: LOG_BASES["log10"],
}
_SOLVER_SETTINGS = [
    name.removeprefix("set_") for name in dir(asd.Solver) if name.startswith("set_")
]
# Until they are set, the other tolerances follow these.
_LEADING_TOLERANCES = (
    "absolute_tolerance",
    "relative_tolerance",
    "steady_state_tolerance_factor",
    "steady_state_sensi_tolerance_factor",
)


class ModelState(NamedTuple):
    build: PackedModel
    settings: dict[Any, Any]
    unscaled_parameters: tuple[float, ...]


class SolverState(NamedTuple):
    class_name: str
    settings: dict[str, Any]


def linear_parameters(model: asd.Model, edata: asd.ExpData) -> tuple[Vector, Vector]:
    """Those that an experiment is simulated with, and the bases of their scales."""
    scaled = np.array(edata.free_parameters or model.get_free_parameters())
    log_base = np.array([AMICI_LOG_BASES[s] for s in edata.pscale or model.get_parameter_scale()])
    return to_linear(scaled, log_base), log_base


def model_state(model: asd.Model) -> ModelState:
    return ModelState(
        pack(model.module), asd.get_model_settings(model), tuple(model.get_unscaled_parameters())
    )


def restore_model(state: ModelState) -> asd.Model:
    model = unpack(state.build).get_model()
    settings = dict(state.settings)

    # AMICI holds scaled and unscaled values, and derived one from the other. Only the same
    # direction gives the same last digit.
    scales = asd.parameter_scaling_from_int_vector(settings.pop("parameter_scale"))
    scaled = settings.pop("free_parameters")
    model.set_parameter_scale(asd.ParameterScaling.none)
    model.set_free_parameters(state.unscaled_parameters)
    model.set_parameter_scale(scales)
    if not np.array_equal(model.get_free_parameters(), scaled):
        model.set_free_parameters(scaled)

    # The flag reads true if any state is listed, but setting it lists them all.
    flag = settings.pop("reinitialize_fixed_parameter_initial_states")
    states = settings.pop("reinitialization_state_idxs")
    asd.set_model_settings(model, settings)
    model.set_reinitialize_fixed_parameter_initial_states(flag and not states)
    model.set_reinitialization_state_idxs(states)
    return model


def solver_state(solver: asd.Solver) -> SolverState:
    """The settings, less those that follow another: they must go on following it."""
    settings = _read(solver)
    probe = solver.clone()
    for name in _LEADING_TOLERANCES:
        getattr(probe, f"set_{name}")(2 * settings[name] + 1)
    probed = _read(probe)
    own = {
        name: value
        for name, value in settings.items()
        if name in _LEADING_TOLERANCES or probed[name] == value
    }
    return SolverState(solver.get_class_name(), own)


def restore_solver(state: SolverState) -> asd.Solver:
    solver = {"CVodeSolver": asd.CVodeSolver, "IDASolver": asd.IDASolver}[state.class_name]()
    apply_solver_state(state, solver)
    return solver


def apply_solver_state(state: SolverState, solver: asd.Solver) -> None:
    defaults = _read(solver)
    for name, value in state.settings.items():
        # Some solvers refuse some settings, even at their default.
        if value != defaults[name] or "tolerance" in name:
            getattr(solver, f"set_{name}")(value)


def _read(solver: asd.Solver) -> dict[str, Any]:
    settings = {name: getattr(solver, f"get_{name}")() for name in _SOLVER_SETTINGS}
    return settings | {"constraints": tuple(settings["constraints"])}
