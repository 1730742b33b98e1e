"""The combinations and the twins of a profile of parameters, by id."""

from collections.abc import Mapping

from ..core.combinations.candidates import open_parameters, trace_combinations
from ..core.combinations.finder import Scalings
from ..core.combinations.invariants import invariants, multipliers
from ..core.evidence import Evidence
from ..core.inference import Inference
from ..core.profile.flatness import may_be_flat
from ..core.profile.intervals import Quantity
from ..core.rank import Combination
from ..core.twins import OtherFit
from ..core.vocabulary import Verdict
from ..records.profiles import CombinationProfile
from ..records.twins import Twin
from .context import Context
from .profile_record import profile_record
from .rank import form_of, named_combinations
from .run import Run
from .shares import with_shares

# By its quantity, each combination and whether it is exact.
Traced = dict[Quantity, tuple[Combination, bool]]


def find_combinations(run: Run, inference: Inference, scalings: Scalings) -> Traced:
    """Trace the invariants, what the rank names, and the products that the pool suggests."""
    search, powers = inference.search, scalings.powers
    factors = multipliers(inference.original, inference.fit.x) if len(powers) else []
    exact = [each for group in invariants(powers, factors) for each in group.combinations]
    is_member, is_local = (
        abs(each).sum(axis=0) > 0 for each in (powers, powers[scalings.is_local])
    )

    def known_exact() -> list[Combination]:
        """The rank is asked only once a parameter that may be flat is open."""
        is_flat = may_be_flat(inference.fit, inference.statistic.likelihood)
        if is_flat[open_parameters(search)].any() and is_flat.sum() > 1:
            for each in named_combinations(run, inference.fit.x):
                is_scaled = each.is_product and is_member[list(each.coefficients)].all()
                exact.extend([] if is_scaled or each in exact else [each])
        return exact

    def is_exact(combination: Combination) -> bool:
        members, weights = map(list, zip(*combination.coefficients.items(), strict=True))
        is_invariant = is_member[members].all() and not (powers[:, members] @ weights).any()
        is_named = combination in exact or (combination.is_product and is_invariant)
        return bool(is_named and not is_local[members].any())

    return {q: (c, is_exact(c)) for q, c in trace_combinations(search, known_exact).items()}


def combination_records(
    context: Context, inference: Inference, traced: Traced, found: Mapping[Quantity, Evidence]
) -> dict[str, CombinationProfile]:
    """The profiles of those that are still closed, now that the search has ended."""
    forms = {
        q: form_of(combination, context.estimation.ids) for q, (combination, _) in traced.items()
    }
    evidence = {str(form): found[quantity] for quantity, form in forms.items()}
    profiles = {name: profile_record(context, inference, each) for name, each in evidence.items()}
    closed = {name: each for name, each in profiles.items() if each.verdict is Verdict.IDENTIFIABLE}
    records = {}
    for name, profile in with_shares(context, inference, evidence, closed).items():
        form, is_exact = forms[evidence[name].quantity], traced[evidence[name].quantity][1]
        numbers = {n: int(c) if c.is_integer() else c for n, c in form.coefficients.items()}
        fields = {"exponents" if form.is_product else "weights": numbers, "exact": is_exact}
        records[name] = CombinationProfile.model_validate(dict(profile) | fields)
    return records


def twin_record(context: Context, inference: Inference, twin: OtherFit) -> Twin:
    index, value = twin.separator
    return Twin(
        parameters=context.estimation.by_id(twin.x),
        statistic=inference.reported(twin.objective - inference.fit.objective),
        swapped=[context.ids_at(cycle) for cycle in twin.swapped],
        reflected=context.ids_at(twin.reflected),
        changed=context.ids_at(twin.changed),
        bound_on=context.estimation.ids[index],
        bound=value,
    )
