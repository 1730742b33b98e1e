import html
import json
import os
import re
import shutil
import subprocess

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# The page forbids scripts, so a frame around it does the measuring.
FRAME = """<iframe src="report.html" width="420"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    names: all("tbody th a").map((a) => a.textContent),
    scripts: page.scripts.length,
    images: all("img").map((i) => i.naturalWidth > 0 && i.src.startsWith("data:") && !!i.alt),
    broken: all("a").filter((a) => !page.getElementById(a.hash.slice(1))).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
};</script>"""


def test_the_page_stands_alone_in_a_narrow_window(saved, hostile_names, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    shutil.copy(saved[1] / "report.html", tmp_path)
    (tmp_path / "frame.html").write_text(FRAME)
    command = [chromium, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    dom = subprocess.check_output([*command, (tmp_path / "frame.html").as_uri()], timeout=120)
    page = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom.decode())[1]))
    assert page["names"] == [*hostile_names, "day 20"]
    assert page["images"] == [True] * 16
    assert (page["scripts"], page["broken"], page["overflow"]) == (1, 0, 0)
