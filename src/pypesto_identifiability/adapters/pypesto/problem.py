"""A pyPESTO problem, read into what the methods work on. The problem itself is left alone."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pypesto
from pypesto.objective import (
    AggregatedObjective,
    AmiciObjective,
    NegLogParameterPriors,
    NegLogPriors,
)

from ...core.errors import InputError
from ...core.likelihood.box import LOG_BASES, Box, Vector
from ...core.likelihood.likelihood import Likelihood
from ...core.likelihood.terms import TermLikelihood
from ...core.thresholds.statistic import Statistic
from ...records.context import Names, ParameterInfo, ProblemInfo
from ..facts import facts_of
from ..internals.of_pypesto import summands
from ..model import FunctionSimulator, ModelObjective
from ..petab.names import names_of
from ..rows import RowLabels
from ..variants.lineage import Lineage
from .identity import LiveObjective, probes
from .objective import ObjectiveLikelihood, VectorLayout

if TYPE_CHECKING:
    from ..amici.simulator import AmiciSimulator
    from ..amici.tables import ObjectiveTables
    from ..petab.check import Written


@dataclass(frozen=True)
class EstimationProblem:
    name: str
    # The estimated parameters, and the linear values of the fixed ones.
    ids: list[str]
    scales: list[str]
    fixed: dict[str, float]
    layout: VectorLayout
    likelihood: Likelihood
    has_priors: bool
    # Where the objective gives its single measurements.
    labels: RowLabels | None = None
    amici: "AmiciSimulator | None" = None
    tables: "ObjectiveTables | None" = None
    # Why an AMICI objective does not give them.
    black_box: str | None = None
    remarks: Sequence[str] = ()
    source: str | None = None
    lineage: Lineage = Lineage()  # noqa: RUF009
    written: "Written | None" = None

    @property
    def box(self) -> Box:
        return self.likelihood.box

    @property
    def terms(self) -> TermLikelihood | None:
        return self.likelihood if isinstance(self.likelihood, TermLikelihood) else None

    @property
    def has_times(self) -> bool:
        """Whether the `labels` hold times, and not the numbers of the rows."""
        simulator = self.terms and self.terms.simulator
        return not isinstance(simulator, FunctionSimulator) or simulator.model.times is not None

    @property
    def statistic(self) -> Statistic:
        return Statistic(
            self.likelihood, is_plain=self.terms is not None and self.terms.weights is not None
        )

    def by_id(self, x: Vector) -> dict[str, float]:
        """The estimated parameters in linear units."""
        return dict(zip(self.ids, self.box.linear(x[: len(self.ids)]).tolist(), strict=True))

    def describe(self) -> ProblemInfo:
        lower, upper = (self.box.linear(bound) for bound in (self.box.lower, self.box.upper))
        own, code = self._hash(), self._code
        info = ProblemInfo(
            name=self.name,
            hash=own,
            probes=[] if code is None else probes(code),
            parameters={
                name: ParameterInfo(
                    scale=self.scales[i],  # type: ignore[arg-type]
                    lower_bound=tidy(lower[i]) if np.isfinite(lower[i]) else None,
                    upper_bound=tidy(upper[i]) if np.isfinite(upper[i]) else None,
                    index=self.layout.free[i],
                )
                for i, name in enumerate(self.ids)
            },
            fixed={
                index: None if value == -np.inf else value
                for index, value in enumerate(self.layout.template.tolist())
                if index not in self.layout.free
            },
            measurements=len(self.terms.data) if self.terms else None,
            has_priors=self.has_priors,
            remarks=list(self.remarks),
            is_sum_of_squares=self.statistic.is_plain,
            names=names_of(petab) if (petab := self.tables and self.tables.petab) else Names(),
            source=self.source,
            fixed_values={name: tidy(value) for name, value in self.fixed.items()},
            changes=list(self.lineage.changes),
            family=self._family() or own,
            has_schedules=bool(self.amici and self.amici.has_schedules),
            discrete_measurements=int(self.terms.data.discrete.sum()) if self.terms else 0,
        )
        info._objective = LiveObjective(self.ids, self.statistic)
        return info

    @property
    def is_known_by_text(self) -> bool:
        """Whether the hash has the model's equations, and not only some of its values."""
        petab = self.amici and self.tables and self.tables.petab
        return hasattr(getattr(petab, "model", None), "sbml_model")

    @property
    def _code(self) -> Likelihood | None:
        """The part of the objective that is no AMICI model, and can only be known by its values."""
        return self.likelihood if self.amici is None else self.terms and self.terms.prior

    def _family(self) -> str | None:
        if self.tables is None or self.tables.petab is None:
            return self.lineage.family
        from ..petab.family import family_of

        return family_of(self.tables.given)

    def _hash(self) -> str:
        box, terms = self.box, self.terms
        numbers: list[Any] = [
            box.lower,
            box.upper,
            self.layout.template,
            terms.data.values if terms else [],
            *(terms.data.censoring[:2] if terms and terms.data.censoring else []),
        ]
        text = [*self.ids, *self.scales, *(f"{value:.13g}" for part in numbers for value in part)]
        if (code := self._code) is not None:
            centre = box.clip(np.zeros(len(box)))
            # Stored reports depend on these very draws.
            rng = np.random.default_rng(0)
            thirds = rng.permuted(np.tile(np.arange(3), (len(box), 1)), axis=1).T
            points = box.finite(centre).at_fractions((thirds + rng.random(thirds.shape)) / 3)
            text += [f"{code.evaluate(x).value:.9g}" for x in points]
        text += [f"known limit {self.ids[index]}" for index in box.known_limits]
        text += self.amici.identity() if self.amici else []
        return hashlib.sha256("\n".join(text).encode()).hexdigest()


