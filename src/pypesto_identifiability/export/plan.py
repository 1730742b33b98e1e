"""A plan in words and as a data frame."""

import pandas as pd

from ..records.plan import Expected, PlanRecord, Target, mean_ratio
from ..records.words import chance, counted, digits_between, listed, number
from .tables import Table

# The candidates in a printed table, and the targets named beside each. plan.tsv has them all.
MOST_CANDIDATES, MOST_NAMED = 12, 3
KEY = (
    "A ratio is an interval's expected width divided by its current width, on the parameter's "
    "scale. It is averaged over the outcomes that the current data allow. An open side counts up "
    "to its bound."
)
_REPEATS_KEY = (
    "Candidates that differ only in their condition share the row of the best of them. Beside it "
    "stand the other conditions, with the range of their mean ratios."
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


def _conditions(plan: PlanRecord, names: list[str]) -> list[str]:
    return [plan.candidates[name][0].condition for name in names]


def _folded(plan: PlanRecord, names: list[str]) -> list[str]:
    """Some candidates, with each idea said once."""
    groups = ([name for name in group if name in names] for group in plan.ideas.values())
    return [
        f"{plan.candidates[group[0]][0].idea} in each of {listed(_conditions(plan, group), 99)}"
        if len(group) > 1
        else group[0]
        for group in sorted(filter(None, groups), key=lambda group: names.index(group[0]))
    ]


def _repeats(plan: PlanRecord, names: list[str]) -> str:
    if not names:
        return ""
    ratios = dict.fromkeys(f"{mean_ratio(plan.expected[names[place]]):.3f}" for place in (0, -1))
    return f"{listed(_conditions(plan, names), MOST_NAMED + 1)} ({' to '.join(ratios)})"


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
        names = "; ".join(_folded(plan, plan.best_set))
        if any(each.helps for each in together.values()):
            texts.append(f"The best {len(plan.best_set)} together are: {names}.")
            texts.append(f"They narrow {_effects(plan, together)}.")
        elif not plan.helpful:
            texts.append(f"Nor do the best {len(plan.best_set)} together.")
    return texts


def ranking_table(plan: PlanRecord) -> Table:
    """The leading ideas, each with the rank, mean ratio and effects of its best candidate."""
    ideas, columns = plan.ideas, ["Rank", "Candidate", "Mean ratio", "What it narrows (ratio)"]
    has_repeats = len(ideas) < len(plan.ranking)
    rows = [
        [
            str(plan.ranking.index(name) + 1),
            name,
            f"{mean_ratio(plan.expected[name]):.3f}",
            _effects(plan, plan.expected[name]),
            *[_repeats(plan, ideas[name][1:])] * has_repeats,
        ]
        for name in plan.leading(MOST_CANDIDATES)
    ]
    title = f"Candidates ({len(plan.ranking):,} in all)"
    columns += ["Also in"] * has_repeats
    return Table(title, columns, rows, range(0, 3, 2), [_REPEATS_KEY] * has_repeats)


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
