"""The report, as a browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAMES = [
    "<script>document.title='ran'</script>",
    '"><img src=x>',
    "a&amp;b",
    "</title></svg><h1>",
    "long" * 40,
    "温度",
    "g",
]
# The report forbids scripts, so a page around it takes the measurements.
PROBE = """<!doctype html><iframe src="r.html" style="width:WIDTHpx;height:900px"></iframe>
<script>onload = () => {
  const page = frames[0].document, all = (s, within = page) => [...within.querySelectorAll(s)];
  const box = e => e.getBoundingClientRect();
  const height = page.body.scrollHeight;
  all("details").forEach(e => e.open = true);
  const outside = f => all("circle, text", f).map(box).filter(b => b.left < box(f).left - 1
    || b.right > box(f).right + 1 || b.top < box(f).top - 1 || b.bottom > box(f).bottom + 1);
  document.body.textContent = JSON.stringify({
    title: page.title,
    active: all("script, img, link, a, iframe").length,
    headings: all("h1, h2").map(e => e.textContent),
    rows: all("#component-1 tbody tr").map(r => [r.cells[0].textContent, +r.cells[1].textContent,
      box(r.querySelector("div")).width]),
    points: all("#scores circle").map(c => [box(c).x, box(c).y, c.textContent,
      getComputedStyle(c).fill]),
    path: all("#path circle").map(c => c.textContent),
    clipped: all("figure").flatMap(outside).length,
    scrolling: all(".wide, .heat").filter(e => e.scrollWidth > e.clientWidth + 1).length,
    height,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
}</script>"""


def in_browser(width):
    Path("probe.html").write_text(PROBE.replace("WIDTH", str(width)))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update "
    flags += "--allow-file-access-from-files --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={Path('profile').resolve()}"
    command = [CHROMIUM, *flags.split(), profile, Path("probe.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_the_page_in_chromium_on_a_narrow_screen(run, table):
    labels = [f"<b>{i}</b>" for i in range(len(table))]
    kinds = ["<i>", "b"] * 40
    table.set_axis(NAMES, axis=1).set_axis(labels).assign(kind=kinds).to_csv("<t>.csv")
    result = run("pca <t>.csv -k 7,2 --report r.html --scores s.csv --color kind --json")
    page, component = in_browser(380), result.json["components"][0]
    assert page["title"] == "Sparse principal components of <t>.csv"
    assert page["active"] == page["clipped"] == page["overflow"] == page["scrolling"] == 0
    assert page["headings"][1:] == [
        "Summary",
        "How the file was read",
        "Variance by component",
        "Correlations of the scores",
        "Component 1",
        "Component 2",
        "Scores",
        "Variance against k",
        "What was proved, and what was not",
    ]
    loadings = dict(zip(NAMES, component["loadings"], strict=True))
    assert {name for name, _, _ in page["rows"]} == set(NAMES)
    longest = page["rows"][0][2] / page["rows"][0][1]
    for name, shown, width in page["rows"]:
        assert shown == round(loadings[name], 4)
        assert width == pytest.approx(abs(shown) * longest, abs=1)
    scores = np.loadtxt("s.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    xs, ys, tips, fills = zip(*page["points"], strict=True)
    assert list(tips) == [f"{label}: {kind}" for label, kind in zip(labels, kinds, strict=True)]
    assert fills == fills[:2] * 40 and fills[0] != fills[1]
    assert np.corrcoef(xs, scores[:, 0])[0, 1] > 0.999 < -np.corrcoef(ys, scores[:, 1])[0, 1]
    assert sum(tip.endswith("optimal") for tip in page["path"]) == 7


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_twenty_large_components_make_a_short_page_that_holds_every_loading(run, rng):
    np.save("X.npy", rng.standard_normal((30, 24)))
    assert run("pca X.npy -k 21 --components 20 --node-limit 0 --report r.html").status == 0
    page = in_browser(380)
    assert page["clipped"] == page["overflow"] == page["scrolling"] == 0
    assert page["height"] < 7000 and len(page["rows"]) == 21


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_path_of_subsets_fits_a_narrow_screen(run, table):
    table.set_axis([f"a rather long name, {name}" for name in table], axis=1).to_csv("t.csv")
    assert run("subset t.csv --target 3 -k 1-6 --report r.html").status == 0
    page = in_browser(380)
    assert page["clipped"] == page["overflow"] == page["scrolling"] == 0


def test_a_number_shades_the_scores_in_its_order(run, table):
    table.assign(dose=[np.nan, *np.geomspace(1e3, 1e-3, 79)]).to_csv("table.csv", index=False)
    page = page_of(run, "table.csv -k 3 --color dose")
    first, *shades = re.findall(r'circle class="sample (\w+)"', page)
    assert first == "unknown" and shades == sorted(shades, reverse=True) and len(set(shades)) == 9
    assert "of 7 variables" in page and "dose:" in page
    page = page_of(run, "table.csv -k 3 --color b --keep b --ignore dose")
    shades = re.findall(r'circle class="sample s(\d)"', page)
    assert "of 7 variables" in page and np.corrcoef(np.int_(shades), table.b)[0, 1] > 0.9


def page_of(run, flags):
    assert run(f"pca {flags} --report r.html").status == 0
    return Path("r.html").read_text(encoding="utf-8")


def test_the_page_loads_nothing_and_claims_no_joint_optimum(run, table):
    page = page_of(run, "table.csv -k auto --components 2 --next-best 1 --resample 3")
    assert not re.search(r"<script|<link|src=|href=|url\(|@import|http:|https:", page)
    ordinary = np.linalg.eigvalsh(table.cov())[-2:].sum() / table.var().sum()
    assert f"Ordinary PCA explains {ordinary:.1%}" in page
    for words in ("together are the best", "How k was chosen", "Stability", "next best"):
        assert words in page


def test_an_open_search_is_not_called_optimal(run, rng):
    np.save("X.npy", rng.standard_normal((20, 40)))
    page = page_of(run, "X.npy -k 8 --node-limit 0")
    assert "Not proved to be the best" in page and ">proved optimal<" not in page
    assert 'class="open"' in page


@pytest.mark.parametrize(
    ("values", "flags"),
    [
        (np.ones((4, 3)), "-k 2"),
        ([[1e-12], [3e-12]], "-k 1"),
        (1e12 * np.eye(3), "-k 2 --components 3"),
        (np.eye(3) + 1, "-k 2 --precomputed --objective regression"),
    ],
)
def test_degenerate_data_still_draws(run, values, flags):
    np.save("X.npy", values)
    page = page_of(run, f"X.npy {flags}")
    assert "<svg" in page and not re.search(r"\b(nan|inf)\b", page)