def tidy(linear: float) -> float:
    """A bound as it was typed, without the rounding of its way through a log scale."""
    return float(f"{linear:.14g}")


def read_problem(
    problem: pypesto.Problem,
    near: Sequence[Vector] = (),
    simulation_seconds: float = 20.0,
    check: bool = True,
) -> EstimationProblem:
    """`near` are points at which the model can probably be simulated.

    With `check`, derivatives that the user wrote are set against differences.
    """
    box, layout, scales = read_space(problem)
    parts = list(parts_of(problem.objective))
    priors = [part for part in parts if isinstance(part, NegLogParameterPriors | NegLogPriors)]
    models = [part for part in parts if not any(part is prior for prior in priors)]
    linear = Box(layout.template, layout.template, np.array([LOG_BASES[s] for s in scales])).linear
    fixed = dict(zip(problem.x_names, linear(layout.template).tolist(), strict=True))
    ids = [str(problem.x_names[index]) for index in layout.free]

    points = [*near, *guesses(problem, box)]
    for model in (each for each in models if isinstance(each, AmiciObjective)):
        from ..amici.tables import refuse_misread_import

        bounds = dict(
            zip(ids, np.transpose([box.linear(box.lower), box.linear(box.upper)]), strict=True)
        )
        refuse_misread_import(model, layout.full([*points, middle(box)][0]), bounds)

    likelihood: Likelihood | None = None
    has_gradient = True
    labels = simulator = tables = black_box = None
    if len(models) == 1 and isinstance(models[0], ModelObjective):
        model = models[0].model
        if not (priors and model.is_plain):
            likelihood = model.likelihood(layout, box)
            if check:
                FunctionSimulator(model, layout, box).check_jacobian(ids, points)
            labels = model.labels
    elif len(models) == 1 and isinstance(models[0], AmiciObjective):
        from ..amici.measurements import read_amici
        from ..amici.tables import BlackBoxError, tables_of

        try:
            tables = tables_of(models[0])
            simulator, data = read_amici(tables, layout, box, points, simulation_seconds)
            likelihood, labels = TermLikelihood(simulator, data, box), simulator.labels
        except BlackBoxError as error:
            black_box, has_gradient = str(error), error.has_gradient
    elif any(isinstance(model, AmiciObjective) for model in models):
        black_box = "it is summed with a term that is not one of pyPESTO's priors"
    if not isinstance(likelihood, TermLikelihood):
        likelihood = as_black_box(parts, layout, box)
        likelihood.has_gradient &= has_gradient
        if check and (own := [part for part in models if not isinstance(part, AmiciObjective)]):
            ObjectiveLikelihood(own, layout, box).check_gradient(ids, points)
    elif priors:
        likelihood.prior = ObjectiveLikelihood(priors, layout, box)
    facts = facts_of(problem)
    return EstimationProblem(
        name=str(facts.name),
        ids=ids,
        scales=[scales[index] for index in layout.free],
        fixed={name: value for name, value in fixed.items() if name not in ids},
        layout=layout,
        likelihood=likelihood,
        has_priors=bool(priors),
        labels=labels,
        amici=simulator,
        tables=tables,
        black_box=black_box,
        remarks=facts.remarks,
        source=facts.source,
        lineage=facts.lineage,
        written=facts.written,
    )


