"""The path of a command that simulates: read its input, call the API, print and save."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pypesto_identifiability as pid

from ..core.errors import InputError, TimeLimitReached
from ..core.paths import user_path
from .inputs import ProblemFlags
from .outputs import figure_formats, print_and_save, writable_folder
from .parsing import parse_duration

if TYPE_CHECKING:
    from ..adapters.engines.checkpoint import SharedCheckpoints
    from ..adapters.pypesto.loaded import LoadedProblem


class _Call(NamedTuple):
    """The arguments for a function of the API. The problem is read already, and not again."""

    problem: "LoadedProblem"
    fit: Any
    keywords: dict[str, Any]


def add_to_report(
    flags: ProblemFlags, function: Callable[..., Any], remarks: Sequence[str] = (), **arguments: Any
) -> None:
    """Call a function of the API, and add its result to the report in the output folder."""
    from .saved_fits import starts_to_store

    out = writable_folder(flags.out)
    problem, fit, keywords = _prepare(flags, remarks, [out])

    def save(result: Any) -> None:
        report = pid.Report.of(result)
        starts = starts_to_store(report, problem, fit)
        report.save(out, starts, formats=figure_formats(flags.formats))

    keywords["on_provisional"] = lambda unfinished: save(_with_command(unfinished))
    with _resumable(out, flags.fresh) as checkpoint:
        result = function(problem, fit, checkpoint=checkpoint, **keywords, **arguments)
        print_and_save(result, lambda: save(result))
        print(f"\nThe report is {out / 'report.html'}")


def write_reduction(flags: ProblemFlags, remarks: Sequence[str], **arguments: Any) -> None:
    """Call `reduce`, and write the reduced problem with the reports of both models."""
    from ..export.problem_files import YAML, require_room

    out = writable_folder(flags.out)
    require_room(out)
    if (out / YAML).resolve() == user_path(flags.problem).resolve():
        raise InputError(f"The reduced problem would replace {flags.problem}. Use another folder.")
    problem, fit, keywords = _prepare(flags, remarks, [out, out / "full"], prefer_report=True)
    with _resumable(out, flags.fresh) as checkpoint:
        result = pid.reduce(problem, fit, checkpoint=checkpoint, **keywords, **arguments)
        print_and_save(result, lambda: result.save(out, formats=figure_formats(flags.formats)))
        print(f"\nThe reduced problem is {out / YAML}\nThe report is {out / 'report.html'}")


def _prepare(
    flags: ProblemFlags,
    remarks: Sequence[str],
    folders: Sequence[Path],
    prefer_report: bool = False,
) -> _Call:
    """Check the flags, and read the problem, --from-result, and the reports in `folders`."""
    from ..api.monitor import deadline_after, seconds_until
    from .saved_fits import load_with_fit

    keywords = flags.analysis_keywords() | {"seed": flags.seed, "progress_bar": True}
    deadline = deadline_after(parse_duration(flags.time_limit))
    keywords["engine"], default_fit = flags.engine(), flags.default_fit()
    problem, fit, pool = load_with_fit(
        flags.load_problem(remarks), flags.from_result, prefer_report
    )
    for folder in [] if flags.fresh else folders:
        # Saving deals with a report that is missing, damaged or of another problem.
        with suppress(InputError):
            earlier = pid.Report.load(folder)
            pool += [earlier] * problem.owns(earlier)
    keywords |= {"pool": pool, "time_limit": seconds_until(deadline)}
    return _Call(problem, default_fit if fit is None else fit, keywords)


@contextmanager
def _resumable(out: Path, fresh: bool) -> Iterator["SharedCheckpoints"]:
    """The saved work, which stays until the block has ended with its results on the disk."""
    from ..adapters.engines.checkpoint import SharedCheckpoints

    checkpoints = SharedCheckpoints(out / ".resume", fresh)
    try:
        yield checkpoints
    except TimeLimitReached as stop:
        if stop.result is not None:
            where = "The provisional report is"
            if not pid.Report.load(out).provisional:
                where = "That is not saved, since earlier runs have left finished results in"
            print(f"{pid.Report.of(stop.result)}\n\n{where} {out / 'report.html'}")
        print(f"{stop} The same command goes on from here.", file=sys.stderr)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)
    else:
        checkpoints.clear()


def _with_command(unfinished: "pid.ProfileResult") -> "pid.ProfileResult":
    """So that the report can say how to go on."""
    provenance = unfinished.provenance.model_copy(update={"command": sys.argv[1:]})
    return unfinished.model_copy(update={"provenance": provenance})
