"""Read a PEtab problem and check it, without building anything."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import libsbml
import petab.v1
import petab.v2

from ...core.errors import InputError
from ...core.likelihood.box import Mask
from ...core.paths import user_path
from .assemble import assemble, linter_faults
from .columns import KNOWN_LIMITS
from .files import read_text
from .findings import Findings
from .formulas import long_formulas
from .frames import frames_of
from .manifest import Manifest, read_manifest
from .messages import captured, warning_remarks
from .overrides import ORIGINAL_ID, flatten_overrides
from .parameters import settled_parameters
from .reader import PetabReader, Tables
from .readers import READERS, reader_of
from .rules import check_against_model, check_tables
from .sbml import MAX_BYTES, quantity_ids, read_sbml
from .tables import read_tables

Source: TypeAlias = str | os.PathLike[str] | petab.v1.Problem | petab.v2.Problem


@dataclass(frozen=True)
class Summary:
    """What `check_petab` says of a problem that has passed its checks.

    Attributes
    ----------
    name
        That of the YAML file, or of its folder if the file is called `problem.yaml`.
    format_version
        The version of PEtab, 1 or 2.
    n_estimated, n_observables, n_measurements
        The numbers of estimated parameters, of observables and of measurements.
    n_conditions
        The number of simulations: the measured conditions in v1, and experiments in v2.
    remarks
        What was tidied, skipped or rewritten, and petab's warnings.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> summary = pid.check_petab("petab_examples/dose_series/problem.yaml")
    >>> summary.n_conditions, summary.remarks
    (6, ())
    """

    name: str
    format_version: int
    n_estimated: int
    n_observables: int
    n_conditions: int
    n_measurements: int
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Written:
    """A problem as its files have it, before it is checked and rewritten for AMICI."""

    name: str
    manifest: Manifest
    # The SBML text.
    model: str
    tables: Tables
    # The labels of the measurements that a variant leaves out.
    dropped: frozenset[str] = frozenset()
    # The name of the build that the problem's objective runs on, if that serves these tables.
    build: str | None = None
    # The solver settings that `load_petab` chose because none were given.
    solver_defaults: tuple[tuple[str, float | None], ...] = ()

    @property
    def kept(self) -> Mask:
        return ~self.tables["measurement"].index.isin(self.dropped)

    @property
    def known_limits(self) -> list[str]:
        """The parameters whose bounds the parameter table declares to be facts."""
        table = self.tables["parameter"].reindex(columns=["parameterId", KNOWN_LIMITS])
        return list(table["parameterId"][table[KNOWN_LIMITS] == 1])


class _Files(NamedTuple):
    name: str
    manifest: Manifest
    # By a name in the manifest, and a limit in bytes.
    text_of: Callable[[str, int], str]


def check_petab(path: str | os.PathLike[str] | petab.v1.Problem | petab.v2.Problem) -> Summary:
    """Check a PEtab problem as `load_petab` does, without compiling its model.

    Parameters
    ----------
    path
        The problem's YAML file, or a `petab.v1.Problem` or `petab.v2.Problem`.

    Returns
    -------
    Summary
        The problem's name and size, and remarks on what was tidied, skipped or rewritten.

    Raises
    ------
    InputError
        If the problem has faults. Each is listed with its file and row.

    Examples
    --------
    >>> import pypesto_identifiability as pid
    >>> summary = pid.check_petab("petab_examples/two_doses/problem.yaml")
    >>> summary.format_version, summary.n_estimated, summary.n_measurements
    (2, 4, 16)
    """
    return read_petab(path)[1]


def read_petab(source: Source) -> tuple[Any, Summary, Written]:
    """The checked `petab.v1.Problem` or `petab.v2.Problem`, in a form that AMICI can import.

    Each stage lists all its faults. A later stage would only repeat them in other words.
    """
    findings = Findings(source if isinstance(source, str | os.PathLike) else "that was given")
    written, document = read_written(source, findings)
    return *prepare(written, findings, document), written


@long_formulas()
def read_written(source: Source, findings: Findings) -> tuple[Written, libsbml.SBMLDocument]:
    on_disk = isinstance(source, str | os.PathLike)
    name, manifest, text_of = _on_disk(source, findings) if on_disk else _in_memory(source)

    model_ids: set[str] = set()
    with findings.at(manifest.model):
        document = read_sbml(model := text_of(manifest.model, MAX_BYTES))
        model_ids = quantity_ids(document.getModel())
    tables = read_tables(manifest, text_of, model_ids, findings)
    findings.stop_at_faults()
    return Written(name, manifest, model, tables), document


@long_formulas()
def prepare(
    written: Written, findings: Findings, document: libsbml.SBMLDocument | None = None
) -> tuple[Any, Summary]:
    """With all measurements, in their order. `document` is the model, if it is read already."""
    name, manifest, reader = written.name, written.manifest, written.manifest.reader
    document = read_sbml(written.model) if document is None else document
    model_ids = quantity_ids(document.getModel())
    tables = written.tables | {
        "parameter": settled_parameters(written.tables["parameter"], findings)
    }
    check_tables(tables, reader, model_ids, findings)
    check_against_model(tables, reader, document.getModel(), findings)
    findings.stop_at_faults()

    try:
        with captured() as said:
            problem = assemble(manifest, document, tables)
            reasons = linter_faults(problem, reader)
            flattened = tables if reasons else flatten_overrides(tables, reader)
            if flattened is not tables:
                problem = assemble(manifest, document, flattened)
    except Exception as error:  # petab raises all kinds
        reasons = [" ".join(f"{type(error).__name__}: {error}".split())]
    for reason in reasons:
        findings.fault("petab's linter", reason)
    findings.stop_at_faults()
    findings.remarks += warning_remarks("petab", said.warnings, findings.remarks)

    with findings.at(manifest.model):
        for misreading in reader.misreadings(problem):
            misreading.mend()
            findings.remark(manifest.model, misreading.meaning)
    reader.after_mending(problem)
    reader.check_build_size(problem, findings)
    findings.stop_at_faults()
    _remark_on_content(flattened, reader, findings)
    return problem, _summary(name, reader, tables, findings)


def _on_disk(given: Any, findings: Findings) -> _Files:
    path = user_path(given).absolute()
    with findings.at(path.name):
        manifest = read_manifest(path, READERS)
    findings.stop_at_faults()
    name = path.parent.resolve().name if path.stem == "problem" else path.stem
    return _Files(name, manifest, lambda file, limit: read_text(path.parent / file, limit))


def _in_memory(problem: Any) -> _Files:
    """The problem as its files would be, so that it gets the same checks and stays as it is."""
    if not isinstance(problem, petab.v1.Problem | petab.v2.Problem):
        raise InputError(
            "A PEtab problem is given by the path of its YAML file, or as a petab.v1.Problem or "
            f"petab.v2.Problem, not as {type(problem).__name__}."
        )
    reader = reader_of(problem)
    models = reader.models(problem)
    if len(models) != 1 or not hasattr(models[0], "sbml_document"):
        raise InputError("The PEtab problem must have exactly one model, in SBML.")
    if getattr(problem, "extensions_config", None):
        raise InputError("PEtab extensions are not supported.")
    frames = frames_of(problem)
    texts = {f"{kind}_df": each.to_csv(sep="\t", index=False) for kind, each in frames.items()}
    texts["the model"] = libsbml.writeSBMLToString(models[0].sbml_document)
    model_id = models[0].model_id
    names = {kind: [f"{kind}_df"] for kind in frames}
    manifest = Manifest(reader, "the model", model_id, names)
    name = getattr(problem, "id", None) or model_id or "problem"
    return _Files(name, manifest, lambda file, _: texts[file])


def _remark_on_content(tables: Tables, reader: PetabReader, findings: Findings) -> None:
    parameters, observables = tables["parameter"], tables["observable"]
    present = parameters.reindex(
        columns=["nominalValue", "parameterType", "parameterScale"]
    ).notna()
    if unset := ", ".join(parameters["parameterId"][~present["nominalValue"]]):
        findings.remark("no nominal value, so the middle of the bounds is the guess", unset)
    if inner := ", ".join(parameters["parameterId"][present["parameterType"]]):
        findings.remark("hierarchical parameters are estimated like the others", inner)
    if not reader.has_scales and present["parameterScale"].any():
        skipped = f"PEtab v{reader.version} has no scales, so the column is skipped"
        findings.remark("parameterScale", skipped)
    if ORIGINAL_ID in observables:
        split = observables[ORIGINAL_ID][observables[ORIGINAL_ID].duplicated()].unique()
        if len(split):
            findings.remark("split into one observable for each set of overrides", ", ".join(split))


def _summary(name: str, reader: PetabReader, tables: Tables, findings: Findings) -> Summary:
    simulated = tables["measurement"].reindex(columns=list(reader.simulation_columns))
    return Summary(
        name=name,
        format_version=reader.version,
        n_estimated=int(tables["parameter"]["estimate"].sum()),
        n_observables=len(tables["observable"]),
        n_conditions=len(simulated.drop_duplicates()),
        n_measurements=len(tables["measurement"]),
        remarks=tuple(findings.remarks),
    )
