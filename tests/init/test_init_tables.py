"""What `init_petab` writes for tables as people keep them. Nothing is compiled here."""

import io

import openpyxl
import pandas as pd
import pytest

import pypesto_identifiability as pid
from pypesto_identifiability.cli.commands import app

PK = {"observables": {"DV": "Cp"}, "dose_into": "gut"}
CHAIN = "A -> B; k1 * A; B -> ; k2 * B; A = 10; k1 = 0.5; k2 = 0.1"
WIDE = "ID,time,gut,WT,Cp|1,1,100,60,1.5|1,4,100,60,2.25|2,1,50,80,0.5|2,4,50,80,"
NONMEM = (
    "ID,TIME,AMT,DV,EVID,MDV,CMT,WT|1,0,100,.,1,1,1,60|1,1,.,1.5,0,0,2,60|1,4,.,2.25,0,0,2,60|"
    "2,0,50,.,1,1,1,80|2,1,.,0.5,0,0,2,80|2,4,.,.,0,1,2,80"
)
SAMPLES = ["ID_1 1 1.5", "ID_1 4 2.25", "ID_2 1 0.5"]
CHANGES = ["ID_1 0 WT=60", "ID_1 0 gut=100", "ID_2 0 WT=80", "ID_2 0 gut=50"]


def samples(written):
    return written.rows("measurement", "experimentId", "time", "measurement")


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (WIDE, {}),
        (NONMEM, PK),
        (pd.read_csv(io.StringIO(NONMEM.replace("|", "\n")), na_values="."), PK),
        (NONMEM.replace(",", "  "), PK),
        (NONMEM.replace(",", ";").replace(".5", ",5").replace(".25", ",25"), PK),
        ("# study 7, part B|#" + NONMEM.replace("|2,0", "|# moved, see notes|2,0"), PK),
        ("C," + NONMEM.replace("|", "|.,") + "|C,2,9,.,77,0,0,2,80", PK),
        (NONMEM.replace(".,1,1,1", "0,101,1,1"), PK),
        (
            NONMEM.replace("1,1,1,", "1,1,gut,")
            .replace(",2,60", ",Cp,60")
            .replace(",2,80", ",Cp,80"),
            {},
        ),
        (
            "ID,time,observable,value,gut,WT|1,1,Cp,1.5,100,60|1,4,Cp,2.25,100,60|2,1,Cp,.5,50,80",
            {},
        ),
        (WIDE.replace("time,gut,WT,Cp", "Time (h),Gut [mg],wt (kg),Cp (mg/L)"), {}),
        ("Plasma levels||" + WIDE.replace("Cp|", "Cp|,h,mg,kg,mg/L|"), {}),
        (WIDE.replace("|1,", "|1.0,", 1).replace("1,4,100,60", "01,4,,") + "NA", {}),
        (
            WIDE.replace("ID,time,gut,WT,Cp", "Tier,Zeit,Dosis,WT,Konz"),
            {
                "columns": {"Tier": "ID", "Zeit": "time", "Dosis": "gut"},
                "observables": {"Konz": "Cp"},
            },
        ),
    ],
)
def test_every_form_of_the_same_data_gives_the_same_problem(init, table, options):
    written = init(table, **options)
    assert samples(written) == SAMPLES
    assert sorted(written.changes) == CHANGES
    assert written.rows("observable", "observableFormula", "noiseFormula") == ["Cp sigma"]
    assert written.rows("parameter") == [
        "ka 0.01 100 1 true",
        "CL 0.05 500 5 true",
        "V 0.5 5000 50 true",
        "sigma 0.0005 20 0.2 true",
    ]


