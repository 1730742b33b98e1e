"""Each finding is worded once, and every form of output takes its words from there."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from output import linear

import pypesto_identifiability as pid
from pypesto_identifiability.core import notes
from pypesto_identifiability.core.notes import Code
from pypesto_identifiability.records import catalogue
from pypesto_identifiability.records.base import Note
from pypesto_identifiability.records.messages import Message, Place, common_values

BOX = {"side": "lower", "value": 1.6, "parameters": ["c"]}


def values_of(code):
    """Some for each key that the comment beside a code lists."""
    line = re.search(rf'= "{code}"(.*)', Path(notes.__file__).read_text())[1]
    values = dict.fromkeys(set(re.findall(r"\w+", line)) - {"known"}, 1.5)
    return values | ({"parameters": ["p", "q"]} if "parameters (ids" in line else {})


@pytest.mark.parametrize("code", Code)
def test_every_code_has_a_sentence_of_the_values_it_carries(code):
    sentence = str(Note(code=code, values=values_of(code)))
    assert re.fullmatch(r"[A-Z1][^?{}\[\]|]{30,}\.", sentence)
    assert not re.search(r"\{\w+\}", catalogue.NOTES[code].remedy.replace("{beale}", ""))


@pytest.mark.parametrize("code", Code)
def test_a_finding_about_several_names_them_and_needs_no_number(code):
    message = catalogue.NOTES[code]
    if Place.FINDINGS in message.place:
        said = message.says("k1", "k2", parameters=["p"], reason="it failed")
        assert re.fullmatch(r"[A-Z][^?]*k1 and k2[^?]*\.", said)
        assert message.title
    else:
        assert "k1" not in message.says("k1", "k2")[:2].lower()


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ({}, "On the lower side, the interval of a ends at 1.6 only because c reaches"),
        ({"a": [BOX, BOX | {"side": "upper", "value": 2.0}]}, "On both sides, the interval of a"),
        (
            {"b": [BOX | {"value": 2.0, "parameters": ["d"]}]},
            "On the lower side, the intervals of a and b end only because c or d reaches",
        ),
        ({"b": [BOX | {"side": "upper", "value": 2.0}]}, "The intervals of a and b end only"),
    ],
)
def test_a_sentence_for_many_notes_says_only_what_holds_for_all(others, expected):
    found = {"a": [BOX]} | others
    assert (
        catalogue.NOTES[Code.BOX_CROSSING].says(*found, **common_values(found)).startswith(expected)
    )


def test_a_name_is_never_read_as_a_field():
    name = "{it}[x]{0.__class__}"
    assert Message("about {it}[ and {parameters}].").says(name, parameters=[name]).count(name) == 2


def boxed():
    said = {"notes": [{"code": "box_crossing", "values": BOX}]}
    return linear.profiles(verdict="practically_non_identifiable", lower="box", **said)


def test_one_entry_words_the_terminal_the_page_the_card_the_tables_and_the_json(tmp_path):
    report, words = pid.Report.of(boxed()), "reaches a bound. Such a side counts as open."
    report.save(tmp_path, formats=[])
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    entry = report.to_dict()["parameters"]["a"]
    texts = [str(report), entry["notes"][0], entry["practical_reasons"][0]["text"]]
    texts += [page.select_one(part).text for part in ("#intervals", "#findings", "#parameter-1")]
    texts += [(tmp_path / f"intervals.{kind}").read_text("utf-8") for kind in ("md", "tex")]
    assert [words in " ".join(text.split()) for text in texts] == [True] * 8
    sources = Path(pid.__file__).parent.rglob("*.py")
    worded = [path.name for path in sources if "Such a side counts" in path.read_text("utf-8")]
    assert worded == ["catalogue.py"]


@pytest.mark.parametrize("place", [Place.ALARM, Place.OPENING])
def test_its_place_alone_puts_a_finding_at_the_top(place, tmp_path, monkeypatch):
    entry = replace(catalogue.NOTES[Code.BOX_CROSSING], finding="look at {it}.", place=place)
    monkeypatch.setitem(catalogue.NOTES, Code.BOX_CROSSING, entry)
    report = pid.Report.of(boxed())
    report.save(tmp_path, formats=[])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index("Look at a.") < page.index("Next steps")
    assert str(report).index("Look at a.") < str(report).index("Estimate")
