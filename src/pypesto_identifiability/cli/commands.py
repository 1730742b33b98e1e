"""The commands: each parses its flags and calls one function of the API."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer

import pypesto_identifiability as pid

from ..core.errors import InputError
from . import flags
from .comparing import bootstrap_arguments
from .init import init
from .inputs import AnalysisFlags, ProblemFlags
from .outputs import figure_formats, names_for, print_and_save, writable_folder
from .parsing import number_or_id, parse_ids, parse_numbers, parse_times, parse_values
from .predicting import prediction_profile, regimen
from .running import add_to_report, write_reduction
from .startup import load_petab_reader, load_stack

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("pypesto-identifiability"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Which parameters and predictions do your data determine, how well, and if not, why?"""


app.command()(init)


def _command(group: type[ProblemFlags]) -> Callable[[Callable[..., None]], None]:
    """Register a command that takes the fields of `group` as flags, and gets them as one object."""

    def register(function: Callable[..., None]) -> None:
        common = inspect.signature(group).parameters
        own = list(inspect.signature(function).parameters.values())[1:]

        def command(**given: Any) -> None:
            load_stack()
            function(group(**{name: given.pop(name) for name in common}), **given)

        every = [each.replace(kind=each.KEYWORD_ONLY) for each in (*common.values(), *own)]
        command.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in every}
        app.command(function.__name__, help=function.__doc__)(command)

    return register


@_command(AnalysisFlags)
def analyze(
    shared: AnalysisFlags,
    parameters: flags.Parameters = None,
    rank: Annotated[bool, typer.Option(help="Also test for structural identifiability.")] = True,
    combinations: Annotated[
        bool, typer.Option(help="Also look for products and sums that the data determine.")
    ] = True,
) -> None:
    """Find which parameters the data determine: fit, profile, check, and write a report."""
    asked = {"parameters": parse_ids(parameters), "rank": rank, "combinations": combinations}
    add_to_report(shared, pid.analyze, (), **asked)


@_command(AnalysisFlags)
def predict(
    shared: AnalysisFlags,
    formula: flags.Formula = None,
    observable: flags.Observable = None,
    times: flags.Times = None,
    condition: flags.Condition = None,
    changes: flags.Set = None,
    doses: flags.Doses = None,
    window: Annotated[
        float | None, typer.Option(help="Predict the change over this span of time.")
    ] = None,
    factor: Annotated[
        str, typer.Option(metavar="NUMBER|ID", help="Multiply the prediction by this.")
    ] = "1",
    validation: flags.Validation = False,
    sigma: flags.Sigma = None,
    placeholder: flags.Placeholder = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE.tsv", help="A table with one prediction in each row."),
    ] = None,
) -> None:
    """Compute confidence intervals of predictions, and add them to the report."""
    from ..adapters.petab.predictions import read_predictions

    is_asked = observable or formula
    if (observable and not times) or (times and not is_asked) or not (is_asked or table):
        raise InputError("Say what to predict: --formula, --observable with --times, or --table.")
    if changes and not is_asked:
        raise InputError("--set does not reach a table's rows. Give the table a column set.")
    if doses and not is_asked:
        raise InputError("--dose does not reach a table's rows. Give the table a column doses.")
    predictions, remarks = read_predictions(table) if table else ([], [])
    formulas = [
        pid.Prediction(
            output,
            time,
            condition=condition,
            set=parse_values(changes, "--set"),
            doses=regimen(doses),
            window=window,
            factor=number_or_id(factor),
            placeholders=parse_values(placeholder, "--placeholder"),
            validation=validation,
            sigma=sigma,
        )
        for output in (*(observable or ()), *(formula or ()))
        for time in parse_times(times) or (None,)
    ]
    add_to_report(shared, prediction_profile, remarks, predictions=predictions, formulas=formulas)