def read_space(problem: pypesto.Problem) -> tuple[Box, VectorLayout, list[str]]:
    """The box of the estimated parameters, their places, and the scales of all parameters."""
    if not isinstance(problem, pypesto.Problem):
        raise InputError(
            "problem must be a pypesto.Problem, such as load_petab or model_problem return, "
            f"not {type(problem).__name__}."
        )
    if isinstance(problem, pypesto.problem.HierarchicalProblem):
        raise InputError(
            "A hierarchical problem hides its inner parameters, so they cannot be profiled. "
            "variant(problem) gives its plain form."
        )
    free = list(problem.x_free_indices)
    if not free:
        raise InputError("There is nothing to estimate: every parameter is fixed.")
    scales = [str(scale) for scale in problem.x_scales]
    if unknown := set(scales) - LOG_BASES.keys():
        raise InputError(f"The scales must be lin, log or log10, not {', '.join(sorted(unknown))}.")
    template = np.zeros(problem.dim_full)
    template[problem.x_fixed_indices] = problem.x_fixed_vals
    for name, scale, value in zip(problem.x_names, scales, template, strict=True):
        if not np.isfinite(value) and (scale == "lin" or value != -np.inf):
            raise InputError(f"{name} is fixed at {value} on the scale {scale}. Give it a number.")
    known = facts_of(problem).lineage.known_limits
    box = Box(
        np.array(problem.lb_full, float)[free],
        np.array(problem.ub_full, float)[free],
        np.array([LOG_BASES[scales[index]] for index in free]),
        tuple(i for i, index in enumerate(free) if problem.x_names[index] in known),
    )
    return box, VectorLayout(template, free), scales


def free_ids(problem: pypesto.Problem) -> list[str]:
    return [problem.x_names[index] for index in problem.x_free_indices]


def guesses(problem: pypesto.Problem, box: Box) -> list[Vector]:
    """The problem's own guesses, within the box."""
    rows = np.array(problem.x_guesses, float)
    return [box.clip(row) for row in rows if np.isfinite(row).all()]


def middle(box: Box) -> Vector:
    """Of a box whose bounds may be open."""
    box = box.finite(box.clip(np.zeros(len(box))))
    return (box.lower + box.upper) / 2


def parts_of(objective: pypesto.ObjectiveBase) -> Iterator[pypesto.ObjectiveBase]:
    # A subclass may do more than add its parts up.
    if type(objective) is AggregatedObjective:
        for part in summands(objective):
            yield from parts_of(part)
    else:
        yield objective


def as_black_box(parts: list[pypesto.ObjectiveBase], layout: VectorLayout, box: Box) -> Likelihood:
    if not any(isinstance(part, AmiciObjective) for part in parts):
        return ObjectiveLikelihood(parts, layout, box)
    from ..amici.portable import portable_objective

    likelihood = ObjectiveLikelihood([portable_objective(part) for part in parts], layout, box)
    for part in likelihood.objectives:
        if isinstance(part, AmiciObjective):
            # Guessed steady states make a value depend on the calls before it.
            part.guess_steadystate = False
            likelihood.has_hessian &= part.amici_model.has_quadratic_llh()
    return likelihood
