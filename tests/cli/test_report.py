"""--report, as headless Chromium draws it, and --csv."""

import csv
import io
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from pages import CONV, GEMM, MARKUP, data, in_browser, report
from specifications import knob, save, specification, twice

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)"]


def in_shell(hone, line):
    path = f"{Path(hone.program).parent}:{os.environ['PATH']}"
    done = subprocess.run(["sh", "-c", f"{line} --json"], env=os.environ | {"PATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_the_page_and_the_csv_describe_the_run(hone, command):
    rows = report(hone, command, f"{GEMM} name=small", "gemm m=96 n=96 k=96 lda=128 name=large count=3")
    assert [(row["name"], row["count"], float(row["flops"]), float(row["bytes"])) for row in rows] == [
        ("small", "1", 2 * 8**3, 3 * 4 * 8**2),
        ("large", "3", 2 * 96**3, 3 * 4 * 96**2),
    ]
    assert all(float(row["heuristic_seconds"]) > 0 and row["against_seconds"] == "" for row in rows)
    assert float(rows[1]["total_seconds"]) == pytest.approx(3 * float(rows[1]["seconds"]))
    seen = in_browser("""return {
        title: text("h1"), total: text("#total .figure"), ranking: texts("#times .link"),
        plans: column("#layers", "Plan"), dots: all("#roofline circle").length, roofs: all("line.roof").length,
        detail: text("#detail h2"), command: texts(".command")[0], chosen: text("#candidates .chosen .tag"),
        gain: text("#heuristic .figure"), vendor: text("#vendor .figure")}""")
    assert seen["title"].startswith(f"hone {command} {GEMM}")
    total, unit = seen["total"].split()
    expected = data()["seconds"] if command == "bench" else sum(float(row["total_seconds"]) for row in rows)
    assert float(total) * {"s": 1, "ms": 1e-3, "µs": 1e-6}[unit] == pytest.approx(expected, rel=0.01)
    assert seen["ranking"] == ["large", "small"]
    assert seen["plans"] == [rows[1]["tag"], rows[0]["tag"]]
    assert (seen["dots"], seen["roofs"], seen["vendor"]) == (2, 2, "Not compared")
    assert re.fullmatch(r"Level|[\d.]+× (faster|slower)", seen["gain"])
    assert (seen["detail"], seen["command"], seen["chosen"]) == ("large", rows[1]["reproduce"], rows[1]["tag"])


def test_the_figures_are_those_that_the_command_prints(hone):
    printed = hone.json("bench", GEMM, "--report", "r.html")
    drawn = data()
    assert (drawn["seconds"], drawn["peak_flops"]) == (printed["seconds"], printed["peak_flops"])
    assert drawn["layers"][0]["seconds"] == printed["problems"][0]["seconds"]
    assert drawn["heuristic_seconds"] > 0 and drawn["bandwidth"] > 1e8


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_a_search_is_shown_in_its_order_with_samples(hone, command):
    report(hone, command, CONV, "--max-plans", 4)
    (first,) = data()["layers"]
    assert len(first["candidates"]) == 4 and first["candidates"][0]["tag"] == first["heuristic_tag"]
    assert all(each["samples"] and not each["stored"] for each in first["candidates"])
    note, spreads = in_browser('return [text("#search .note"), column("#candidates", "Spread")]')
    assert re.match("The shortest time came at evaluation [1-4] of 4", note) and spreads[0].endswith("%")
    report(hone, command, CONV, "--max-plans", 1)
    resumed = data()["layers"][0]["candidates"]
    assert len(resumed) == 5 and [each["stored"] for each in resumed] == [True, True, False, False, False]


def test_the_heuristic_plan_is_the_one_that_its_mode_gives(hone):
    # Here the rule for near ties passes over the lowest estimate on some processors.
    hone("tune", "conv c=512 k=512 in=7x7 filter=3 pad=1 const=b", "--mode", "heuristic", "--report", "r.html")
    (layer,) = data()["layers"]
    assert layer["tag"] == layer["heuristic_tag"]


def test_a_stored_plan_comes_with_the_stored_candidates_that_the_options_permit(hone):
    (heuristic,) = hone.json("tune", CONV, "--mode", "heuristic")["problems"]
    (tuned,) = hone.json("tune", CONV, "--report", "r.html")["problems"]
    (first,) = data()["layers"]
    times = {each["tag"]: each["seconds"] for each in first["candidates"]}
    assert (first["seconds"], first["heuristic_tag"]) == (tuned["seconds"], heuristic["tag"])
    assert (first["heuristic_seconds"] == first["seconds"]) == (tuned["tag"] == heuristic["tag"])
    assert any(tag.startswith("winograd") for tag in times)
    (row,) = report(hone, "tune", CONV, "--deny", "winograd")
    candidates = data()["layers"][0]["candidates"]
    assert row["source"] == "stored" and all(each["stored"] for each in candidates)
    assert {each["tag"] for each in candidates} == {tag for tag in times if not tag.startswith("winograd")}
    assert all(each["error"] < 2e-5 and each["workspace"] >= 0 for each in candidates)


def test_the_heuristic_plan_is_timed_again_and_not_taken_from_the_race(hone):
    (heuristic,) = hone.json("tune", CONV, "--mode", "heuristic")["problems"]
    hone("tune", CONV)
    with closing(sqlite3.connect("plans.db")) as store, store:
        assert store.execute("UPDATE results SET seconds = 9, chosen = 0 WHERE tag = ?", [heuristic["tag"]]).rowcount
    (row,) = report(hone, "tune", CONV)
    assert row["tag"] != heuristic["tag"] and 0 < float(row["heuristic_seconds"]) < 9


def test_a_plan_that_was_never_timed_has_no_figures(hone):
    (row,) = report(hone, "tune", GEMM, "--mode", "heuristic")
    assert (row["source"], row["seconds"], row["heuristic_seconds"]) == ("heuristic", "", "")
    assert in_browser('return texts(".figure")') == ["Not measured", "Not compared", "Not compared"]


@pytest.mark.parametrize("arguments", [["bench", "--against", "onednn"], ["tune", "--engines", "all"]])
def test_the_vendor_is_timed(hone, arguments):
    if not (hone.root / "build/lib/libhone_onednn.so").exists():
        pytest.skip("hone was built without oneDNN")
    (row,) = report(hone, *arguments, GEMM, "--search", "exhaustive")
    assert row["against"] == "onednn" and float(row["against_seconds"]) > 0
    title, figure = in_browser('return texts("#vendor h2, #vendor .figure")')
    assert title == "Against onednn" and re.fullmatch(r"Level|[\d.]+× (faster|slower)", figure)


def test_the_commands_survive_a_shell_and_keep_the_options(hone, monkeypatch):
    store = 'it\'s "$(touch made)" `touch made`; *.db'
    monkeypatch.setenv("HONE_OPTIONS", "max_plans=3")
    report(hone, "tune", f"{CONV} name=$x", "--db", store, "--exclude", "winograd*", "--budget", 100, "--threads", 1)
    monkeypatch.delenv("HONE_OPTIONS")
    (drawn,) = data()["layers"]
    found = in_shell(hone, drawn["reproduce"])
    assert found["problem"] == drawn["problem"]
    tried = {each["tag"] for each in found["candidates"] if each["status"] == "ok"}
    assert len(tried) == 3 and drawn["heuristic_tag"] in tried
    assert not any(each["tag"].startswith("winograd") for each in found["candidates"])
    timed = in_shell(hone, drawn["time_plan"])
    assert (timed["problems"][0]["tag"], timed["threads"]) == (drawn["tag"], 1)
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {drawn['reproduce']}"], text=True).splitlines()
    assert store in words and "--budget" not in words and not Path("made").exists()


def test_csv_without_a_file_takes_standard_output(hone):
    for arguments in (["tune", GEMM, "--csv"], ["tune", "--csv", GEMM], ["bench", GEMM, "--csv", "--threads", 1]):
        (row,) = csv.DictReader(io.StringIO(hone(*arguments).stdout), strict=True)
        assert row["problem"] == GEMM


@pytest.mark.parametrize("command", ["tune", "bench"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--report", "absent/r.html"], "--report: cannot write absent/r.html: No such file or directory"),
        (["--csv", "absent/r.csv"], "--csv: cannot write absent/r.csv: No such file or directory"),
        (["--report", "."], "Is a directory"),
        (["--report", "list.csv/r.html"], "Not a directory"),
        (["--report", ""], "name is empty"),
        (["--report", "r.html", "--csv", "./list.csv"], "./list.csv is also an input"),
        (["--report", "notes.txt"], "notes.txt exists"),
        (["--report", "r", "--csv", "./r"], "both name"),
        (["--csv", "--json"], "would both print"),
    ],
)
def test_a_bad_path_is_refused_before_any_tuning(hone, command, arguments, cause):
    files = {"list.csv": GEMM, "notes.txt": "mine"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert cause in hone.refusal(command, "list.csv", *arguments)
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


def test_an_interrupted_tuning_reports_what_it_has(hone):
    problems = [f"conv c=32 k={32 + i} in=28x28 filter=3x3" for i in range(200)]
    with subprocess.Popen([hone.program, "tune", *problems, "--report", "r.html"], stdout=subprocess.DEVNULL) as tuner:
        while tuner.poll() is None and not Path("plans.db").exists():
            time.sleep(0.01)
        tuner.send_signal(signal.SIGINT)
    assert tuner.returncode == 130
    left = len(problems) - len(data()["layers"])
    assert in_browser('return text("#interrupted")') == f"The run was interrupted, and {left} layers had no plan yet."


@pytest.mark.parametrize("dark", [False, True])
def test_text_is_legible_and_fits_a_phone(hone, dark):
    report(hone, "tune", GEMM, CONV)
    seen = in_browser(
        """const style = (node) => page.defaultView.getComputedStyle(node);
        const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
        const luminance = (colour) => [0.2126, 0.7152, 0.0722].reduce(
          (sum, weight, i) => sum + weight * ((channels(colour)[i] / 255 + 0.055) / 1.055) ** 2.4, 0);
        const ground = (node) =>
          channels(style(node).backgroundColor)[3] === 0 ? ground(node.parentNode) : style(node).backgroundColor;
        const contrast = (node) => {
          const [a, b] = [style(node).color, ground(node)].map((colour) => luminance(colour) + 0.05);
          return Math.max(a / b, b / a);
        };
        const worded = all("main *").filter((node) => node.textContent);
        return {
          ground: luminance(ground(page.body)), contrast: Math.min(...worded.map(contrast)),
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth}""",
        width=320,
        dark=dark,
    )
    assert (seen["ground"] < 0.1) == dark
    assert seen["contrast"] >= 4.5 and seen["overflow"] == 0


def test_a_kernel_search_with_its_failures(hone):
    faults = "\n#if K == 1\n#error <b>no</b>\n#endif\n if (K == 2) abort(); if (K == 3) return; usleep(K);"
    knobs = [knob("K", [20000, 1, 2, 3, 0]), knob("SIGN", ["-1"], "string")]
    spec = save(specification(knobs), twice(faults), folder="it's here")
    rows = report(hone, "kernel", spec, "--baseline", "K=20000,SIGN=-1", "--timeout", 20)
    statuses = ["ok", "build_failed", "crashed", "wrong", "ok"]
    assert {row["knob.K"]: row["status"] for row in rows} == dict(zip(["20000", *"1230"], statuses, strict=True))
    assert (rows[0]["knob.K"], rows[0]["knob.SIGN"], rows[0]["kernel"]) == ("20000", "'-1", "twice")
    assert 0.02 <= float(rows[0]["min_seconds"]) <= float(rows[0]["max_seconds"])
    seen = in_browser("""return {
        gain: text("#heuristic .figure"), tried: texts("#tried p"), causes: text("#causes li"), bold: text("li b b"),
        records: texts("#search .record"), standings: column("#candidates", "Status"), line: text(".command"),
        spreads: column("#candidates", "Spread"), warnings: all("#unchecked").length}""")
    assert seen["gain"].endswith("× faster") and seen["tried"][:2] == [
        "5",
        "Of 5 configurations, by exhaustive search.",
    ]
    assert all(cause in seen["causes"] for cause in ["#error <b>no</b>", "crashed", "signal 6", "wrong"])
    assert [record.split(",")[0] for record in seen["records"]] == ["K=20000", "K=0"]
    assert seen["standings"][:2] == ["chosen", "baseline"] and seen["spreads"][0].endswith("%")
    assert (seen["bold"], seen["warnings"]) == ("", 0)
    again = in_shell(hone, seen["line"])
    assert (again["evaluations"], again["candidates"][0]["configuration"]["K"]) == (5, 20000)


def test_a_kernel_that_is_unchecked_or_never_works_says_so(hone):
    spec = save(specification(ReferenceArguments=None, Baseline="none"))
    assert "cannot write absent/r.html" in hone.refusal("kernel", spec, "--report", "absent/r.html")
    assert not Path("plans.db").exists()
    done = hone("kernel", spec, "--report", "r.html", "--csv")
    assert [row["error"] for row in csv.DictReader(io.StringIO(done.stdout))] == ["", ""]
    assert "nothing was checked" in done.stderr and "nothing was checked" in in_browser('return text("#unchecked")')
    hone("kernel", save(specification(), twice("abort();")), "--report", "r.html", status=1)
    figure, causes, drawn = in_browser('return ["#total .figure", "#causes", "main"].map(text)')
    assert figure == "Not measured" and causes.startswith("2 × crashed")
    assert not re.search("NaN|Infinity|null|undefined", drawn)


def test_names_stay_text(hone):
    names = [*MARKUP, *FORMULAS, "a,b;c", "层 ×", "w" * 200]
    rows = report(hone, "tune", *(f'gemm m={i + 1} n=8 k=8 name="{name}"' for i, name in enumerate(names)))
    assert [row["name"] for row in rows] == ["'" + name if name in FORMULAS else name for name in names]
    seen = in_browser(
        """heading("#layers", "#").click();
        const details = all("#layers .link").map((link) => (link.click(), text("#detail h2")));
        return {
          names: column("#layers", "Layer"), details, title: page.title, elements: all("img, script").length,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth}""",
        width=375,
    )
    assert seen["names"] == seen["details"] == names
    assert seen["title"].startswith("hone tune")
    assert (seen["elements"], seen["overflow"]) == (2, 0)


def test_quotes_and_invalid_utf8_in_a_name(hone):
    (row,) = report(hone, "tune", GEMM + ' name="a\udcff \\"b\\""', "--json")
    assert row["name"] == in_browser('return text("#layers .link")') == 'a\xff "b"'  # As Windows-1252 has it.


def test_the_page_needs_nothing_else_and_refuses_markup(hone):
    report(hone, "tune", GEMM)
    policy, references, refusal = in_browser("""
        let refusal;
        const createHTML = () => { throw new Error("checked"); };  // Called only if the page demands trusted types.
        page.defaultView.trustedTypes.createPolicy("default", {createHTML});
        try { page.body.innerHTML = "<b></b>"; } catch (error) { refusal = error.message; }
        return [all("meta[http-equiv]")[0].content, all("[src], [href]").length, refusal];""")
    assert policy.startswith("default-src 'none';")
    assert (references, refusal) == (0, "checked")