def test_a_workbook(init, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "data.xlsx"
    rows = [["Levels"], [], ["ID", "time", "gut", "WT", "Cp"], [1, 1, 100, 60, 1.234]]
    for row in [*rows, [1, 4, 100, 60, "<0.1"]]:
        book.active.append(row)
    book.create_sheet("empty")
    book.save(path)
    assert samples(init(path)) == ["ID_1 1 1.234", "ID_1 4 0.1"]
    book["empty"].append(["time", "Cp"])
    book.active["E5"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(pid.InputError, match=r"'Sheet' and 'empty'\. Choose one with --sheet"):
        init(path)
    with pytest.raises(pid.InputError, match="row 5: Cp '#DIV/0!' is a spreadsheet's error"):
        init(path, sheet="Sheet")


def test_doses_repeat_add_up_and_keep_their_order_with_samples(init):
    written = init(
        "TIME,AMT,II,ADDL,DV|0,.,.,.,0.1|0,100,0.1,3,.|0,20,.,.,.|0,.,.,.,2|0.3,.,.,.,3|"
        "5,10,.,.,.|5,.,.,.,4",
        **PK,
    )
    assert written.changes == [
        "all 1e-09 gut=gut + 120",
        "all 0.1 gut=gut + 100",
        "all 0.2 gut=gut + 100",
        "all 0.300000001 gut=gut + 100",
        "all 5 gut=gut + 10",
    ]
    assert samples(written) == ["all 0 0.1", "all 1e-09 2", "all 0.3 3", "all 5 4"]
    assert written.rows("experiment")[0] == "all 0"


def test_infusions_overlap_and_compartments_are_told_by_flags(init):
    written = init(
        "TIME,AMT,RATE,CMT,DV|0,100,50,2,.|1,30,10,2,.|1,7,0,1,.|2,.,.,2,1|2,.,.,1,5",
        observables={"2": "Cp", "DV_1": "gut"},
        dose_into={1: "gut", 2: "central"},
    )
    assert written.changes == [
        "all 0 central_rate=50",
        "all 1 gut=gut + 7",
        "all 1 central_rate=60",
        "all 2 central_rate=10",
        "all 4 central_rate=0",
    ]
    assert written.rows("measurement") == ["DV_1 all 2 5", "DV_2 all 2 1"]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("time,B,CENS|1,3,0|9,0.2,1", {}),
        ("time,B,BLQ|1,3,0|9,0.2,1", {}),
        ("time,B,BLQ,LLOQ|1,3,no,0.2|9,0.1,yes,0.2", {}),
        ("time,B,BLQ|1,3,0|9,.,1", {"loq": 0.2}),
        ("time,B|1,3|9,BLQ", {"loq": 0.2}),
        ("time;B|1;3|9;< 0,2", {}),
    ],
)
def test_a_value_below_the_limit(init, table, options):
    rows = init(table, CHAIN, **options).rows("measurement")
    assert rows == ["obs_B all 1 3", "obs_B all 9 0.2 left-censored 0.2"]


def test_without_an_id_each_setting_is_a_condition(init):
    written = init("t,A,B|1,1,0.3|2,1,0.5|1,2.5,0.8|2,2.5,1.2", CHAIN)
    assert written.changes == ["A_1 0 A=1", "A_2_5 0 A=2.5"]
    assert "If it is measured, add --observable A=A" in written.said
    both = init("t,A,B|1,6,3|2,4,5|3,4,5", CHAIN)
    assert both.rows("observable", "observableFormula", "noiseFormula") == [
        "A sigma_A",
        "B sigma_B",
    ]


def test_ids_become_valid_and_stay_distinct(init):
    table = "Subject,time,B,sex|A-1,1,1,f|A-1,2,2,f|A 1,1,3,m|Müller,1,4,m|007,1,5,f|nobody,1,.,f"
    written = init(table, CHAIN, per_subject=["k1"], estimate=["A"])
    assert written.changes == [
        "Subject_A_1 0 k1=k1_A_1",
        "Subject_A_1_ 0 k1=k1_A_1_",
        "Subject_Muller 0 k1=k1_Muller",
        "Subject_007 0 k1=k1_007",
    ]
    assert written.rows("parameter")[:2] == ["k2 0.001 10 0.1 false", "A_0 0.1 1000 10 true"]
    assert "no such name: sex" in written.said
    assert "no measurement: Subject_nobody" in written.said


