"""intervals.tex under pdfLaTeX, in the narrow text of the article class and with no package."""

import re
import subprocess

import numpy as np
import pytest
from output import linear

from pypesto_identifiability.export.interval_tables import report_tables
from pypesto_identifiability.export.latex import to_latex
from pypesto_identifiability.export.tables import Table
from pypesto_identifiability.records.context import Names
from pypesto_identifiability.results import Report

ODD_NAMES = [
    *(
        "k₁",
        "ϕ",
        "φ",
        "µ",
        "Ω",
        "\N{OHM SIGN}",
        "ϵ²",
        "Kₘₐₓ",
        "Ca²⁺",
        "ά",
        "Α",
        "𝑘",
        "½",
        "Größe",
        "é°",
    ),
    *(
        "速度",
        "🙂",
        "a\u0301\u0308",
        "x\u20d7",
        "\ud7ff",
        "a%b&c#d",
        "[x]",
        "*",
        "a\\\\b",
        "~^",
        "\n",
    ),
    *(r"\input{/dev/null}", r"\sigma_{a,b}", r"k_{02->03}", r"$\alpha^2$", "{k10}", "a_{b", "}{"),
]


@pytest.fixture
def compiled(program, tmp_path):
    """Compiles tables, and gives the log. No line and no float may be too large."""

    def run(*tables):
        (tmp_path / "tables.tex").write_text("\\clearpage\n".join(map(to_latex, tables)), "ascii")
        (tmp_path / "paper.tex").write_text(
            r"\documentclass{article}\begin{document}\input{tables}\clearpage"
            r"\typeout{tables: \thetable}\end{document}"
        )
        flags = ["-interaction=nonstopmode", "-no-shell-escape", "-draftmode"]
        done = subprocess.run(
            [program("pdflatex"), *flags, "paper"], cwd=tmp_path, capture_output=True, timeout=120
        )
        log = (tmp_path / "paper.log").read_text("latin-1")
        assert done.returncode == 0, log[-2000:]
        assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)
        return log

    return run


def named(report, **names):
    problem = report.problem.model_copy(update={"names": Names(parameters=names)})
    return report.model_copy(update={"problem": problem})


def test_any_name_compiles_and_stays_apart_from_the_others(compiled):
    (table,) = report_tables(Report.of(linear.profiles(ODD_NAMES)))
    compiled(table)
    cells = [line.partition(" & ")[0] for line in to_latex(table).splitlines() if "$2$" in line]
    assert cells[:4] == [r"k\textsubscript{1}", r"$\phi$", r"$\varphi$", r"$\mu$"]
    # Only the ohm and the capital omega look alike.
    assert len(set(cells)) == len(ODD_NAMES) - 1


def test_petab_names_take_the_place_of_ids():
    report = named(Report.of(linear.profiles()), a=r"\sigma_{pErk,1}")
    code = to_latex(*report_tables(report))
    assert r"$\sigma$\textsubscript{pErk,1} & $2$" in code
    assert "\nb & $2$" in code


def test_a_letter_marks_an_open_end_and_the_caption_explains_it():
    code = to_latex(*report_tables(Report.of(linear.profiles(lower="bound"))))
    assert r"$\le$~$1.608$ (a) &" in code
    assert "(a) The interval is open: the data do not reject" in code


def test_wide_and_long_tables_fit_the_page_and_keep_their_rows(compiled):
    rng, tables = np.random.default_rng(0), []
    key = ["(bound): open.", "(unsettled): unknown."]
    numbers = ["1", "-0.0009061", "≤\xa01e-5 (bound)", "≥\xa0-1.234e-12 (unsettled)", "unknown"]
    words = ["determined", "poorly determined", "poorly determined, in 2 pieces, provisional"]
    columns = "Parameter Estimate Lower Upper Practical Structural Threshold".split()  # noqa: SIM905
    for _ in range(24):
        letters = list(rng.choice(["abcdefgh_123", "WMQ_", "il.", "αβ₁₂xyz速"]))
        longest, variety = rng.integers(2, 70), rng.integers(1, 6)
        rows = [
            [
                "".join(rng.choice(letters, rng.integers(1, longest))),
                *rng.choice(numbers[:variety], 3),
                *(rng.choice(words[:variety]), "non-identifiable", "95\xa0%, parametric bootstrap"),
            ]
            for _ in range(rng.choice([3, 30, 110]))
        ]
        kept = rng.integers(5, 8)
        tables.append(Table("Title", columns[:kept], [r[:kept] for r in rows], range(1, 4), key))
        code = to_latex(tables[-1])
        assert code.replace(r"\penalty500{}", "").count("determined") == len(rows)
    tables.append(Table("Title", ["Parameter"], [["k"]] * 2500, range(0)))
    assert "tables: 25" in compiled(*tables)
