"""Reading a saved report, and saying what is wrong with one that cannot be read."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import ValidationError

from ..core.errors import InputError
from ..records.bands import BandRecord
from ..records.plan import PlanRecord
from ..records.profiles import ProfileRecord
from ..records.rank import RankRecord
from ..records.regions import RegionRecord
from ..records.report import ReportRecord, Section
from .document import SCHEMA_VERSION, Document
from .hdf5 import read_text


def _alike(*arrays: Any) -> bool:
    """Whether these are vectors of one length."""
    shapes = {np.shape(array) for array in arrays}
    return len(shapes) == 1 and len(shapes.pop()) == 1


def _checks(section: Section) -> Iterator[tuple[bool, str]]:
    """What must hold between the fields of a result, each with its subject."""
    problem = section.problem
    known = problem.parameters.keys()
    positions = sorted([*problem.fixed, *(info.index for info in problem.parameters.values())])
    yield positions == list(range(len(positions))), "the list of parameters"
    if isinstance(section, RankRecord):
        yield section.null_shares.keys() >= section.verdicts.keys() <= known, "the rank"
        return
    yield section.fit.parameters.keys() == known, "the fit"
    for series in section.fit.series:
        rows = _alike(series.times, series.measurements, series.simulations, series.sigmas)
        curve = series.curve is None or _alike(series.curve_times, series.curve)
        yield rows and curve, f"the data of {series.observable!r}"
    if isinstance(section, ProfileRecord):
        yield section.parameters.keys() <= known, "the list of profiles"
        for each in section.check.series if section.check else ():
            yield _alike(each.times, each.simulations, each.residuals), "the check of the fit"
        for name, combination in section.combinations.items():
            members = combination.form.coefficients
            is_whole = len(members) > 1 and all(members.values()) and members.keys() <= known
            yield is_whole, f"the combination {name!r}"
        for twin in section.twins:
            named = {twin.bound_on, *twin.changed}
            yield twin.parameters.keys() == known and named <= known, "a twin"
        for name, profile in [*section.profiles.items(), *section.combinations.items()]:
            path = profile.path
            columns = (path.values, path.statistics, path.objectives, *path.parameters.values())
            columns += tuple(profile.shares.values())
            ends = all(
                e.status.has_value == (e.value is not None) for e in (profile.lower, profile.upper)
            )
            yield (
                ends and _alike(*columns) and path.parameters.keys() <= known,
                f"the profile of {name!r}",
            )
    elif isinstance(section, BandRecord):
        yield bool(section.bands), "the list of bands"
        for band in section.bands:
            edges = (band.lower, band.upper, band.lower_status, band.upper_status)
            yield (
                _alike(band.times, band.estimate, band.thresholds, *edges),
                f"the band of {band.output!r}",
            )
    elif isinstance(section, PlanRecord):
        names, forecasts = (
            section.candidates,
            [section.expected_together, *section.expected.values()],
        )
        complete = section.targets and all(f.keys() == section.targets.keys() for f in forecasts)
        ranked = sorted(section.ranking) == sorted(section.expected) == sorted(names)
        yield bool(complete and ranked and names and set(section.best_set) <= set(names)), "a plan"
    elif isinstance(section, RegionRecord):
        size = len(section.parameter_ids)
        yield (
            bool(section.contours) and size > 1 and set(section.parameter_ids) <= known,
            "a region",
        )
        yield section.covariance.shape == (size, size), "a region's covariance"
        for contour in section.contours:
            points = contour.on_box.size
            mesh = contour.triangles is None or bool(np.all(contour.triangles < points))
            yield mesh and contour.boundary.size == points * size, "a region's boundary"


def _parse(text: bytes, path: Path) -> ReportRecord:
    def damaged(cause: str) -> InputError:
        return InputError(f"{path} is damaged: {cause}. Restore it, or run the analysis again.")

    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(f"it is not valid JSON ({error})") from None
    version = content.get("schema_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is not an identifiability report: it has no schema_version.")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path} is a report of schema version {version}, and this release reads version "
            f"{SCHEMA_VERSION}. Upgrade to a newer pypesto-identifiability."
        )
    try:
        sections = Document.model_validate(content).sections
        report = ReportRecord.of(
            *sections.profiles, *sections.ranks, *sections.bands, *sections.regions, *sections.plans
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(f"at {'.'.join(map(str, first['loc']))}, {first['msg'].lower()}") from None
    except InputError:
        raise damaged("it does not hold the results of exactly one problem") from None
    for section in report.sections:
        for holds, subject in _checks(section):
            if not holds:
                raise damaged(f"the parts of {subject} do not fit together")
    return report


def stored_report(path: Path) -> ReportRecord | None:
    """The report in an HDF5 file, None if it has none."""
    if not os.path.isfile(path):
        raise InputError(f"There is no file {path}.")
    text = read_text(path)
    return None if text is None else _parse(text, path)


def read_report(path: Path) -> ReportRecord:
    """The report in a folder, a JSON file or an HDF5 file."""
    file = path / "report.json" if os.path.isdir(path) else path
    try:
        if not (file.suffix in (".h5", ".hdf5") or h5py.is_hdf5(file)):
            return _parse(file.read_bytes(), file)
    except OSError as error:
        raise InputError(f"Cannot read the report {file}: {error.strerror}.") from None
    report = stored_report(file)
    if report is None:
        raise InputError(f"{file} holds no identifiability report. Report.add_to_hdf5 adds one.")
    return report
