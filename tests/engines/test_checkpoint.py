import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engines import jobs
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from pypesto.engine import MultiThreadEngine

from pypesto_identifiability.adapters.amici.settings import SolverState
from pypesto_identifiability.adapters.engines.checkpoint import Checkpoint, clear_checkpoint
from pypesto_identifiability.adapters.engines.codec import decode, digests, encode
from pypesto_identifiability.adapters.engines.process import ProcessEngine
from pypesto_identifiability.adapters.engines.scheduler import Scheduler
from pypesto_identifiability.core.errors import InputError
from pypesto_identifiability.core.tasks import TaskFailure
from pypesto_identifiability.core.vocabulary import Verdict

FINGERPRINT = {"problem": "0123456789abcdef" * 4, "level": 0.95, "parameters": ("a", "b")}
SQUARES = [0, 1, 4, 9, 16, 25]


def squares(folder, engine=None):
    """The results, and the arguments that had to be computed."""
    log = folder.parent / "log"
    log.unlink(missing_ok=True)
    with Scheduler(engine, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
        results = scheduler.run("squares", log, jobs.logged_square, range(6))
    return results, sorted(map(int, jobs.lines(log)))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved [1]"


@pytest.mark.parametrize("engine", [None, MultiThreadEngine(2), ProcessEngine(2, "fork")])
def test_saved_tasks_are_not_run_again_on_any_engine(engine, folder):
    assert squares(folder, engine) == (SQUARES, [0, 1, 2, 3, 4, 5])
    assert squares(folder) == (SQUARES, [])


def test_each_task_is_saved_as_it_ends(folder):
    def run(function):
        with Scheduler(None, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
            return scheduler.run("stage", function, jobs.apply, range(5))

    if (pid := os.fork()) == 0:
        try:
            run(lambda n: "first" if n < 3 else os.kill(os.getpid(), signal.SIGKILL))
        finally:
            os._exit(1)
    os.waitpid(pid, 0)
    assert run(lambda n: "second") == 3 * ["first"] + 2 * ["second"]


def test_a_repeated_stage_has_results_of_its_own(folder):
    def run(first, second):
        with Scheduler(None, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
            return [scheduler.run("stage", each, jobs.apply, [-2]) for each in (first, second)]

    assert run(abs, str) == run(None, None) == [[2], ["-2"]]


def test_work_built_on_a_failure_is_kept_only_while_it_fails(folder):
    def run(first, label):
        checkpoint = Checkpoint(folder, FINGERPRINT)
        with Scheduler(ProcessEngine(1, "fork"), checkpoint=checkpoint) as scheduler:
            found = scheduler.run("fit", first, jobs.apply, [1, 2])
            best = max(each for each in found if not isinstance(each, TaskFailure))
            return scheduler.run("trace", lambda _: (best, label), jobs.apply, [0])

    def dies_on_two(n):
        return n if n == 1 else os._exit(1)

    assert run(dies_on_two, "first") == [(1, "first")]
    assert run(dies_on_two, "second") == [(1, "first")]
    assert run(abs, "third") == [(2, "third")]


def test_other_arguments_do_not_get_saved_results(folder):
    for arguments in [1, 2], [1, 3]:
        with Scheduler(None, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
            assert scheduler.run("stage", float, jobs.apply, arguments) == arguments


def test_another_fingerprint_is_refused_and_nothing_is_lost(folder):
    squares(folder)
    other = FINGERPRINT | {"problem": "f" * 64, "level": 0.9, "seed": 1}
    with pytest.raises(InputError) as caught:
        Checkpoint(folder, other)
    message = str(caught.value)
    assert "level (0.95 then, 0.9 now), problem, seed (unset then, 1 now)." in message
    assert "--fresh" in message
    assert squares(folder) == (SQUARES, [])
    clear_checkpoint(folder)
    Checkpoint(folder, other)


def test_a_damaged_fingerprint_does_not_let_other_work_in(folder):
    squares(folder)
    [log] = folder.iterdir()
    log.write_bytes(b"x" + log.read_bytes())
    with Scheduler(None, checkpoint=Checkpoint(folder, {"level": 0.5})) as scheduler:
        scheduler.run("squares", folder / "log", jobs.logged_square, range(6))
    assert len(jobs.lines(folder / "log")) == 6


@pytest.mark.parametrize(
    ("damage", "recomputed"),
    [
        (lambda text: text[:-2], [5]),
        (lambda text: text.replace(b" 9\n", b" 8\n"), [3]),
        (lambda text: text.replace(b" 4\n", b" \xff\x00\n"), [2]),
        (lambda text: b"", [0, 1, 2, 3, 4, 5]),
    ],
    ids=["cut short", "another digit", "binary", "emptied"],
)
def test_a_damaged_entry_is_computed_again(damage, recomputed, folder):
    squares(folder)
    [log] = folder.iterdir()
    log.write_bytes(damage(log.read_bytes()))
    assert squares(folder) == (SQUARES, recomputed)
    assert squares(folder) == (SQUARES, [])


def test_runs_can_share_a_folder(folder):
    def run(function):
        with Scheduler(None, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
            return scheduler.run("stage", function, jobs.apply, range(300))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, 4 * [str])) == 4 * [list(map(str, range(300)))]
    assert run(None) == list(map(str, range(300)))


def test_a_run_outlasts_the_clearing_of_its_folder(folder):
    checkpoint = Checkpoint(folder, FINGERPRINT)
    with Scheduler(None, checkpoint=checkpoint) as scheduler:
        assert scheduler.run("s", lambda n: checkpoint.clear() or n, jobs.apply, [1, 2]) == [1, 2]
    with pytest.raises(InputError, match="another run"):
        Checkpoint(folder, {})


def test_a_run_goes_on_when_it_cannot_save(folder, caplog):
    with Scheduler(None, checkpoint=Checkpoint(folder, FINGERPRINT)) as scheduler:
        shutil.rmtree(folder)
        folder.touch()
        assert scheduler.run("stage", abs, jobs.apply, [-1, -2]) == [1, 2]
    assert caplog.text.count("not saved") == 1


def test_clearing_removes_only_our_files(folder):
    squares(folder)
    (folder / "notes.json").write_text("mine")
    Checkpoint(folder, FINGERPRINT).clear()
    assert [path.name for path in folder.iterdir()] == ["notes.json"]
    (folder / "notes.json").unlink()
    clear_checkpoint(folder)
    assert not folder.exists()
    clear_checkpoint(folder)


def test_a_file_in_place_of_the_folder_is_refused(folder):
    folder.write_text("mine")
    with pytest.raises(InputError, match="cannot be saved"):
        Checkpoint(folder, FINGERPRINT)
    assert folder.read_text() == "mine"


KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(Verdict)
DTYPES = st.sampled_from([np.float64, np.float32, np.int64, np.bool_])
RESULTS = st.recursive(
    KEYS
    | st.floats()
    | st.binary()
    | st.complex_numbers()
    | st.floats().map(np.float64)
    | st.booleans().map(np.bool_)
    | hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, min_side=0, max_side=3)).map(np.transpose),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.frozensets(KEYS)
        | st.dictionaries(KEYS, inner)
        | st.builds(TaskFailure, inner)
        | st.builds(SolverState, inner, inner)
    ),
    max_leaves=8,
)


