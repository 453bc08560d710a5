"""What each command does with a problem whose sizes are ranges."""

import csv
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_same, tensor_flags
from pages import data, in_browser, report

GEMM = "gemm m=1..40 n=16 k=8 const=b"
CONV = "conv n=1..2 c=4 k=4 in=4..9x4..9 filter=3x3 pad=1 const=b"
QUICK = ["--max-plans", 2]


def gemm(m):
    return GEMM.replace("1..40", str(m))


def rows_of(entry):
    return int(entry["size"].removeprefix("m="))


def source_of(hone, problem, *flags, mode="frozen"):
    return hone.json("tune", problem, "--mode", mode, *flags)["problems"][0]["source"]


def test_list_keeps_ranges_from_text_flags_and_tables(hone):
    assert hone("list", GEMM, CONV).stdout.splitlines() == [GEMM, CONV]
    assert hone("list", *GEMM.split()).stdout == GEMM + "\n"
    assert hone("list", gemm(7), "--set", "m=1..40").stdout == GEMM + "\n"
    assert hone("list", GEMM, "--set", "m=7").stdout == gemm(7) + "\n"
    assert hone("list", GEMM, "--set", "n=32").stdout == GEMM.replace("16", "32") + "\n"
    fixed = "conv c=4 k=4 in=5x5 filter=3x3 pad=1 const=b"
    assert hone("list", fixed, "--set", "n=1..2", "--set", "in=4..9x4..9").stdout == CONV + "\n"
    for sizes in ("4..9x4..9", "4 .. 9 × 4 .. 9", '"(4..9, 4..9)"'):
        table = f"m,n,k,c,in,filter,pad,const\n1..40,16,8,,,,,b\n,1..2,4,4,{sizes},3,1,b\n"
        assert hone("list", "-", stdin=table).stdout.splitlines() == [GEMM, CONV]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("gemm m=9..1 n=8 k=8", "the smaller first"),
        ("gemm m=8 n=1..8 k=8", "only a batch, m, tokens and the sizes of 'in'"),
        ("k,n,m,notes\n8,8,1..1,024", "1..1,024 may be one number or two cells"),
        ("m,n,k,tokens\n8,8,8,1..512", "'tokens' is no key"),
        ("cutlass_profiler --operation=Gemm --m=1..512 --n=8 --k=8", "1..512"),
        ("MIOpenDriver conv -n 1..32 -c 8 -H 8 -W 8 -k 8 -y 1 -x 1 -F 1", "1..32"),
        ("benchdnn --conv --mb=1..32 ic8ih8oc8kh1", "1..32"),
        ("benchdnn --conv mb1..32ic8ih8oc8kh1", "1..32"),
        ("benchdnn --matmul 1..32x8:8x8", "1..32"),
    ],
)
def test_a_range_that_cannot_be_one_is_refused(hone, text, cause):
    assert cause in hone.refusal("list", "-", stdin=text)


def test_what_takes_one_size_refuses_a_range(hone):
    assert "hone find takes one size, and m=1..40 is a range" in hone.refusal("find", GEMM)
    assert "--write-listing takes one size" in hone.refusal("check", CONV, "--write-listing", "listing.txt")
    assert not Path("listing.txt").exists()
    for name in ("benchdnn", "miopen"):
        assert "it cannot state a range" in hone.refusal("list", CONV, "--format", name)
        done = hone("list", CONV, "conv c=4 k=4 in=5x5", "--format", name)
        assert len(done.stdout.splitlines()) == 1
        assert "it cannot state a range" in done.stderr


def test_shards_divide_ranges_and_keep_each_whole(hone):
    problems = [GEMM, CONV, gemm(40), gemm("2..40"), gemm("1..100000000")]
    shards = [hone("list", *problems, "--shard", f"{i}/2").stdout.splitlines() for i in (1, 2)]
    assert all(shards)
    assert sorted(shards[0] + shards[1]) == sorted(problems)


def test_tune_gives_each_time_with_the_size_that_it_belongs_to(hone):
    ranged, plain = hone.json("tune", f"{GEMM} name=up count=3", gemm(100), *QUICK)["problems"]
    assert (ranged["problem"], ranged["name"], ranged["count"], ranged["source"]) == (GEMM, "up", 3, "tuned")
    assert "size" not in plain and "sizes" not in plain
    sizes = ranged["sizes"]
    assert len(sizes) > 2 and (rows_of(sizes[0]), rows_of(sizes[-1])) == (1, 40)
    assert [size["problem"] for size in sizes] == [gemm(rows_of(size)) for size in sizes]
    assert all(each["flops"] == 2 * rows_of(each) * 16 * 8 and each["seconds"] > 0 for each in [ranged, *sizes])
    (own,) = [size for size in sizes if size["size"] == ranged["size"]]
    assert (own["tag"], own["seconds"]) == (ranged["tag"], ranged["seconds"])
    _, title, *rows = hone("tune", GEMM, "--mode", "frozen").stdout.splitlines()
    assert title.split() == [*GEMM.split(), "1"]
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [(size["size"], size["tag"]) for size in sizes]


