"""What freedom a nested model gives up, and whether its parameters all stay defined."""

from typing import NamedTuple

from ..core.model_choice import CLEAR_EFFECT, NoiseRows
from ..core.notes import Code
from ..core.vocabulary import Structural, Verdict
from .nesting import on_boundary
from .report import ReportRecord
from .structure import Structure

# A parameter is switched off where it keeps under this share of its effect, and more than a
# solver's error of that is gone.
FADED, LEAST_LOSS = 0.25, 1e-4
_SEVERITY = {
    Structural.IDENTIFIABLE: 0,
    Structural.IN_COMBINATION: 1,
    Structural.NON_IDENTIFIABLE: 2,
}


def structure_of(report: ReportRecord) -> Structure:
    """As it was recorded; else what the report's rank, notes and profiles say of it."""
    current = [each for each in report.profiles if not report.is_outdated(each)]
    found = next(filter(None, (each.structure for each in current)), None)
    if found is None:
        ranks = [Structure.of_rank(r) for r in report.ranks if r.design == "observations"]
        found = max(ranks, key=lambda each: len(each.verdicts), default=Structure())
        found = found.model_copy(update={"noise": _noise_in_notes(report, found)})
    verdicts = {
        name: profile.structural or Structural.IN_COMBINATION
        if profile.verdict == Verdict.STRUCTURALLY_NON_IDENTIFIABLE
        else Structural.IDENTIFIABLE
        for each in current
        for name, profile in each.parameters.items()
        if not (each.provisional or profile.verdict == Verdict.INCONCLUSIVE)
    } | found.verdicts
    count = found.n_redundant
    if count is None and verdicts.keys() >= report.problem.parameters.keys() - found.noise.keys():
        # Profiles do not show how many members of a group are redundant, unless it is a pair.
        grouped = list(verdicts.values()).count(Structural.IN_COMBINATION)
        alone = list(verdicts.values()).count(Structural.NON_IDENTIFIABLE)
        count = alone + grouped // 2 if grouped in (0, 2) else None
    return found.model_copy(update={"verdicts": verdicts, "n_redundant": count})


def _noise_in_notes(report: ReportRecord, ranked: Structure) -> dict[str, NoiseRows]:
    """A threshold that reads a sum of squares names the factor of all σ."""
    notes = (note for each in report.analyses for note in each.notes)
    lists = (n.values["parameters"] for n in notes if n.code == Code.NOISE_PARAMETERS_LEFT_OUT)
    names = next((names for names in lists if isinstance(names, list)), [])
    rows = report.problem.measurements or 0
    rank = len(report.problem.parameters) - len(names) - (ranked.n_redundant or 0)
    return dict.fromkeys(names, NoiseRows(rows, rows - rank))


class Freedom(NamedTuple):
    """How a nested model differs from the full one."""

    # The dimensions that it lacks. None where it is not known which parameters are redundant.
    degrees: int | None
    # The noise parameters that it fixes, each of which is one of those.
    fixed_noise: list[NoiseRows]
    # The parameters that have lost their effect in it, and those for which that cannot be told.
    undefined: list[str]
    unknown: list[str]

    @classmethod
    def between(cls, full: ReportRecord, nested: ReportRecord) -> "Freedom":
        """`nested` is a special case of `full`, though its parameters may have other names."""
        ours, theirs = structure_of(full), structure_of(nested)
        dropped = [
            name for name in full.problem.parameters if name not in nested.problem.parameters
        ]
        # A plain sum of squares estimates its σ, without a parameter for it.
        sizes = [len(r.problem.parameters) + r.problem.is_sum_of_squares for r in (full, nested)]
        keeps_noise = nested.problem.is_sum_of_squares or len(theirs.noise) >= len(ours.noise)
        fixed_noise = [
            rows
            for name, rows in ours.noise.items()
            if name in dropped and not keeps_noise and not _is_redundant(name, ours)
        ]
        count = sizes[0] - sizes[1]
        if full.problem.is_sum_of_squares:
            # Its test reads the squares of both, whatever the other says of σ.
            count = (
                len(full.problem.parameters) - len(nested.problem.parameters) + len(theirs.noise)
            )
        undefined = [name for name in full.problem.parameters if _is_lost(name, ours, theirs)]
        unknown = [] if undefined else _unknown(full, nested, dropped, ours, theirs)
        return cls(_degrees(count, dropped, ours, theirs), fixed_noise, undefined, unknown)


def _is_redundant(name: str, structure: Structure) -> bool:
    return structure.verdicts.get(name, Structural.IDENTIFIABLE) != Structural.IDENTIFIABLE


def _degrees(count: int, dropped: list[str], full: Structure, nested: Structure) -> int | None:
    """The difference in rank. Mostly the full model's verdicts on the fixed parameters give it."""
    if full.n_redundant is not None and nested.n_redundant is not None:
        return count - full.n_redundant + nested.n_redundant
    redundant = sum(_is_redundant(name, full) for name in dropped)
    if full.verdicts.keys() >= set(dropped) - full.noise.keys() and redundant <= 1:
        return count - redundant
    # Were the only fixed parameter redundant, the statistic would be 0 and p would be 1 anyway.
    return count if count == 1 else None


def _is_lost(name: str, full: Structure, nested: Structure) -> bool:
    before, after = full.effects.get(name, CLEAR_EFFECT), nested.effects.get(name, CLEAR_EFFECT)
    if after + LEAST_LOSS < FADED * before:
        return True
    # It may also act as before, but now just as another parameter does.
    known = name in full.verdicts and name in nested.verdicts
    return known and _SEVERITY[nested.verdicts[name]] > _SEVERITY[full.verdicts[name]]


def _unknown(
    full: ReportRecord, nested: ReportRecord, dropped: list[str], ours: Structure, theirs: Structure
) -> list[str]:
    """The parameters that another one's value may switch off, and that nothing has looked at."""
    values, at_limit = nested.problem.fixed_values, on_boundary(full.problem, nested.problem)
    switches = {name for name in dropped if not values.get(name) or name in at_limit}
    switches -= ours.noise.keys()
    unseen = {name for name in full.problem.parameters if switches - {name}}
    unseen -= {*theirs.effects, *theirs.verdicts, *ours.linear, *ours.noise}
    if not (ours.effects and theirs.effects):
        # Release 0.2.0 recorded nothing of fixed parameters, and its tests stay as they were.
        unseen -= set(dropped)
    return [name for name in full.problem.parameters if name in unseen]