def anatomy(value):
    """Something that compares equal only for the same types and the same numbers."""
    if isinstance(value, np.ndarray):
        parts = value.dtype, value.shape, value.tobytes(), value.flags.writeable
    elif isinstance(value, TaskFailure):
        parts = anatomy(value.reason)
    elif isinstance(value, list | tuple | dict):
        parts = [anatomy(part) for part in (value.items() if isinstance(value, dict) else value)]
    else:
        parts = value if isinstance(value, frozenset) else repr(value)
    return type(value), parts


@settings(derandomize=True, deadline=None, max_examples=200)
@given(RESULTS)
def test_results_come_back_exactly(result):
    assert anatomy(decode(json.loads(json.dumps(encode(result))))) == anatomy(result)


@pytest.mark.parametrize("result", [print, object(), np.array([None]), jobs.Tracked("log")])
def test_what_cannot_come_back_is_not_saved(result):
    with pytest.raises(TypeError, match="cannot hold"):
        encode(result)


@pytest.mark.parametrize(
    "data",
    [
        ["record", ["engines.jobs", "Tracked"], {"log": "log"}],
        ["record", ["pypesto_identifiability.adapters.engines.checkpoint", "Checkpoint"], {}],
        ["enum", ["pypesto_identifiability.adapters.engines.checkpoint", "clear_checkpoint"], "x"],
        ["record", ["pypesto_identifiability.core.tasks", "TaskFailure"], {"renamed": "x"}],
        ["record", ["colorsys_not_imported", "Anything"], {}],
    ],
)
def test_only_our_own_records_are_loaded(data):
    modules = set(sys.modules)
    with pytest.raises(ValueError, match="is not a"):
        decode(data)
    assert set(sys.modules) == modules


def test_an_array_of_python_objects_is_not_loaded():
    with pytest.raises(ValueError, match="OBJECT"):
        decode(["array", ["|O", [1], "C"], encode(bytes(8))])


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_keeps_its_order_in_memory_and_can_be_changed(order):
    matrix = np.arange(6.0).reshape(2, 3).copy(order)
    found = decode(encode(matrix))
    assert (found.tolist(), found.strides) == (matrix.tolist(), matrix.strides)
    assert found.flags.writeable


def test_arguments_are_told_apart_by_their_content_alone():
    shared, other = np.zeros((3, 2)), np.zeros((3, 2))
    other[2, 1] = 1e-300
    distinct = [(shared, 1), (shared, 1.0), (other, 1), (shared.reshape(2, 3), 1), [shared, 1], 1]
    assert len(set(digests(distinct))) == len(distinct)
    assert digests([(shared.copy(), 1), (shared, print)]) == [digests(distinct)[0], ""]
