"""Tables as people save them give the same problem as clean ones, or a message."""

import sys

import pandas as pd
import petab.v1
import petab.v2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pypesto_identifiability.adapters.petab.check import check_petab, read_petab
from pypesto_identifiability.adapters.petab.files import read_text
from pypesto_identifiability.adapters.petab.findings import FaultError
from pypesto_identifiability.adapters.petab.numerals import decimal_marks, standard_number
from pypesto_identifiability.cli import main

HEADER = "observableId|simulationConditionId|time|measurement"


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def header_and_body(text):
    header, body = text.split("\n", 1)
    return header + "\n", body


HABITS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "commas": lambda text: text.replace("\t", ","),
    "semicolons": lambda text: text.replace("\t", ";"),
    "decimal commas": lambda text: text.replace(".", ","),
    "German Excel": lambda text: "sep=;\n" + text.replace("\t", ";").replace(".", ","),
    "quoted decimal commas": each_line(
        lambda line: ",".join(f'"{cell}"' for cell in line.replace(".", ",").split("\t"))
    ),
    "title": lambda text: "Table 1, as of May\t\t\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\t\t\n\n"),
    "trailing tabs": each_line(lambda line: line + "\t\t"),
    "spaces": each_line(lambda line: " " + line.replace("\t", " \t\xa0") + " "),
    "upper case header": lambda text: header_and_body(text)[0].upper() + header_and_body(text)[1],
    "keywords": lambda text: text.replace("log10", "Log10").replace("true", "TRUE"),
    "comment": lambda text: text + "# checked twice\n",
    "repeated header": lambda text: text + header_and_body(text)[0],
}


def frames(problem):
    kinds = ["parameter", "observable", "measurement", "condition", "experiment"]
    return {kind: getattr(problem, f"{kind}_df", pd.DataFrame()).to_csv() for kind in kinds}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_changes_nothing(school, doses, habit):
    for copy in (school, doses):
        clean = frames(copy.read())
        for table in copy.folder.glob("*.tsv"):
            copy.write(table.name, HABITS[habit](copy.text(table.name)))
        saved = {file: file.read_bytes() for file in copy.folder.iterdir()}
        assert frames(copy.read()) == clean
        assert {file: file.read_bytes() for file in copy.folder.iterdir()} == saved


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_every_file_may_have_another_encoding(school, encoding):
    school.table("conditions.tsv", "conditionId|conditionName", "outbreak|5 µM – Größe")
    school.replace("model.xml", '<model id="boarding_school"', '<model id="m" name="école"')
    school.replace("problem.yaml", "measurements.tsv", "données.tsv")
    (school.folder / "measurements.tsv").rename(school.folder / "données.tsv")
    for file in school.folder.iterdir():
        if file.suffix != ".md":
            school.write(file.name, school.text(file.name), encoding)
    problem = school.read()
    assert problem.condition_df.loc["outbreak", "conditionName"] == "5 µM – Größe"
    assert problem.model.sbml_model.getName() == "école"
    assert len(problem.measurement_df) == 14


@pytest.mark.parametrize(
    ("word", "encoding"), [("垢阑炯亢", "utf-8"), ("é", "utf-8"), ("é", "cp1252"), ("µ", "utf-16")]
)
def test_a_tiny_file_is_decoded_rightly(tmp_path, word, encoding):
    (tmp_path / "t").write_bytes(f"id\t{word}\n".encode(encoding))
    assert read_text(tmp_path / "t", 100) == f"id\t{word}\n"


def test_a_workbook_is_refused(school):
    (school.folder / "measurements.tsv").write_bytes(b"PK\x03\x04\x14\x00\x06\x00\x08\x00\xff")
    assert "measurements.tsv: this is not text" in school.refusal()


def test_an_optional_column_in_another_case_counts(school):
    school.table(
        "observables.tsv",
        "observableId|observableFormula|noiseFormula|NoiseDistribution|observable_transformation",
        "infected|I|0,5|Laplace|LOG",
    )
    row = school.read().observable_df.loc["infected"]
    assert list(row[1:]) == [0.5, "laplace", "log"]
    assert list(row.index[2:]) == ["noiseDistribution", "observableTransformation"]
    remarks = check_petab(school.yaml).remarks
    assert "observables.tsv: the column 'NoiseDistribution' is read as noiseDistribution" in remarks


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1,234", "0,5"], 1.234),
        (["1.234", "0.5"], 1.234),
        (["0,123"], 0.123),
        (["1234,567"], 1234.567),
        (["1,234.5"], 1234.5),
        (["1.234,5"], 1234.5),
        (["1,234,567"], 1234567),
        (["91 618,242"], 91618.242),
        (["91\xa0618.242"], 91618.242),
        (["−1,5E-03"], -0.0015),
    ],
)
def test_numbers_beyond_doubt(texts, expected):
    assert float(standard_number(texts[0], decimal_marks(texts))) == expected