def test_a_range_that_the_budget_leaves_untuned_is_one_problem(hone):
    result = hone.json(
        "tune", GEMM, "--budget", 1e-9, "--engines", "native", "--set", "k=4096", "--set", "n=4096", status=3
    )
    assert (result["untuned"], result["unfinished"]) == (1, 0)
    assert None in [size["seconds"] for size in result["problems"][0]["sizes"]]
    result = hone.json("tune", GEMM, "--budget", 200)
    assert (result["untuned"], result["unfinished"]) == (0, 0)


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_a_report_has_a_layer_for_each_size(hone, command):
    *sizes, plain = report(hone, command, f"{GEMM} name=up", gemm(100), *QUICK)
    assert (plain["problem"], plain["range"], plain["size"]) == (gemm(100), "", "")
    assert len(sizes) > 2 and data()["unplanned"] == 0
    for row in sizes:
        assert (row["name"], row["range"], row["problem"]) == ("up", GEMM, gemm(rows_of(row)))
        assert float(row["flops"]) == 2 * rows_of(row) * 16 * 8 and float(row["seconds"]) > 0
        assert row["problem"] in row["reproduce"]
    if command == "tune":
        labels, total = in_browser('return [column("#layers", "Layer"), text("#total")];')
        assert set(labels) == {gemm(100), *(f"up at {row['size']}" for row in sizes)}
        assert "sum over those sizes" in total
        assert "range" not in next(csv.reader(hone("tune", gemm(100), "--mode", "frozen", "--csv").stdout.splitlines()))


def test_bench_times_both_sides_at_each_size(hone):
    flags = ["--mode", "heuristic", "--against", "gemm", "--against-options", "mode=heuristic"]
    layers = hone.json("bench", GEMM, *flags)["problems"]
    sizes = hone.json("tune", GEMM, "--mode", "heuristic")["problems"][0]["sizes"]
    keys = ("size", "problem", "tag", "flops")
    assert [[layer[key] for key in keys] for layer in layers] == [[size[key] for key in keys] for size in sizes]
    assert all(layer["range"] == GEMM and layer["seconds"] > 0 and layer["against_seconds"] > 0 for layer in layers)


def test_check_goes_through_the_sizes_of_a_range(hone):
    assert hone.json("check", GEMM, CONV, *QUICK) == {"checked": 2, "failed": 0, "skipped": 0, "reports": []}
    # No tensor of the upper end could be allocated.
    assert hone.json("check", "gemm m=1..10000000000 n=1 k=2048 const=b", "--max-plans", 1)["checked"] == 1
    assert hone.json("check", GEMM, "--engines", "winograd")["skipped"] == 1


def test_run_takes_the_size_from_its_files(hone):
    random = np.random.default_rng(0)
    a, b = random.standard_normal((40, 8), np.float32), random.standard_normal((8, 16), np.float32)
    for m in (1, 8, 37, 40):
        result = hone.json("run", GEMM, *tensor_flags(a=a[:m], b=b))
        assert (result["problem"], result["range"], result["size"]) == (gemm(m), GEMM, f"m={m}")
        assert_same(np.load("d.npy"), a[:m] @ b)
    assert "m=4000, which lies outside m=1..40" in hone.refusal("run", GEMM, *tensor_flags(a=np.ones((4000, 8)), b=b))
    assert "fit no size of m=1..40: A has (5, 7)" in hone.refusal("run", GEMM, *tensor_flags(a=a[:5, :7], b=b))


