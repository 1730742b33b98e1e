"""report.html, and a result's table in a notebook."""

import json
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..records import words
from ..records.base import Record
from ..records.context import Analysis, rule_name
from ..records.report import ReportRecord, Section
from . import remarks, summary, views

if TYPE_CHECKING:
    from .gallery import Gallery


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
    return environment


def notebook_html(result: Record) -> str:
    """A result's sentences and tables, with no style that could leak into the notebook."""
    return _environment().get_template("notebook.html").render(shown=views.view(result))


def _cards(report: ReportRecord, gallery: "Gallery") -> Iterator[dict[str, Any]]:
    from .plots.profiles import others

    # The gallery holds these in the order of the findings.
    profiles, paths = iter(gallery.pictures["profiles"]), iter(gallery.pictures["paths"])
    for noun, findings in (("Parameter", report.parameters), ("Prediction", report.predictions)):
        for i, (name, finding) in enumerate(findings.items()):
            yield {
                "noun": noun,
                "name": name,
                "anchor": f"{noun.lower()}-{i + 1}",
                "finding": finding,
                "outcome": summary.outcome(finding),
                "notes": remarks.finding_notes(finding),
                "advice": remarks.finding_advice(finding),
                "profiles": [
                    {
                        "cells": views.interval_cells(item.profile),
                        "rule": rule_name(item.result.threshold_rule),
                        "outdated": report.is_outdated(item.result),
                        "picture": next(profiles),
                        "paths": next(paths) if others(item) else None,
                    }
                    for item in finding.profiles
                ],
            }


def _facts(section: Section) -> dict[str, str]:
    cost, provenance = section.cost, section.provenance
    facts = {"Seed": str(provenance.seed)}
    if isinstance(section, Analysis):
        facts["Objective at the fit"] = words.number(section.fit.objective, 8)
        facts["Search"] = summary.search_effort(section.search) if section.search else ""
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


def report_html(report: ReportRecord, gallery: "Gallery") -> str:
    """The whole report as one page, with no script and nothing to fetch."""
    cards = list(_cards(report, gallery))
    return (
        _environment()
        .get_template("report.html")
        .render(
            report=report,
            headline=summary.headline(report),
            cautions=summary.cautions(report),
            tables=views.report_tables(report),
            cards=cards,
            card_of={(card["noun"], card["name"]): card for card in cards},
            outcomes={card["outcome"].name for card in cards},
            pictures=gallery.pictures,
            methods=summary.methods(report),
            runs=[(views.view(section).title, _facts(section)) for section in report.sections],
        )
    )