@pytest.mark.parametrize(
    "texts", [["1,234"], ["1,234", "0.5"], ["1.234", "0,5"], ["1,234", "0,5", "0.5"]]
)
def test_ambiguous_numbers(texts):
    with pytest.raises(FaultError, match="ambiguous"):
        standard_number(texts[0], decimal_marks(texts))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=4),
    st.sampled_from(["", ".3f", ",.0f", ",.3f", ".2e", "g"]),
    st.sampled_from([".,", ",.", ", ", ". ", ".'"]),
)
def test_a_number_is_read_rightly_or_not_at_all(values, style, marks):
    texts = [format(value, style).translate(str.maketrans(".,", marks)) for value in values]
    for value, text in zip(values, texts, strict=True):
        try:
            number = standard_number(text, decimal_marks(texts))
        except FaultError:
            assert len(text.lstrip("-")) <= 7
        else:
            assert float(number) == float(format(value, style).replace(",", ""))


def test_an_ambiguous_number_is_named_with_its_row(school):
    school.replace("measurements.tsv", "\t291\n", "\t1,291\n")
    assert "measurements.tsv, row 7: measurement '1,291' is ambiguous" in school.refusal()


def test_decimal_commas_in_lists_of_overrides(school):
    school.replace(
        "observables.tsv",
        "\tI\t",
        "\tobservableParameter1_infected * I + observableParameter2_infected\t",
    )
    header = HEADER.replace("|", ";") + ";observableParameters\n"
    school.write("measurements.tsv", header + 'infected;outbreak;1;3,5;"1,5; 0,25"\n')
    row = school.read().measurement_df.loc[0]
    assert (row["measurement"], row["observableParameters"]) == (3.5, "1.5;0.25")
    school.write("measurements.tsv", header + "infected;outbreak;1;3,5;1,5;0,25\n")
    assert "row 2: the row has more cells than the header" in school.refusal()
    school.write("measurements.tsv", header + "infected;outbreak;1;3,5;1,5\n")
    assert "row 2: infected needs 2 observableParameters" in school.refusal()


def test_an_unquoted_decimal_comma_cannot_slip_into_the_next_column(school):
    header = HEADER.replace("|", ",") + ",datasetId\n"
    school.write("measurements.tsv", header + "infected,outbreak,1,3,5,\n")
    assert "row 2: the row has more cells" in school.refusal()


def test_na_is_an_id_only_where_it_is_declared(school):
    columns = HEADER + "|preequilibrationConditionId|noiseParameters"
    school.table("measurements.tsv", columns, "infected|outbreak|1|3|NA|NA")
    assert school.read().measurement_df.iloc[0, -2:].isna().all()
    school.table("conditions.tsv", "conditionId", "NA")
    school.table("measurements.tsv", HEADER, "infected|NA|1|3")
    assert list(school.read().measurement_df["simulationConditionId"]) == ["NA"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([HEADER, "infected|1|1|3"], "row 2: simulationConditionId '1' is not a valid id"),
        (
            [HEADER, "infected|outbreak|1|#DIV/0!"],
            "row 2: measurement '#DIV/0!' is a spreadsheet's error",
        ),
        ([HEADER, "", "infected|outbreak|1|NaN"], "row 3: measurement has no value"),
        (["infected|outbreak|1|3", HEADER, "infected|outbreak|2|8"], "row 1 looks like data"),
        ([HEADER + "|Time", "infected|outbreak|1|3|2"], "the column 'time' appears twice"),
        ([HEADER + "|noiseParameter", "infected|outbreak|1|3|2"], "Did you mean noiseParameters?"),
        ([HEADER.replace("time", "times")], "lacks time. Is it misspelt as 'times'?"),
        (
            [HEADER + "|datasetId", 'infected|outbreak|1|3|"a', "infected|outbreak|2|8|b"],
            "row 2, a quotation mark",
        ),
        ([], "measurements.tsv: no header"),
    ],
)
def test_what_would_be_misread_is_refused(school, rows, cause):
    school.table("measurements.tsv", *rows)
    assert cause in school.refusal()


