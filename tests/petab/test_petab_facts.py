"""What a loaded problem knows of itself, and what it says about its input."""

import copy
import pickle

import pypesto
import pytest
from pypesto.store import ProblemHDF5Reader, ProblemHDF5Writer

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.amici.builders import is_built_by_us
from pypesto_identifiability.adapters.petab.messages import warning_remarks


@pytest.mark.parametrize("name", ["product_ridge", "two_doses"])
def test_the_facts_survive_a_copy_a_pickle_and_pypestos_store(load_example, tmp_path, name):
    loaded = load_example(name)
    problem, x = pid.variant(loaded, known_limits=loaded.x_names[0]), loaded.x_guesses[0]
    for other in (copy.deepcopy(problem), pickle.loads(pickle.dumps(problem))):
        assert (other.name, other.source, other.lineage) == (name, loaded.source, problem.lineage)
        assert other.objective(x) == loaded.objective(x)
        assert is_built_by_us(other.objective)
    ProblemHDF5Writer(tmp_path / "problem.h5").write(problem)
    assert ProblemHDF5Reader(tmp_path / "problem.h5").read().name == name


def test_a_users_own_problem_keeps_its_attributes_in_a_variant():
    problem = pypesto.Problem(pypesto.Objective(fun=lambda x: x @ x), [-1, -1], [1, 1])
    problem.name, problem.owner = "mine", "me"
    smaller = pid.variant(problem, fix={"x0": 0})
    assert (smaller.name, smaller.owner, smaller.remarks) == ("mine", "me", ())
    assert not hasattr(problem, "lineage")


def test_a_warning_is_passed_on_once():
    texts = [*(f"Event `{name}` has `late`." for name in "abc"), "Known.", "New.", "New."]
    assert warning_remarks("the importer", texts, ["petab warns: Known."]) == [
        "the importer warns: Event `a` has `late`. The same holds for `b`, `c`.",
        "the importer warns: New.",
    ]


def test_a_long_message_of_the_linter_is_whole(school):
    """It names each parameter that both a condition and the parameter table set."""
    names = [f"a_rather_long_name_of_a_parameter_{number}" for number in range(30)]
    listed = "".join(f'<parameter id="{name}" value="1" constant="true"/>' for name in names)
    school.replace("model.xml", "<listOfParameters>", f"<listOfParameters>{listed}")
    rows = "".join(f"{name}\tlin\t0\t2\t1\t1\n" for name in names)
    school.write("parameters.tsv", school.text("parameters.tsv") + rows)
    school.table("conditions.tsv", "|".join(["conditionId", *names]), "outbreak" + "|1" * 30)
    refusal = school.refusal()
    assert "petab's linter" in refusal
    assert all(f"'{name}'" in refusal for name in names)
