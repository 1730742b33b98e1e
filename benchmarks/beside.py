"""The CPU time of all that a user calls, beside release 0.2.0 or another git revision.

The two versions take turns, with their models built before. A command counts whole, with its
workers. The Python calls of `beside_calls.py` count without their imports and set-up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from page import publish

HERE = Path(__file__).resolve().parents[1]
RELEASE = "10765f4"
COMMANDS = ["boarding_school", "Boehm"]


def environment(checkout):
    return os.environ | {"PYTHONPATH": str(Path(checkout, "src"))}


def run(checkout, *arguments, **variables):
    """What Python prints with that checkout's code, and the CPU time of all its processes."""
    before = os.times()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment(checkout) | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        check=True,
    )
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def check_out(revision, folder):
    """Put the sources of a git revision into a folder."""
    archive = subprocess.check_output(["git", "archive", revision, "src"], cwd=HERE)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


@contextmanager
def python_calls(checkout, shared):
    """The names of the cases, and a function that times one. All run in one process."""
    command = [sys.executable, HERE / "benchmarks/beside_calls.py", shared]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(checkout), **pipes) as process:

        def seconds(case):
            print(case, file=process.stdin, flush=True)
            return float(process.stdout.readline() or sys.exit(f"{case} failed in {checkout}."))

        yield process.stdout.readline().strip().split("|"), seconds


def command_seconds(checkout, name, shared):
    [path] = [*HERE.glob(f"petab_examples/{name}/problem.yaml"), *shared.glob(f"*/{name}_*/*.yaml")]
    with tempfile.TemporaryDirectory() as out:
        command = ["analyze", path, "--threshold", "chi2", "-o", Path(out, "report")]
        return run(checkout, "-m", "pypesto_identifiability", *command)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with petab-benchmarks/")
    parser.add_argument("--revision", default=RELEASE, help="another one only prints its table")
    parser.add_argument("--calls", nargs="*", default=[""], help="only those with these words")
    parser.add_argument("--commands", nargs="*", default=COMMANDS, help="examples or first authors")
    given = parser.parse_args()
    shared, is_release = given.shared.resolve(), given.revision == RELEASE

    def report(case, then, now):
        titles = f"Case|{'0.2.0' if is_release else given.revision}, CPU s|Now, CPU s|Ratio"
        row = [case, f"{then:.3g}", f"{now:.3g}", f"{then / now:.1f}"]
        publish("beside" if is_release else None, titles, [row])

    with tempfile.TemporaryDirectory() as other:
        check_out(given.revision, other)
        with python_calls(other, shared) as (_, then), python_calls(HERE, shared) as (cases, now):
            for case in cases:
                if any(word.lower() in case.lower() for word in given.calls):
                    report(case, then(case), now(case))
            for name in given.commands:
                # This builds the models.
                then(name), now(name)
        for name in given.commands:
            report(f"Command, {name}", *(command_seconds(at, name, shared) for at in (other, HERE)))


if __name__ == "__main__":
    main()