def test_a_v1_column_that_v2_would_skip_is_refused(doses):
    columns = "observableId|observableFormula|noiseFormula|observableTransformation"
    doses.table("observables.tsv", columns, "concentration|plasma|sigma|log")
    assert "would skip the column observableTransformation" in doses.refusal()


def test_several_files_of_one_kind_are_joined(school):
    school.write(
        "more.csv", "time;Measurement;observableId;simulationConditionId\n15;2,5;infected;outbreak"
    )
    school.replace("problem.yaml", "[measurements.tsv]", "[measurements.tsv, .\\more.csv]")
    assert list(school.read().measurement_df["measurement"][-2:]) == [5, 2.5]


def cells(frame):
    """A frame's filled cells, with numbers as floats however they are stored."""

    def parts(cell):
        try:
            return [pytest.approx(float(cell), rel=1e-14)]
        except ValueError:
            return [*map(parts, cell.split(";"))] if ";" in cell else cell.strip()

    frame = frame.reset_index(drop=frame.index.name is None)
    filled = frame.drop(columns="index", errors="ignore").stack().dropna()
    return {key: parts(cell) for key, cell in filled.items() if cell != ""}


def test_clean_problems_read_as_petab_reads_them(shared):
    paths = [
        *shared.glob("petab-benchmarks/*/*.yaml"),
        *shared.glob("petab-test-suite/*/*/_????.yaml"),
    ]
    assert len(paths) >= 22 + 51
    for path in paths:
        ours, summary, _ = read_petab(path)
        version = petab.v1 if summary.format_version == 1 else petab.v2
        theirs = version.Problem.from_yaml(path)
        names = ["parameter_df", "condition_df", "experiment_df", "measurement_df"]
        if "originalObservableId" in ours.observable_df:
            assert list(ours.measurement_df["measurement"]) == list(
                theirs.measurement_df["measurement"]
            )
            names.remove("measurement_df")
        else:
            names.append("observable_df")
        if path.parts[-3:-1] == ("v1.0.0", "0012"):
            # Its compartment is set through a parameter.
            theirs.condition_df.columns = ["compartment_size"]
        if path.parts[-3:-1] == ("v2.0.0", "0024"):
            theirs["p_uniform"].lb, theirs["p_uniform"].ub = 2.0, 8.0
            theirs["p_log_uniform"].lb, theirs["p_log_uniform"].ub = 3.0, 5.0
        for name in names:
            if getattr(theirs, name, None) is not None:
                assert cells(getattr(ours, name)) == cells(getattr(theirs, name)), (path, name)


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("more", ["", "|"])
def test_ditto_marks_swallow_no_row(school, separator, more):
    header, first, *others = school.text("measurements.tsv").replace("\t", "|").splitlines()
    rows = [f"{header}|note{more}", f"{first}|ward A", *(f'{row}|"' for row in others)]
    school.write("measurements.tsv", "\n".join(rows).replace("|", separator))
    assert 'in row 3, a quotation mark (") is not closed' in school.refusal()


@pytest.mark.parametrize(
    "error",
    ["#N/A", "#REF!", "#NAME?", "#NV", "#BEZUG!", "#¡DIV/0!", "#Н/Д", "#YOK", "#Calc!", "####"],
)
def test_an_error_value_in_the_first_column_is_no_comment(school, error):
    school.replace("measurements.tsv", "infected\toutbreak\t3", f"{error}\toutbreak\t3")
    assert f"row 4: observableId '{error}' is a spreadsheet's error value" in school.refusal()


@pytest.mark.parametrize("comment", ["#infected", "# IL", "#IL6", "##infected"])
def test_skipped_rows_and_columns_are_named(school, comment):
    school.replace("measurements.tsv", "infected\toutbreak\t3", f"{comment}\toutbreak\t3")
    school.replace("measurements.tsv", "measurement\n", "measurement\tweight\n")
    school.replace("measurements.tsv", "\t1\t3\n", "\t1\t3\t2\n")
    assert check_petab(school.yaml).remarks == (
        "measurements.tsv: rows that start with # are skipped (4)",
        "measurements.tsv: columns that are not PEtab's are skipped ('weight')",
    )


def test_a_workbook_gets_one_message(school, monkeypatch, capsys):
    (school.folder / "measurements.tsv").write_bytes(b"PK\x03\x04\x14\x00\x81\x8d\xff\x90" * 9)
    monkeypatch.setattr(sys, "argv", ["pypesto-ident", "check", str(school.yaml)])
    with pytest.raises(SystemExit):
        main()
    said = capsys.readouterr().err
    assert said.startswith("Error: ")
    assert "a workbook or an archive cannot be read" in said