def test_a_formula_may_read_a_column_and_a_new_parameter(init):
    written = init(
        "ID,time,OD,cells|1,1,2,30|1,2,3,30",
        CHAIN,
        observables={"OD": "scale * B**2 / cells"},
        estimate=["scale", "k1"],
        noise="log",
    )
    assert written.changes == ["ID_1 0 cells=30"]
    assert written.rows("observable") == ["OD scale * B^2 / cells sigma log-normal"]
    assert "scale 0.001 1000 1 true" in written.rows("parameter")


def test_a_dose_into_a_concentration_is_divided_by_any_volume_but_a_fixed_1(init):
    model = "compartment V = 1; species C in V; C -> ; k * C * V; k = 1"
    table = "ID,TIME,AMT,C|1,0,5,.|1,1,.,2|1,2,.,1"
    assert init(table, model).changes == ["ID_1 0 C=5"]
    sized = init(table.replace("ID,", "ID,V,").replace("|1,", "|1,3,"), model)
    assert sized.changes == ["ID_1 0 V=3", "ID_1 1e-09 C=C + 5 / V"]


def test_a_long_tables_names_may_differ_in_letter_case(init):
    written = init("time,variable,value|1,B,3|2,b,4", CHAIN)
    assert written.rows("measurement") == ["obs_B all 1 3", "obs_B all 2 4"]


def test_signs_and_letter_case_tell_names_apart(init):
    written = init("group,t,T|+IL6,1,3|+IL6,2,2|-IL6,1,4", "T' = -k * T; T = 5; k = 1")
    assert samples(written) == ["group_plus_IL6 1 3", "group_plus_IL6 2 2", "group_minus_IL6 1 4"]


def test_replicates_in_columns(init):
    written = init("time,r1,r2|1,3,4|2,5,6", CHAIN, columns={"r1": "B", "r2": "B"})
    assert samples(written) == ["all 1 3", "all 1 4", "all 2 5", "all 2 6"]


def test_bounds_of_shared_own_and_noise_parameters(init):
    bounds = {"V": (10, 500), "ka": (4, 9), "ka_2": (0, 2), "sigma": (0.1, 1), "central": (1, 4)}
    written = init(NONMEM, per_subject="ka", estimate=["V", "central"], bounds=bounds, **PK)
    table = written["parameter"].set_index("parameterId").query("estimate == 'true'")
    found = table[["lowerBound", "nominalValue", "upperBound"]].astype(float)
    expected = [[10, 50, 500], [1, 2, 4], [4, 6, 9], [0, 1, 2], [0.1, 0.2, 1]]
    assert found.to_numpy().tolist() == expected
    assert "(ka_1 to ka_2), from 6, between 4 and 9" in written.said
    assert "ka_2, from 1, between 0 and 2" in written.said


@pytest.mark.parametrize(
    ("bounds", "cause"),
    [
        ({"Vd": (1, 2)}, "no estimated parameter 'Vd'"),
        ({"WT": (1, 2)}, "no estimated parameter 'WT'"),
        ({"CL": (1, 2)}, "CL is not estimated"),
        ({"V": (2, 1)}, "a lower and a higher number"),
        ({"V": 10}, "a lower and a higher number"),
        ({"V": (10, float("inf"))}, "must be finite"),
        ({"sigma": (-1, 1)}, "cannot be negative"),
        ([10, 20], "takes a mapping"),
    ],
)
def test_faulty_bounds(init, bounds, cause):
    with pytest.raises(pid.InputError, match=cause):
        init(NONMEM, estimate="V", bounds=bounds, **PK)


