"""The names in a table of candidates, as spreadsheets save them."""

import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.adapters.petab.predictions import read_candidates


def table(tmp_path, *names, separator="\t"):
    rows = [["candidate", "observable", "time"]]
    rows += [[name, "concentration", str(time)] for time, name in enumerate(names, 1)]
    path = tmp_path / "candidates.tsv"
    path.write_text("\n".join(map(separator.join, rows)))
    return path


@pytest.mark.parametrize("separator", ["\t", ";", ","])
@pytest.mark.parametrize("empty", ["", " ", '""'])
def test_a_merged_cell_is_refused_with_its_row(tmp_path, separator, empty):
    path = table(tmp_path, "early", "early", "late", empty, separator=separator)
    with pytest.raises(pid.InputError, match=r"row 5: the candidate is empty\. Write 'late' again"):
        read_candidates(path)


@pytest.mark.parametrize("ditto", ["-", "〃", "''", "NA", "#N/A"])
def test_a_mark_for_the_same_or_for_nothing_is_no_name(tmp_path, ditto):
    with pytest.raises(pid.InputError, match="row 3: the candidate is empty"):
        read_candidates(table(tmp_path, "early", ditto, "late", ditto))


def test_rows_before_the_first_name_stand_alone(tmp_path):
    groups = read_candidates(table(tmp_path, "", "", "late", "late"))[0]
    sizes = {name: len(rows) for name, rows in groups.items()}
    assert sizes == {"concentration at 1": 1, "concentration at 2": 1, "late": 2}