@_command(AnalysisFlags)
def band(
    shared: AnalysisFlags,
    formula: flags.Formula = None,
    observable: flags.Observable = None,
    times: flags.Times = None,
    condition: flags.Condition = None,
    changes: flags.Set = None,
    doses: flags.Doses = None,
    over: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Make the band over this, such as a dose, at one --time."),
    ] = None,
    values: Annotated[
        str | None,
        typer.Option(
            metavar="V,V",
            help="The values of --over: a list, FIRST:LAST:COUNT or FIRST:LAST:COUNT:log.",
        ),
    ] = None,
    simultaneous: Annotated[
        bool, typer.Option("--simultaneous", help="Make the band hold at all times at once.")
    ] = False,
    validation: flags.Validation = False,
    sigma: flags.Sigma = None,
    placeholder: flags.Placeholder = None,
) -> None:
    """Compute confidence bands over time or a dose (of all observables unless named)."""
    moments, is_course = parse_times(times), over in (None, "time")
    if moments and len(moments) > 1 and not is_course:
        raise InputError(f"A band over {over} is at one --time.")
    add_to_report(
        shared,
        pid.confidence_band,
        output=[*(observable or ()), *(formula or ())],
        times=moments if is_course else None,
        over=over,
        values=parse_times(values, "--values"),
        time=moments[0] if moments and not is_course else None,
        set=parse_values(changes, "--set"),
        doses=regimen(doses),
        condition=condition,
        simultaneous=simultaneous,
        validation=validation,
        sigma=sigma,
        placeholders=parse_values(placeholder, "--placeholder"),
    )


@_command(AnalysisFlags)
def region(
    shared: AnalysisFlags,
    parameters: flags.Parameters = None,
    levels: Annotated[
        str | None,
        typer.Option(metavar="Q,Q", help="Several confidence levels, in place of --level."),
    ] = None,
    fix_others: Annotated[
        bool, typer.Option("--slice", help="Fix the other parameters, in place of profiling them.")
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(help="The error allowed on the boundary, as a share of the threshold."),
    ] = None,
) -> None:
    """Trace the joint confidence region of some parameters, and add it to the report."""
    add_to_report(
        shared,
        pid.confidence_region,
        parameters=parse_ids(parameters),
        levels=parse_numbers(levels, "--levels"),
        others="fix" if fix_others else "profile",
        tolerance=tolerance,
    )


@_command(AnalysisFlags)
def plan(
    shared: AnalysisFlags,
    candidates: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE.tsv",
            help="A table of possible measurements. By default the measured series at new times.",
        ),
    ] = None,
    targets: flags.Parameters = None,
    target_formula: Annotated[
        list[str] | None, typer.Option(metavar="FORMULA", help="A formula as a target. Repeatable.")
    ] = None,
    target_table: Annotated[
        Path | None, typer.Option(metavar="FILE.tsv", help="A table of predictions as targets.")
    ] = None,
    n: Annotated[int, typer.Option("--n", "-n", help="How many measurements to choose.")] = 3,
    states: Annotated[
        bool, typer.Option("--states", help="Also offer the states that were never measured.")
    ] = False,
) -> None:
    """Rank possible new measurements by how much they would narrow the intervals."""
    from ..adapters.petab.predictions import read_candidates, read_predictions

    groups, remarks = read_candidates(candidates) if candidates else (None, [])
    predictions, more = read_predictions(target_table) if target_table else ([], [])
    predictions += map(pid.Prediction, target_formula or ())
    ids = parse_ids(targets)
    chosen = None if ids is None and not predictions else [*(ids or ()), *predictions]
    asked = {"candidates": groups, "targets": chosen, "n": n, "states": states}
    add_to_report(shared, pid.plan_experiments, remarks + more, **asked)


@_command(AnalysisFlags)
def reduce(
    shared: AnalysisFlags,
    protect: Annotated[
        list[str] | None,
        typer.Option(metavar="ID,ID", help="Never fix these parameters. Repeatable."),
    ] = None,
    watch: Annotated[
        Path | None, typer.Option(metavar="FILE.tsv", help="A table of predictions to follow.")
    ] = None,
) -> None:
    """Fix what the data do not determine, step by step, and write the smaller problem."""
    from ..adapters.petab.predictions import read_predictions

    predictions, remarks = read_predictions(watch) if watch else ([], [])
    protected = parse_ids(",".join(protect or ()))
    write_reduction(shared, remarks, protect=protected, watch=predictions, n_starts=shared.starts)


