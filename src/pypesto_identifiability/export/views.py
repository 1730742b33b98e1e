"""What each result shows, as text that a terminal, a page or a paper can lay out."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..core.vocabulary import Status
from ..records import catalogue
from ..records.adequacy import CheckRecord
from ..records.bands import Band, BandRecord
from ..records.base import Record
from ..records.context import Analysis, method_name, rule_name
from ..records.diagnosis import check_sentences, subject
from ..records.plan import PlanRecord
from ..records.profiles import ProfileRecord
from ..records.rank import RankRecord, scaling_sentence
from ..records.regions import RegionRecord
from ..records.report import ReportRecord
from ..records.words import counted, digits_between, listed, number, percent, spoken
from . import plan
from .interval_tables import end_text, marks_key, profile_tables, report_tables
from .remarks import remarks_on
from .summary import headline, search_account
from .tables import Table
from .topics import twin_topics
from .trust import asides, search_assurance

BAND_KINDS = {
    "pointwise": "The confidence level applies to each {0} separately, not to the whole curve.",
    "simultaneous": "The confidence level applies to the whole curve, at all {0}s at once.",
    "validation": "The band predicts one new measurement at each {0}, including its noise.",
}
REGION_KINDS = {
    "joint": "The region is over all estimated parameters.",
    "projection": "The region is a projection: the other parameters are refitted at each point.",
    "slice": "The region is a slice: the other parameters stay fixed, ignoring their uncertainty.",
}


@dataclass(frozen=True)
class View:
    """A result as a title, a few sentences, tables, and remarks by their subject."""

    title: str
    lead: list[str]
    tables: list[Table]
    cautions: list[str] = field(default_factory=list)
    remarks: dict[str, list[str]] = field(default_factory=dict)
    # Follows the lead of a result that is shown alone. A report's page has it in other places.
    context: list[str] = field(default_factory=list)


def _profiles_view(result: ProfileRecord) -> View:
    alone = ReportRecord.from_sections([result])
    return View(
        f"Profiles of {result.problem.name} ({rule_name(result.threshold_rule)})",
        [topic.text for topic in twin_topics(alone)],
        profile_tables(result),
        [str(note) for note in result.notes],
        remarks_on(alone),
    )


def _band_table(band: Band) -> Table:
    rows = []
    for i, time in enumerate(band.times):
        digits = digits_between(band.lower[i], band.upper[i])
        # A prediction has no bounds, so that status means that it has no limit.
        lower = -np.inf if band.lower_status[i] == Status.BOUND else band.lower[i]
        upper = np.inf if band.upper_status[i] == Status.BOUND else band.upper[i]
        rows.append(
            [
                "steady state" if np.isnan(time) else number(time, 6),
                number(band.estimate[i], digits),
                end_text(lower, band.lower_status[i], "≤", digits),
                end_text(upper, band.upper_status[i], "≥", digits),
            ]
        )
    key = marks_key(list({*band.lower_status, *band.upper_status} - {Status.BOUND}))
    columns = ["Time" if band.over == "time" else band.over, "Estimate", "Lower", "Upper"]
    return Table(band.title, columns, rows, range(4), key)


def _bands_view(result: BandRecord) -> View:
    return View(
        f"{result.kind.capitalize()} band ({rule_name(result.threshold_rule)})",
        [BAND_KINDS[result.kind].format("time" if result.bands[0].over == "time" else "value")],
        [_band_table(band) for band in result.bands],
        [str(note) for note in result.notes],
        {band.title: list(dict.fromkeys(map(str, band.notes))) for band in result.bands},
    )


def _region_view(result: RegionRecord) -> View:
    names = result.parameter_ids
    rows = []
    for contour in result.contours:
        extents = [
            " to ".join(number(end, digits_between(x.min(), x.max())) for end in (x.min(), x.max()))
            if x.size
            else ""
            for x in contour.boundary.reshape(-1, len(names)).T
        ]
        size = "incomplete" if contour.area is None else number(contour.area)
        clipped = " (clipped)" if contour.on_box.any() else ""
        errors = number(contour.closure_error, 2)
        rows.append([percent(contour.level), *extents, size + clipped, errors])
    columns = ["Level", *names, "Area" if len(names) == 2 else "Volume", "Closure error"]
    return View(
        f"Confidence region of {listed(names)} ({method_name(result.threshold_rule)})",
        [REGION_KINDS[result.kind]],
        [Table("", columns, rows, range(len(columns)))],
        [str(note) for note in result.notes],
        {percent(contour.level): list(map(str, contour.notes)) for contour in result.contours},
    )


def _rank_view(result: RankRecord) -> View:
    lead = [
        f"The sensitivity matrix at {result.times} has rank {result.rank} for "
        f"{counted(len(result.verdicts), 'parameter')}, at {result.points_with_rank} of "
        f"{counted(result.points, 'point')}."
    ]
    lead += result.caveats
    if result.points_failed:
        lead.append(f"{counted(result.points_failed, 'point')} could not be simulated.")
    lead += [text for group in result.groups for text in group.sentences]
    lead += [scaling_sentence(each, result.local_symmetries) for each in result.symmetries]
    rows = [
        [name, f"{result.null_shares[name]:.3f}", spoken(verdict or "undecided")]
        for name, verdict in result.verdicts.items()
    ]
    table = Table("", ["Parameter", "Null-space share", "Structural"], rows, range(1, 2))
    return View(
        f"Structural rank of {result.problem.name} (design: {result.design})", lead, [table]
    )


def _check_view(result: CheckRecord) -> View:
    rows = [[subject(m), spoken(m.fault), number(m.p_value, 2)] for m in result.misfits]
    tables = [Table("Tests that failed", ["Data", "Fault", "p"], rows, range(2, 3))] if rows else []
    return View(f"Check of the fit of {result.problem.name}", check_sentences(result), tables)


def _plan_view(result: PlanRecord) -> View:
    names = listed(list(result.targets), 4)
    targets = ["Target", "Current interval", "Best candidate", "Ratio (80 % range)", "Closes"]
    return View(
        f"Next experiments for {names} ({rule_name(result.threshold_rule)})",
        plan.lead(result),
        [
            plan.ranking_table(result),
            Table("Targets", targets, plan.target_rows(result), range(3, 5), [plan.KEY]),
        ],
        [str(note) for note in result.notes],
    )


def _report_view(report: ReportRecord) -> View:
    tables = report_tables(report)
    remarks = remarks_on(report)
    for part in [
        *map(_bands_view, report.bands),
        *map(_region_view, report.regions),
        *map(_plan_view, report.plans),
    ]:
        for table in part.tables:
            title = ": ".join(filter(None, [part.title, table.title]))
            tables.append(Table(title, table.columns, table.rows, table.numeric, table.key))
        remarks |= {f"{part.title}: {subject}": texts for subject, texts in part.remarks.items()}
    title = f"Identifiability of {report.problem.name}"
    lead = headline(report)
    lead += [f"Search: {each.verdict.lower()} {each.text}" for each in search_assurance(report)]
    return View(title, lead, tables, asides(report), remarks, report.problem.premises)


def view(result: Record) -> View:
    """What a result shows."""
    match result:
        case ProfileRecord():
            shown = _profiles_view(result)
        case BandRecord():
            shown = _bands_view(result)
        case RegionRecord():
            shown = _region_view(result)
        case PlanRecord():
            shown = _plan_view(result)
        case RankRecord():
            shown = _rank_view(result)
        case CheckRecord():
            shown = _check_view(result)
        case ReportRecord():
            return _report_view(result)
        case _:
            raise TypeError(f"{type(result).__name__} is not a result")
    search = result.search if isinstance(result, Analysis) else None
    context = [search_account(search)] if search else []
    remarks = [catalogue.INPUT.says(remark=remark) for remark in result.problem.remarks]
    return replace(
        shown, context=context + result.problem.premises, cautions=shown.cautions + remarks
    )
