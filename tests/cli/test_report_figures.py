"""What a report makes of its figures: totals, losses, shares of the peak, and what they leave out."""

import re
import sqlite3
from contextlib import closing

import onnx
import pytest
from onnx import TensorProto, helper
from pages import CONV, GEMM, MARKUP, candidate, data, in_browser, layer, report, shower


@pytest.fixture
def show(hone):
    return shower(hone)


def test_headlines_show_losses_and_what_they_leave_out(show):
    layers = [
        layer("wins", 1e-3, count=2, heuristic_seconds=4e-3, against_seconds=0.5e-3),
        layer("loses", 2e-3, heuristic_seconds=1e-3, against_seconds=2e-3),
        layer("alone", 5e-3),
        layer("failed", None, heuristic_seconds=1.0),
    ]
    show(layers, against="onednn")
    total, heuristic, vendor, losses = in_browser(
        'return ["#total p", "#heuristic p", "#vendor p", "#layers .loss"].map(texts)'
    )
    assert (total[0], total[-1]) == ("9.00 ms", "Only the 3 of 4 layers with a time.")
    assert heuristic == [
        "2.25× faster",
        "4.00 ms against 9.00 ms.",
        "Only the 2 of 4 layers with both times.",
        "Slower on 1 layer, down to 0.50× on loses.",
    ]
    assert (vendor[0], vendor[-1]) == ("1.33× slower", "Slower on 1 layer, down to 0.50× on wins.")
    assert losses == ["0.50×", "0.50×"]


def test_a_plan_does_not_lose_to_itself(show):
    show([layer("same", 2e-3, heuristic_tag="t0", heuristic_seconds=1.9e-3)])
    lines, losses = in_browser('return ["#heuristic .note", "#layers .loss"].map(texts)')
    assert (lines, losses) == (["2.00 ms against 1.90 ms. The same plan on 1 layer.", "Slower on no layer."], [])


def test_the_detail_steps_from_the_longest_layer_to_the_shortest(show):
    show([layer("short", 1e-3), layer("long", 1e-3, count=3), layer("middle", 2e-3)])
    titles = in_browser("""return ["longer", "shorter", "shorter", "shorter", "longer"].map(
        (id) => (page.getElementById(id).click(), text("#detail h2")))""")
    assert titles == ["long", "middle", "short", "short", "middle"]


@pytest.mark.parametrize(
    ("layers", "roofs", "expected"),
    [
        ([], {}, "before any layer had a result"),
        ([layer("a", None)], {}, "No layer has a measured time"),
        ([layer("a", 1.0)], {}, "Not compared"),
        ([layer("a", 1.0, flops=1e9, bytes=1e6)], {"peak_flops": 1e11}, "bandwidth was not measured"),
        ([layer("a", 1.0, flops=1e9, bytes=1e6)], {"bandwidth": 1e10}, "peak was not measured"),
    ],
)
def test_missing_figures_are_named(show, layers, roofs, expected):
    show(layers, **{"peak_flops": None, "bandwidth": None} | roofs)
    drawn = in_browser('return all("main")[0].outerHTML')
    assert expected in drawn
    assert not re.search("NaN|Infinity|null|undefined", drawn)


def test_tables_sort_by_value_with_unknowns_last(show):
    show([layer("conv10", 9e-6), layer("conv9", 2.0), layer("none", None), layer("conv1", 10e-3)])
    states = in_browser("""return ["Time", "Time", "Layer"].map((title) => {
        const button = heading("#layers", title);
        button.focus();
        page.activeElement.click();
        return [button.tabIndex, button.parentNode.ariaSort, ...column("#layers", "Layer")];
    })""")
    assert states == [
        [0, "descending", "conv9", "conv1", "conv10", "none"],
        [0, "ascending", "conv10", "conv1", "conv9", "none"],
        [0, "ascending", "conv1", "conv9", "conv10", "none"],
    ]


def test_candidates_show_spread_failures_and_the_search(show):
    candidates = [
        candidate("slow", 4e-3),
        candidate("left", None, "skipped"),
        candidate("cheat", 1e-6, "wrong", error=0.5),
        candidate("t0", 2e-3, samples=[9e-3, 1.9e-3, 2e-3, 2.1e-3, 1.8e-3], error=1e-7, workspace=2048),
        *(candidate(tag, None, "build_failed", cause=MARKUP[2], message=f"{MARKUP[2]}\nin {tag}") for tag in "xy"),
    ]
    stored = [each | {"stored": True} for each in candidates]
    show(
        [layer("searched", 2e-3, candidates=candidates, heuristic_tag="slow"), layer("listed", 1e-3, candidates=stored)]
    )
    seen = in_browser("""const seen = {
        first: texts("#candidates tbody tr:first-child td"), causes: texts("#causes li"), logs: texts("td pre"),
        records: texts("#search .record"), standings: column("#candidates", "Status"),
        search: text("#search .note")};
        all("#layers .link")[1].click();
        return {...seen, unsearched: [text("#detail h2"), all("#search").length]};""")
    assert seen["first"] == ["3", "t0", "2.00 ms", "chosen", "", "10.0%", "5", "1.0e-7", "2.00 KiB", ""]
    assert seen["standings"] == ["chosen", "heuristic", "skipped", "wrong", "build failed", "build failed"]
    assert seen["causes"] == [f"2 × build failed: {MARKUP[2]}", "1 × wrong"]
    assert seen["logs"] == [f"{MARKUP[2]}\nin {tag}" for tag in "xy"]
    assert seen["records"] == ["slow\n4.00 ms", "t0\n2.00 ms"]
    assert "evaluation 3 of 5" in seen["search"]
    assert seen["unsearched"] == ["listed", 0]


