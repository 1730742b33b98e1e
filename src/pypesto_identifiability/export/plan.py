"""A plan in words and as a data frame."""

import pandas as pd

from ..records.plan import Expected, PlanRecord, Target, mean_ratio
from ..records.words import chance, counted, digits_between, listed, number

# The candidates in a printed table, and the targets named beside each. plan.tsv has them all.
MOST_CANDIDATES, MOST_NAMED = 12, 3
KEY = (
    "A ratio is an interval's expected width divided by its current width, on the parameter's "
    "scale. It is averaged over the outcomes that the current data allow. An open side counts up "
    "to its bound."
)


def _effect(name: str, expected: Expected, target: Target) -> str:
    chances = {"lower": expected.lower_closes, "upper": expected.upper_closes}
    closing = [
        f"{side} side closes with probability {chance(chances[side])}" for side in target.open_sides
    ]
    return f"{name} ({', '.join([f'{expected.width_ratio:.2f}', *closing])})"


def _effects(plan: PlanRecord, expected: dict[str, Expected]) -> str:
    helped = [name for name, each in expected.items() if each.helps]
    helped.sort(key=lambda name: expected[name].width_ratio)
    texts = [_effect(name, expected[name], plan.targets[name]) for name in helped]
    return listed(texts, MOST_NAMED + 1) or "no interval noticeably"


def lead(plan: PlanRecord) -> list[str]:
    """What to measure, or that nothing on offer is worth it."""
    count, together = counted(len(plan.ranking), "candidate"), plan.expected_together
    if plan.helpful:
        best = plan.helpful[0]
        texts = [
            f"Of {count}, the best is {best}. It narrows {_effects(plan, plan.expected[best])}."
        ]
    else:
        texts = [f"Of {count}, none helps on its own."]
    if len(plan.best_set) > 1:
        names = "; ".join(plan.best_set)
        if any(each.helps for each in together.values()):
            texts.append(f"The best {len(plan.best_set)} together are: {names}.")
            texts.append(f"They narrow {_effects(plan, together)}.")
        elif not plan.helpful:
            texts.append(f"Nor do the best {len(plan.best_set)} together.")
    return texts


def ranking_rows(plan: PlanRecord) -> list[list[str]]:
    """Rank, name, mean ratio and effects of the leading candidates."""
    return [
        [
            str(plan.ranking.index(name) + 1),
            name,
            f"{mean_ratio(plan.expected[name]):.3f}",
            _effects(plan, plan.expected[name]),
        ]
        for name in plan.leading(MOST_CANDIDATES)
    ]


def target_rows(plan: PlanRecord) -> list[list[str]]:
    """Each target's interval today, its best candidate, and what that is expected to do."""
    rows = []
    for name, target in plan.targets.items():
        digits = digits_between(target.lower, target.upper) - 1
        today = " to ".join(
            number(end, digits) + (" (open)" if side in target.open_sides else "")
            for side, end in (("lower", target.lower), ("upper", target.upper))
        )
        cells = ["none helps", "", ""]
        if best := plan.best_for(name):
            expected = plan.expected[best][name]
            low, high = expected.ratio_range
            ratio = f"{expected.width_ratio:.2f} ({low:.2f} to {high:.2f})"
            cells = [best, ratio, chance(expected.closes) if target.open_sides else ""]
        rows.append([name, today, *cells])
    return rows


def plan_frame(plan: PlanRecord) -> pd.DataFrame:
    """One row for each candidate and target, best first."""
    scores = plan.scores
    described = {
        name: "; ".join(f"{each.name} (σ = {each.sigma:.3g})" for each in measurements)
        for name, measurements in plan.candidates.items()
    }
    return pd.DataFrame(
        {
            "rank": rank,
            "candidate": name,
            "target": target,
            **expected.model_dump(exclude={"ratio_range"}),
            "ratio_10": expected.ratio_range[0],
            "ratio_90": expected.ratio_range[1],
            "mean_width_ratio": scores[name],
            "in_best_set": name in plan.best_set,
            "measurements": described[name],
        }
        for rank, name in enumerate(plan.ranking, start=1)
        for target, expected in plan.expected[name].items()
    )