@app.command()
def compare(
    sources: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Reports, the largest model first.")
    ],
    out: flags.Out,
    formats: flags.Formats = None,
    nested: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="This model is a special case of the first, but has files of its own. Repeatable.",
        ),
    ] = None,
    bootstrap: Annotated[
        flags.BootstrapName | None,
        typer.Option(case_sensitive=False, help="Test by a bootstrap of this kind."),
    ] = None,
    replicates: Annotated[
        int | None, typer.Option(help="How many data sets to draw; 199 by default.")
    ] = None,
    block_length: Annotated[
        int | None, typer.Option(help="For the residual bootstrap: draw blocks of this many rows.")
    ] = None,
    problem: Annotated[
        Path | None,
        typer.Option(
            metavar="PROBLEM.yaml",
            help="The first report's problem, if a bootstrap needs it and it has moved.",
        ),
    ] = None,
    seed: flags.Seed = 0,
    n_procs: flags.NProcs = None,
    scheduler: flags.Scheduler = None,
    mpi: flags.Mpi = False,
) -> None:
    """Compare the reports of several models, by information criteria and tests."""
    load_stack()
    reports = dict(zip(names_for(sources), map(pid.Report.load, sources), strict=True))
    out, arguments = writable_folder(out), {}
    if bootstrap or problem or replicates is not None or block_length is not None:
        drawing = {"bootstrap": bootstrap, "replicates": replicates, "block_length": block_length}
        running = {"out": out, "seed": seed, "n_procs": n_procs, "scheduler": scheduler, "mpi": mpi}
        first = next(iter(reports.values()))
        arguments = bootstrap_arguments(first, problem, **drawing, **running)
    comparison = pid.compare(reports, nested=nested or (), **arguments)
    print_and_save(comparison, lambda: comparison.save(out, formats=figure_formats(formats)))
    print(f"\nThe comparison is {out / 'comparison.html'}")


@_command(ProblemFlags)
def rank(
    shared: ProblemFlags,
    design: Annotated[
        flags.DesignName,
        typer.Option(case_sensitive=False, help="Use the measured times, or many more."),
    ] = flags.DesignName.OBSERVATIONS,
    points: Annotated[int, typer.Option(help="How many random parameter sets to try.")] = 12,
) -> None:
    """Test for structural identifiability, which needs no fit, and add it to the report."""
    add_to_report(shared, pid.structural_rank, design=design.value, points=points)


@app.command()
def report(
    sources: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Reports of one problem.")
    ],
    out: flags.Out,
    formats: flags.Formats = None,
) -> None:
    """Merge reports of one problem, and write their page and figures again."""
    load_stack()
    merged = pid.Report.of(*(pid.Report.load(source) for source in sources))
    out = writable_folder(out)
    # Nothing is computed here, so nothing there is replaced. Saving moves any other report aside.
    with suppress(InputError):
        merged = merged.merge(pid.Report.load(out))
    print_and_save(merged, lambda: merged.save(out, formats=figure_formats(formats)))
    print(f"\nThe report is {out / 'report.html'}")


@app.command()
def check(problem: flags.Problem) -> None:
    """Check a PEtab problem without compiling its model."""
    load_petab_reader()
    from ..records.input_remarks import each_once

    summary = pid.check_petab(problem)
    print(f"{summary.name} is a valid PEtab v{summary.format_version} problem.")
    print(f"  estimated parameters: {summary.n_estimated}")
    print(f"  observables: {summary.n_observables}")
    print(f"  conditions: {summary.n_conditions}")
    print(f"  measurements: {summary.n_measurements}")
    for remark in each_once(summary.remarks):
        print(f"Note: {remark}")


@app.command()
def example(
    name: Annotated[
        str | None, typer.Argument(help="The example's name. Without one, all are listed.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="Where to copy it; by default its name.")
    ] = None,
) -> None:
    """Copy an example problem into a folder."""
    from ..adapters.petab.examples import copy_example, list_examples

    if name is None:
        for each in list_examples():
            print(f"{each.name:18}{each.title}")
    else:
        print(f"Copied {name}. Its problem is {copy_example(name, folder or Path(name))}")


@app.command()
def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Remove the compiled models.")] = False,
) -> None:
    """Show or clear the compiled models."""
    from ..adapters.petab.cache import cache_folder, clear_cache, list_builds

    builds = clear_cache() if clear else list_builds()
    size = sum(build.size_bytes for build in builds) / 1e6
    print(
        f"{'Removed from' if clear else 'Builds in'} {cache_folder()}: {len(builds)}, {size:.0f} MB"
    )
    for build in builds:
        state = "" if build.complete else " (unfinished)"
        print(f"  {build.built:%Y-%m-%d %H:%M}  {build.folder.name}  {build.problem}{state}")