def test_a_long_search_is_drawn_in_part_but_sorted_and_filtered_whole(show):
    candidates = [candidate(f"t{i}", 1e-3 * (i + 1)) for i in reversed(range(20_000))]
    show([layer("", 1e-3, candidates=candidates, heuristic_seconds=3e-3)], command="kernel")
    seen = in_browser("""const tags = () => column("#candidates", "Configuration");
        const seen = {headline: text("#heuristic h2, #heuristic .figure"), first: tags(), size: all("*").length};
        heading("#candidates", "Time").click();
        all(".more")[0].click();
        seen.slowest = tags();
        const [filter] = all("input");
        filter.value = "T12345";
        filter.dispatchEvent(new Event("input"));
        return {...seen, filtered: tags()};""")
    assert seen["headline"] == "Against the baseline|3.00× faster"
    assert seen["first"] == [f"t{i}" for i in range(30)]
    assert seen["size"] < 5000
    assert seen["slowest"] == [f"t{19_999 - i}" for i in range(530)]
    assert seen["filtered"] == ["t12345"]


@pytest.mark.parametrize(("total", "noisy"), [(3.2e-3, True), (2.8e-3, True), (3.01e-3, False)])
def test_noise_between_the_rows_and_the_total_is_named(show, total, noisy):
    layers = [layer("a", 1e-3, count=3, heuristic_seconds=1e-3)]
    show(layers, command="bench", seconds=total, heuristic_seconds=3e-3)
    own, heuristic = in_browser('return ["#total", "#heuristic"].map(text)')
    assert ("The rows add up to 3.00 ms: noise" in own, "The rows give level: noise" in heuristic) == (noisy, noisy)


def test_the_page_of_a_model_shows_its_sizes_and_the_nodes_left_out(hone):
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["y"], name="product"),
        helper.make_node("Softmax", ["y"], ["z"]),
        helper.make_node("<b>Odd</b>", ["z"], ["out"], name="odd", domain="theirs"),
    ]
    x, out = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["tokens", 8]) for name in ("x", "out"))
    graph = helper.make_graph(nodes, "g", [x], [out], [helper.make_tensor("w", TensorProto.FLOAT, [8, 8], [0] * 64)])
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("theirs", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), "m.onnx")
    hone("tune", "m.onnx", "--dim", "tokens=7", "--max-plans", 1, "--report", "r.html")
    selection, total, model = in_browser('return ["#selection", "#total", ".model"].map(text)')
    assert selection == "--dim tokens=7"
    assert "listed layers" in total and "not the model's latency" in total
    assert "3 nodes: 1 layer, 0 folded into them, 2 left out" in model
    assert "1 Softmax" in model and "1 node left out may convolve or multiply" in model and "<b>Odd</b>" in model


def test_the_page_says_that_the_budget_left_layers_untuned(hone):
    hone("tune", GEMM, CONV, "--budget", 0, "--report", "r.html", status=3)
    assert in_browser('return text("#untuned")') == "The budget ended with 2 layers untuned."


def test_no_layer_is_shown_above_the_peak(hone):
    """Stored times that no machine reaches stand in for a peak that was measured while the machine was busy."""
    problems = [f"{GEMM} name=fastest", "gemm m=8 n=8 k=4 name=half", f"{CONV} name=saves"]
    problems += ["gemm m=64 n=64 k=64 dtype=u8:s8 name=narrow", "conv c=64 k=64 in=1x1 filter=7 pad=3 name=padded"]
    flags = "--engines", "gemm,winograd,implicit", "--max-plans", 1
    hone("tune", problems[2], "--engines", "winograd", "--max-plans", 1)
    hone("tune", *problems[:2], *problems[3:], *flags, "--deny", "winograd")
    with closing(sqlite3.connect("plans.db")) as store, store:
        store.execute("UPDATE results SET seconds = 1e-12")
    report(hone, "tune", *problems, "--mode", "frozen")
    assert (data()["peak_flops"], data()["peak_source"]) == (pytest.approx(2 * 8**3 / 1e-12), "layer")
    assert [each["share_of_peak"] for each in data()["layers"]] == [1, 0.5, None, None, None]
    seen = in_browser("""const details = all("#layers .link").map((link) => (link.click(), text("#detail dl")));
        const height = (node, name) => parseFloat(node.getAttribute(name));
        return {details: details.join(), rate: text("#rate"), note: text("#roofline .note"),
          rings: all(".pinned").length, roof: height(all("line.roof")[0], "y1"),
          top: Math.min(...all("circle.layer").map((dot) => height(dot, "cy")))}""")
    assert "75.0% of the measured f32 peak on the 2 of 5 layers" in seen["rate"]
    assert max(map(float, re.findall(r"([\d.]+)%", seen["details"]))) == 100
    assert all(reason in seen["details"] for reason in ["Winograd saves", "narrower than f32", "padding"])
    assert seen["top"] == seen["roof"] and seen["rings"] > 0 and "a layer's rate" in seen["note"]


def test_bench_gives_a_share_only_where_the_peak_is_a_bound(hone):
    flags = "--mode", "heuristic", "--engines", "gemm,winograd"
    result = hone.json("bench", GEMM, CONV, *flags)
    plain, saves = result["problems"]
    assert 0 < plain["share_of_peak"] == pytest.approx(plain["flops"] / plain["seconds"] / result["peak_flops"])
    assert (saves["share_of_peak"], result["share_of_peak"]) == (None, None)
    printed = hone("bench", GEMM, CONV, *flags).stdout
    assert printed.count("%") == 1 and "Winograd saves multiplies" in printed
