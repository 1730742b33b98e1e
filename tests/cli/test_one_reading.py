from collections import Counter

from pypesto_identifiability.adapters.pypesto import loaded
from pypesto_identifiability.adapters.pypesto.problem import EstimationProblem

FLAGS = "petab_examples/boarding_school/problem.yaml --threshold chi2 --budget 0 --n-procs 1 -o out"


def test_a_command_reads_and_hashes_its_problem_once(run, monkeypatch):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **keywords):
            calls[name] += 1
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)

    count(EstimationProblem, "__init__")
    count(EstimationProblem, "describe")
    count(loaded, "is_result_of")
    assert run(f"analyze {FLAGS} --starts 2 --parameters beta --no-rank")[0] == 0
    assert calls == {"__init__": 1, "describe": 1}
    calls.clear()
    assert run(f"predict {FLAGS} --from-result out --observable infected --times 3")[0] == 0
    # The earlier profiles come from --from-result, and again from the output folder.
    assert calls == {"__init__": 1, "describe": 1, "is_result_of": 2}
