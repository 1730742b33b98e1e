"""report.html, and a result's table in a notebook."""

import json
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..records import words
from ..records.catalogue import ENDS
from ..records.comparison import ComparisonRecord
from ..records.context import Analysis
from ..records.findings import Outcome
from ..records.messages import Place
from ..records.report import ReportRecord, Section
from . import markup, summary, trust, views
from .cards import cards
from .comparison import comparison_view
from .interval_tables import report_tables
from .reduction import reduction_view
from .steps import next_steps
from .topics import cautions, said_at, topics

if TYPE_CHECKING:
    from .gallery import Gallery

# What follows the opening: the headings, by the templates in templates/sections/. A template that
# renders nothing is left out.
SECTIONS = {
    "reduction": "Reduction",
    "intervals": "Intervals",
    "findings": "Findings",
    "profiles": "Profiles",
    "fit": "The fit",
    "bands": "Confidence bands",
    "regions": "Joint regions",
    "plans": "Next experiments",
    "rank": "Structural identifiability",
    "calibration": "Bootstrap calibration",
    "methods": "Methods",
}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": words.number, "spoken": words.spoken, "view": views.view}
    environment.filters |= {"listed": words.listed, "typeset": markup.to_html}
    return environment


def notebook_html(shown: views.View) -> str:
    """A result's sentences and tables, with no style that could leak into the notebook."""
    return _environment().get_template("notebook.html").render(shown=shown)


def _facts(section: Section) -> dict[str, str]:
    cost, provenance = section.cost, section.provenance
    facts = {"Seed": str(provenance.seed)}
    if isinstance(section, Analysis):
        facts["Objective at the fit"] = words.number(section.fit.objective, 8)
        facts["Search"] = summary.search_account(section.search) if section.search else ""
    facts["Cost"] = (
        f"{cost.objective_calls:,} simulations without sensitivities, {cost.gradient_calls:,} "
        f"with them, {words.number(cost.cpu_seconds, 3)} s of CPU time"
    )
    facts["Software"] = ", ".join(" ".join(item) for item in provenance.versions.items())
    facts["Settings"] = ", ".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in provenance.settings.items()
    )
    return {key: text for key, text in facts.items() if text}


def _sections(context: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Each section that has something to show."""
    for anchor, heading in SECTIONS.items():
        body = _environment().get_template(f"sections/{anchor}.html").render(context).strip()
        if body:
            yield {"anchor": anchor, "heading": heading, "body": Markup(body)}


def _script() -> tuple[Markup, str]:
    """The page's script, and the hash by which the page allows it and no other."""
    text = files(__package__).joinpath("templates/report.js").read_text("utf-8")
    return Markup(text), b64encode(sha256(text.encode()).digest()).decode()


def report_html(report: ReportRecord, gallery: "Gallery", folder: Path) -> str:
    """The whole report as one page, which fetches nothing and is whole without its script."""
    found = topics(report)
    # The notes that only plans have stand beside them.
    unplanned = report.model_copy(update={"plans": []})
    beside_plans = {str(n) for plan in report.plans for n in plan.notes} - set(cautions(unplanned))
    every = list(cards(report, gallery, found))
    context = {
        "report": report,
        "pictures": gallery.pictures,
        "cards": every,
        "reduction": report.reduction and reduction_view(report.reduction),
        "card_of": {(card.noun, card.name): card for card in every},
        "outcomes": [kind for kind in Outcome if any(c.outcome == kind for c in every)],
        "tables": report_tables(report),
        "topics": found,
        "ends": ENDS,
        "said": [text for text in cautions(report) if text not in beside_plans],
        "methods": summary.methods(report),
        "runs": [(views.view(section).title, _facts(section)) for section in report.sections],
    }
    script, digest = _script()
    return (
        _environment()
        .get_template("report.html")
        .render(
            context,
            scope=summary.scope(report),
            tally=summary.tally(report),
            alarms=trust.alarms(report),
            opening=said_at(report, Place.OPENING),
            assurances=trust.assurances(report),
            asides=[text for text in trust.asides(report) if text not in beside_plans],
            steps=next_steps(report, folder),
            sections=list(_sections(context)),
            script=script,
            digest=digest,
        )
    )


def comparison_html(comparison: ComparisonRecord, gallery: "Gallery") -> str:
    """A comparison as one page, which fetches nothing."""
    template = _environment().get_template("comparison.html")
    return template.render(shown=comparison_view(comparison), pictures=gallery.pictures)
