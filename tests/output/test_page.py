"""The page in Chromium: in a narrow window, with and without its script, and in print."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from output import linear

from pypesto_identifiability.results import Report

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The page allows no script but its own, so a frame around it acts and measures.
FRAME = """<iframe src="report.html" width="420" %s></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  const seen = (selector) => all(selector).filter((each) => each.checkVisibility());
  const rows = () => seen("tbody th a").map((a) => a.textContent);
  document.querySelector("pre").textContent = JSON.stringify((() => { %s })());
};</script>"""
MEASURE = """return {
  names: rows(),
  filters: seen("#filter").length,
  scripts: page.scripts.length,
  images: all("img").map((i) => i.naturalWidth > 0 && i.src.startsWith("data:") && !!i.alt),
  broken: all("a").filter((a) => !page.getElementById(a.hash.slice(1))).length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
};"""
USE = """
const after = (selector) => (all(selector)[0].click(), rows()), input = all("#filter input")[0];
const found = {sorted: [1, 2, 3].map(() => after("th:nth-child(3) button"))};
found.byName = after("th button");
found.open = after("#filter [value=poorly_determined]");
found.cards = seen(".card").length;
after("#filter [value=poorly_determined]");
input.value = " K1";
input.dispatchEvent(new Event("input"));
found.typed = rows();
for (const rule of page.styleSheets[0].cssRules)
  if (rule.media) rule.media.mediaText = rule.media.mediaText == "print" ? "all" : "not all";
return {...found, printed: rows(), controls: seen("#filter, nav").length};"""


@pytest.fixture
def browse(program, tmp_path):
    def run(page, script, frame=""):
        shutil.copy(page, tmp_path)
        (tmp_path / "frame.html").write_text(FRAME % (frame, script))
        command = [program("chromium", "chromium-browser"), *FLAGS.split()]
        command.append(f"--user-data-dir={tmp_path / 'profile'}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            command.append("--no-sandbox")
        dom = subprocess.check_output([*command, (tmp_path / "frame.html").as_uri()], timeout=120)
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.decode())[1]))

    return run


@pytest.mark.parametrize("scripted", [True, False])
def test_the_page_stands_alone_in_a_narrow_window(saved, hostile_names, browse, scripted):
    sandbox = "" if scripted else 'sandbox="allow-same-origin"'
    page = browse(saved[1] / "report.html", MEASURE, sandbox)
    assert page["names"] == [*hostile_names, "day 20"]
    assert page["images"] == [True] * 16
    assert (page["scripts"], page["broken"], page["overflow"]) == (1, 0, 0)
    assert page["filters"] == scripted


def test_the_table_sorts_and_filters_and_prints_whole(browse, tmp_path):
    names = ("k10", "b", "k9", "k1")
    content = linear.profiles(
        names, verdict="practically_non_identifiable", lower="bound"
    ).to_dict()
    for name, low in zip(names, (1e-5, 0.5, -3, 2e-7), strict=True):
        end = content["parameters"][name]["lower"]
        end |= {"reached": low, "value": end["value"] and low}
        content["parameters"][name]["pieces"][0][0] = low
    result = type(linear.profiles())(**content)
    Report.of(result).save(tmp_path / "out", formats=[])
    found = browse(tmp_path / "out/report.html", USE)
    rising = ["k9", "k1", "k10", "b"]
    assert found["sorted"] == [rising, rising[::-1], list(names)]
    assert found["byName"] == found["printed"] == ["b", "k1", "k9", "k10"]
    assert (found["open"], found["cards"], found["typed"]) == (["k10"], 1, ["k1", "k10"])
    assert found["controls"] == 0
