import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
from engines import jobs

MPIEXEC = shutil.which(
    "mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
)
pytestmark = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="needs mpiexec and mpi4py"
)

SCRIPT = """
if __name__ == "__main__":
    import json, sys
    from pathlib import Path
    from engines import jobs
    from pypesto.engine.mpi_pool import MPIPoolEngine
    from pypesto_identifiability.adapters.engines.scheduler import Scheduler
    from pypesto_identifiability.adapters.petab.load import load_petab

    problem, tracked, found = load_petab(sys.argv[1]), jobs.Tracked("log"), {}
    with Scheduler(MPIPoolEngine()) as scheduler:
        points = [problem.x_guesses[0] * factor for factor in (1, 1.01, 0.99)]
        found["values"] = scheduler.run("s", problem.objective, jobs.value_and_gradient, points)
        found["files"] = scheduler.run("s", problem.objective, jobs.model_file, range(4))
    with Scheduler(MPIPoolEngine()) as scheduler:
        found["who"] = [x for _ in "ab" for x in scheduler.run("s", tracked, jobs.who, range(9))]
        try:
            scheduler.run("s", "refusals", jobs.refuse_zero, range(2000))
        except ValueError as error:
            found["error"] = repr(error)
    Path("found.json").write_text(json.dumps(found))
"""


def test_ranks_give_the_same_bits(school, examples, tmp_path, environment):
    (tmp_path / "script.py").write_text(SCRIPT)
    problem = examples / "boarding_school" / "problem.yaml"
    command = [MPIEXEC, "-n", "3", sys.executable, "-m", "mpi4py.futures", "script.py", problem]
    open_mpi = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    subprocess.run(command, cwd=tmp_path, env=environment | open_mpi, check=True, timeout=300)

    found = json.loads((tmp_path / "found.json").read_text())
    points = [school.x_guesses[0] * factor for factor in (1, 1.01, 0.99)]
    assert found["values"] == [list(jobs.value_and_gradient(school.objective, x)) for x in points]
    assert jobs.model_file(school.objective, None) not in found["files"]
    assert len({pid for (pid, _), _ in found["who"]}) == 2
    assert jobs.lines(tmp_path / "log") == ["pickled", "unpickled", "unpickled"]
    assert found["error"] == "InputError('zero is refused')"
    assert len(jobs.lines(tmp_path / "refusals")) < 1000