def test_the_command_passes_bounds_on(examples, tmp_path, capsys):
    files = [str(examples / "repeated_doses" / name) for name in ("model.ant", "data.csv")]
    flags = "--observable DV=Cp --dose-into gut --bounds V=10:500,CL=1:20 --bounds ka=0.5:8"
    app(["init", *files, "-o", str(tmp_path), *flags.split()], standalone_mode=False)
    table = pd.read_csv(tmp_path / "parameters.tsv", sep="\t", index_col=0)
    found = table.loc[["V", "CL", "ka"], ["lowerBound", "upperBound"]]
    assert found.to_numpy().tolist() == [[10, 500], [1, 20], [0.5, 8]]
    assert "V, from 50, between 10 and 500" in capsys.readouterr().out


def dosed(titles, dose, sample):
    return f"ID,TIME,AMT,DV,{titles}|1,0,100,.,{dose}|1,1,.,2,{sample}"


def test_a_column_that_is_not_handled_may_hold_zeros_or_be_ignored(init):
    assert samples(init(dosed("SS", 0, "."), **PK)) == ["ID_1 1 2"]
    assert "Ignored: X and Y" in init(dosed("X,Y", "1,1", "2,2"), ignore="X,Y", **PK).said


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (dosed("SS", 1, 0), PK, "'SS': row 2 uses it. Doses at a steady state"),
        (dosed("DATE", "1/2", "1/2"), PK, "'DATE'.*Dates are not handled"),
        (dosed("EVID", 4, 0), PK, "row 2: EVID 4 is a reset event"),
        (dosed("EVID", 10101, 0), PK, "EVID 10101 is not handled"),
        (dosed("EVID", 0, 0), PK, "has a dose, but EVID 0"),
        (dosed("EVID,CMT", "201,1", "0,2"), PK, "doses compartment 2, but CMT is 1"),
        (dosed("RATE", -1, 0), PK, "RATE -1 leaves the infusion's rate"),
        (dosed("RATE", -2, 0), PK, "RATE -2 leaves the infusion's duration"),
        (dosed("ADDL", 3, 0), PK, "ADDL needs an II"),
        (dosed("II", 12, 0), PK, "II needs a column ADDL"),
        (dosed("II,ADDL", "1,1e9", "0,0"), PK, "ADDL must be a count"),
        (dosed("WT", 60, 62), PK, "60 in row 2 to 62 in row 3. A covariate that varies in time"),
        (dosed("WT", ".", "."), PK, "sets WT, and has no value for ID_1"),
        (dosed("WT", -99, -99), PK, "WT is -99. If that stands for a missing value"),
        (dosed("CRCL", 60, 62), PK, "'CRCL': it varies.*--ignore 'CRCL'"),
        (dosed("MDV", 1, 2), PK, "MDV must be 0 or 1"),
        (dosed("CMT", "central", 2), PK, "--dose-into says gut, but"),
        (dosed("CMT", 1, 2) + "|1,2,5,.,2", PK, "--dose-into 1=STATE,2=STATE"),
        (dosed("CMT", 1, 2) + "|1,2,.,3,3", PK, "--observable 'DV_2=FORMULA' --obs"),
        (dosed("CMT", "gut", "central"), {}, "not clear what 'central' measures"),
        (dosed("WT", 1, 1) + "|1,0,100,.,1", PK, "the time goes back at the dose in row 4"),
        (dosed("WT", 1, 1) + "|C1,2,.,3,1", PK, "'C1' may be a comment"),
        (dosed("WT", 1, 1) + "|,2,.,3,1", PK, "row 4: ID has no value"),
        ("TIME,AMT,DV|0,100,3", PK, "both a dose and a measured value"),
        ("TIME,AMT,DV|0,100,.|08:30,.,3", PK, "row 3: TIME '08:30' is a date or a time of day"),
        ("TIME,AMT,DV|0,100,.|1,.,BLQ", PK, "Give it with --loq"),
        ("TIME,AMT,DV|0,100,.|1,.,n.d.", PK, "row 3: DV 'n.d.' is not a number"),
        ("TIME;AMT;DV|0;100;.|1;.;1.234", PK, "'1.234' is ambiguous"),
        ("TIME AMT DV|0 100 .|1 3", PK, "row 3: a cell is lacking"),
        ("TIME,AMT,DV|0,100,.|0,.,1", PK | {"noise": "proportional"}, "0 at every measurement"),
        (
            NONMEM + "|2,0,.,1,0,0,2,80",
            PK | {"noise": "proportional"},
            "row 8: the model is still 0",
        ),
        (NONMEM + "|2,9,.,0,0,0,2,80", PK | {"noise": "log"}, "row 8: the value has no logarithm"),
        (NONMEM, {"dose_into": "gut"}, "as in --observable 'DV=Cp'"),
        (NONMEM, {"observables": {"DV": "Cp"}}, "--dose-into STATE. The states: gut and central"),
        (NONMEM, PK | {"dose_into": "gutt"}, "no state 'gutt'. Did you mean 'gut'"),
        (NONMEM, PK | {"observables": {"DV": "central / (V"}}, "DV: The formula .* cannot be read"),
        (NONMEM, PK | {"observables": {"DV": "centrl / V"}}, "Did you mean 'central'"),
        (NONMEM, PK | {"observables": {"conc": "Cp"}}, "no measured column or observable 'conc'"),
        (NONMEM, PK | {"per_subject": "WT"}, "A column sets WT"),
        (NONMEM, PK | {"estimate": "Cp"}, "The model computes Cp"),
        (NONMEM, PK | {"estimate": "Ka"}, "Did you mean 'ka'"),
        (NONMEM, PK | {"noise": "lognormal"}, "no noise 'lognormal'"),
        (WIDE, {"dose_into": "gut"}, "the table has no doses"),
        ("time,Cp|1,2|2,3", {}, "The model is 0 at every measurement"),
        ("time,Cp|1,2|2,3", {"per_subject": "ka"}, "needs a table with several subjects"),
        ("time,Cp|-1,2|2,3", {}, "row 2 has the time -1"),
        ("time,conc|1,2|2,3", {}, "--observable 'conc=FORMULA'"),
        ("time,Cp,Dose|1,2,5|2,3,5", {}, "--column 'Dose=AMT'"),
        ("time,Cp,WT|1,2,60|2,3,61", {}, "a covariate that varies in time"),
        ("time,Cp,strain|1,2,wt|2,3,wt|1,2,ko", {}, "--column 'strain=ID'"),
        ("time,Cp (mean),Cp (SD)|1,2,1|2,3,1", {}, "both stand for Cp"),
        ("time,variable,value,unit|1,Cp,2,mg/L|2,Cp,3,ug/L", {}, "Units are not converted"),
        ("group,time,Cp|Low,1,2|low,2,3", {}, "'low' and 'Low' look like one"),
        (WIDE + "|Total,10,300,280,4.25", {}, "'Total' may be a comment or a summary"),
        ("Zeit,Cp|1,2", {}, "--column COLUMN=time"),
        ("time,Cp", {}, "no data below the header"),
    ],
)
def test_what_is_ambiguous_or_not_handled_is_refused_by_name(init, table, options, cause):
    with pytest.raises(pid.InputError, match=cause):
        init(table, **options)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("dB/dt = -k * B", "line 1: syntax error.*an equation is A' = "),
        ("A -> B; ; A = 1", "has no rate"),
        ("k = 1  # in µM\nB' = -kβ * B", "line 2 has 'β'"),
        ("k = 1", "no reactions and no equations"),
        ("B' = k * t; k = 1", "If it stands for the time, write time"),
        ("A' = -k * A; A = 1; B = A / 2; k = 1", "write := for what holds at all times"),
        ("<sbml>", "not well-formed XML"),
    ],
)
def test_a_fault_of_the_model_is_named(init, model, cause):
    with pytest.raises(pid.InputError, match=cause):
        init("time,y|1,2|2,3", model, observables={"y": "B"})