@pytest.mark.parametrize(
    "direction, a, b, size",
    [
        ("fprop", (2, 5, 7, 4), (4, 4), "n=2 in=5x7"),
        ("fprop", (5, 7, 4), (4, 4), "in=5x7"),
        ("fprop", (3, 1, 1, 4), (4, 4), "n=3 in=1x1"),
        ("fprop", (1, 3, 1, 4), (4, 4), "in=3x1"),
        ("dgrad pad=1", (2, 7, 9, 4), (4, 4), "n=2 in=5x7"),
        ("wgrad stride=2", (2, 3, 4, 4), (2, 6, 7, 4), "n=2 in=6x7"),
    ],
)
def test_run_gives_the_result_of_the_problem_with_that_size(hone, direction, a, b, size):
    random = np.random.default_rng(0)
    flags = tensor_flags(a=random.standard_normal(a), b=random.standard_normal(b))
    hone("run", f"conv dir={direction} c=4 k=4 {size}", *flags)
    wanted = np.load("d.npy")
    hone("run", f"conv dir={direction} c=4 k=4 n=1..3 in=1..9x1..9", *flags)
    assert np.load("d.npy").shape == wanted.shape
    assert_same(np.load("d.npy"), wanted)


def test_run_asks_for_a_size_that_its_files_leave_open(hone):
    problem, flags = "conv dir=dgrad c=4 k=4 in=2..9 stride=2", tensor_flags(a=np.ones((3, 4)), b=np.ones((4, 4)))
    assert "fit both in=5 and in=6; give the size with --set" in hone.refusal("run", problem, *flags)
    hone("run", problem, *flags, "--set", "in=6")
    assert np.load("d.npy").shape == (1, 6, 4)


def test_a_tuned_range_is_stored_as_its_sizes_and_its_own_text(hone):
    assert hone("db", "missing", GEMM, status=3).stdout == GEMM + "\n"
    sizes = hone.json("tune", GEMM)["problems"][0]["sizes"]
    stored = {plan["problem"] for plan in hone.json("db", "list")["plans"]}
    assert stored == {GEMM, *(size["problem"] for size in sizes)}
    hone("db", "missing", GEMM)
    assert hone("db", "missing", gemm("1..80"), status=3).stdout == gemm("1..80") + "\n"
    hone("db", "prune", "--keep", 1)
    hone("db", "missing", GEMM)
    after = hone.json("tune", GEMM, "--mode", "frozen")["problems"][0]["sizes"]
    assert [(size["tag"], size["source"]) for size in after] == [(size["tag"], "stored") for size in sizes]


@pytest.mark.parametrize("way", ["import", "base_db"])
def test_an_export_serves_every_size_of_its_range_and_no_other(hone, way):
    tuned = hone.json("tune", gemm("2..40"), *QUICK, "--db", "tuning.db")["problems"][0]["sizes"]
    hone("db", "export", "plans.txt", "--db", "tuning.db")
    flags = ["--base-db", "plans.txt"] if way == "base_db" else []
    if way == "import":
        hone("db", "import", "plans.txt")
        assert hone("db", "export", "-").stdout == Path("plans.txt").read_text()
    frozen = ["--mode", "frozen", *flags]
    whole, narrower = hone.json("tune", gemm("2..40"), gemm("3..33"), *frozen)["problems"]
    assert [(size["tag"], size["source"]) for size in whole["sizes"]] == [(size["tag"], "stored") for size in tuned]
    assert {size["source"] for size in narrower["sizes"]} <= {"stored", "neighbour"}
    singles = hone.json("tune", *map(gemm, range(2, 41)), *frozen)["problems"]
    measured = {size["problem"] for size in tuned}
    assert [each["source"] for each in singles] == [
        "stored" if gemm(m) in measured else "neighbour" for m in range(2, 41)
    ]
    for outside in (1, 41, "2..41"):
        assert "mode=frozen" in hone("tune", gemm(outside), *frozen, status=1).stderr


def test_a_size_near_a_tuned_one_takes_its_plan_unless_frozen(hone):
    conv = "conv c=8 k=8 in=6x6 filter=3x3 pad=1 const=b"
    hone("tune", conv, "--set", "n=8", *QUICK)
    assert source_of(hone, conv, "--set", "n=7", mode="cached") == "neighbour"
    hone("tune", conv, "--set", "n=7", "--mode", "frozen", status=1)


def test_pruning_keeps_the_candidate_that_gives_a_range_its_packed_format(hone):
    def entry(problem, **times):
        results = [f"tag=gemm:{knob}=1 status=ok seconds={seconds}" for knob, seconds in times.items()]
        return [f'problem="{problem}" cache=cold', "engine=gemm version=1", *results]

    entries = [*entry(GEMM, shared=2), *entry(gemm(12), fastest=1, shared=2, slow=3)]
    hone("db", "import", "-", stdin="\n".join(["hone store 1", "device=elsewhere threads=1", *entries, "end"]))
    assert hone.json("db", "prune", "--keep", 1) == {"removed": 1}
    assert "slow" not in hone("db", "export", "-").stdout
