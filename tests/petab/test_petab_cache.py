import os
import re
import subprocess
import sys
import threading
import time

import psutil
import pytest

from pypesto_identifiability.adapters.petab import cache
from pypesto_identifiability.adapters.petab.fingerprint import build_name
from pypesto_identifiability.adapters.petab.load import load_petab
from pypesto_identifiability.adapters.petab.messages import captured
from pypesto_identifiability.core.errors import InputError

NAME = "model_" + "0" * 24
FILES = ["__init__.py", f"{NAME}.py", f"_{NAME}.so"]

# Says when it holds the lock, and finishes when it gets a line.
SLOW_BUILD = f"""
from pypesto_identifiability.adapters.petab.cache import ensure_build

def make(folder):
    (folder / "{NAME}").mkdir()
    print("building", flush=True)
    input()
    for name in {FILES}:
        (folder / "{NAME}" / name).write_text("first")

ensure_build("{NAME}", "slow", make)
"""


def make(folder):
    (folder / NAME).mkdir()
    for name in FILES:
        (folder / NAME / name).write_text("second")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPESTO_IDENT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def running_build(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLOW_BUILD], text=True, **pipes) as process:
        assert process.stdout.readline() == "building\n"
        yield process
        process.kill()


def test_a_second_run_waits_for_the_first_and_shares_its_build(running_build):
    assert cache.clear_cache() == []
    threading.Timer(0.3, lambda: print(file=running_build.stdin, flush=True)).start()
    built = cache.ensure_build(NAME, "second", make)
    assert (built / NAME / "__init__.py").read_text() == "first"
    assert running_build.wait() == 0


def test_a_killed_build_heals(running_build):
    running_build.kill()
    running_build.wait()
    assert [build.complete for build in cache.list_builds()] == [False]
    cache.ensure_build(NAME, "again", make)
    assert [(build.problem, build.complete) for build in cache.list_builds()] == [("again", True)]


@pytest.mark.parametrize("lost", [cache.MARKER, f"{NAME}/_{NAME}.so"])
def test_a_damaged_build_heals(folder, lost):
    (cache.ensure_build(NAME, "a", make) / lost).unlink()
    assert (cache.ensure_build(NAME, "a", make) / lost).exists()


def test_an_interrupted_build_leaves_nothing(folder):
    def interrupted(scratch):
        make(scratch)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.ensure_build(NAME, "a", interrupted)
    assert not list(folder.glob("model_*"))


def test_clearing_spares_the_users_files(folder):
    built = cache.ensure_build(NAME, "a", make)
    theirs = [folder / "thesis.tex", folder / "model_1" / "fit.h5", built / "notes.txt"]
    theirs.append(folder / ("model_" + "a" * 24) / "data.tsv")
    for file in theirs:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    assert [build.folder for build in cache.clear_cache()] == [built]
    assert cache.list_builds() == []
    assert not (built / NAME).exists()
    assert [file.read_text() for file in theirs] == ["mine"] * 4


def test_an_unusable_cache_is_named(folder):
    folder.write_text("a file")
    with pytest.raises(InputError, match="Set PYPESTO_IDENT_CACHE"):
        cache.ensure_build(NAME, "a", make)


def test_a_missing_compiler_is_named(folder, school, monkeypatch):
    monkeypatch.setenv("CXX", "absent-compiler")
    with pytest.raises(InputError, match=r"No C\+\+ compiler was found"):
        load_petab(school.yaml)


def test_a_refusal_from_inside_amici_is_an_input_error(folder, school):
    symbol = "http://www.sbml.org/sbml/symbols/delay"
    delay = f'<csymbol encoding="text" definitionURL="{symbol}">delay</csymbol>'
    delayed = f"<apply>{delay}<ci>I</ci><cn>1</cn></apply>"
    school.write("model.xml", re.sub(r"<ci>\s*I\s*</ci>", delayed, school.text("model.xml")))
    with pytest.raises(InputError, match=r"AMICI cannot import this problem.*delay"):
        load_petab(school.yaml)
    assert cache.list_builds() == []


@pytest.mark.parametrize(
    ("example", "name", "old", "new", "rebuilds"),
    [
        ("school", "model.xml", "<ci> gamma </ci>", "<ci> beta </ci>", True),
        ("school", "model.xml", '"763"', '"764"', True),
        ("school", "observables.tsv", "\tI\t", "\tS\t", True),
        ("school", "observables.tsv", "15", "16", True),
        (
            "school",
            "observables.tsv",
            "\ninfected\tI\t15",
            "\tnoiseDistribution\ninfected\tI\t15\tlaplace",
            True,
        ),
        ("school", "parameters.tsv", "0.5\t1", "0.5\t0", True),
        ("school", "conditions.tsv", "\noutbreak", "\tS\noutbreak\t700", True),
        ("school", "measurements.tsv", "\t6\t291", "\t6.5\t290", False),
        ("school", "parameters.tsv", "log10\t0.01\t10\t0.5", "lin\t0\t5\t0.4", False),
        ("school", "conditions.tsv", "outbreak", "outbreak\nanother", False),
        ("doses", "conditions.tsv", "gut\t20", "gut\t21", True),
        ("doses", "experiments.tsv", "dose_20", "dose_20\nhigh\t4\tdose_10", True),
        ("doses", "observables.tsv", "\tsigma", "\t2 * sigma", True),
        ("doses", "parameters.tsv", "5\ttrue", "5\tfalse", True),
        ("doses", "measurements.tsv", "8.44", "8.45", False),
        ("doses", "parameters.tsv", "1\t50\t5", "2\t60\t6", False),
    ],
)
def test_only_what_is_compiled_in_names_a_build(request, example, name, old, new, rebuilds):
    copy = request.getfixturevalue(example)
    with captured():
        before = build_name(copy.read())
        copy.replace(name, old, new)
        assert (build_name(copy.read()) != before) == rebuilds


def test_a_build_has_the_same_name_in_every_run(doses):
    names = ["a", "b", "c", "d", "e"]
    doses.replace("conditions.tsv", "gut\t20", "gut\t" + " + ".join(names))
    rows = "".join(f"{name}\t0\t9\t4\ttrue\n" for name in names)
    doses.write("parameters.tsv", doses.text("parameters.tsv") + rows)
    code = (
        "import sys; from pypesto_identifiability.adapters.petab import check, fingerprint\n"
        "print(fingerprint.build_name(check.read_petab(sys.argv[1])[0]))"
    )
    other_run = subprocess.run(
        [sys.executable, "-c", code, doses.yaml],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONHASHSEED": "1"},
    )
    with captured():
        assert other_run.stdout.strip() == build_name(doses.read())


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_a_terminated_build_leaves_no_process(folder, school):
    code = "import sys, pypesto_identifiability as pid; pid.load_petab(sys.argv[1])"
    with subprocess.Popen([sys.executable, "-c", code, school.yaml]) as process:
        parent, children = psutil.Process(process.pid), []
        # The script that builds, and the tools that it has started.
        while process.poll() is None and len(children) < 3:
            time.sleep(0.1)
            children = parent.children(recursive=True)
        process.terminate()
    assert len(children) >= 3
    deadline = time.monotonic() + 60
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(is_running, children))
    assert not list(folder.rglob("*.so"))


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
