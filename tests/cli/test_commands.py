import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest

SMALL = "conv c=16 k=16 in=12x12 filter=3x3 pad=1 const=b"
GEMM = "gemm m=8 n=8 k=8"


def test_tuning_is_remembered(hone):
    (tuned,) = hone.json("tune", f'{SMALL} name="a b" count=2')["problems"]
    assert (tuned["problem"], tuned["name"], tuned["count"], tuned["source"]) == (SMALL, "a b", 2, "tuned")
    (again,) = hone.json("tune", "-", stdin=SMALL)["problems"]
    assert (again["source"], again["tag"]) == ("stored", tuned["tag"])
    (stored,) = hone.json("db", "list")["plans"]
    assert (stored["problem"], stored["tag"]) == (SMALL, tuned["tag"])
    assert tuned["tag"] in hone("db", "list").stdout


def test_processes_share_a_store(hone):
    problems = [f"gemm m={m} n=20 k=20" for m in range(20, 26)]
    jobs = [subprocess.Popen([hone.program, "tune", each, SMALL], stderr=subprocess.PIPE) for each in problems]
    assert [(job.communicate()[1], job.returncode) for job in jobs] == [(b"", 0)] * len(jobs)
    assert {plan["problem"] for plan in hone.json("db", "list")["plans"]} == {SMALL, *problems}


def test_an_interrupt_keeps_what_was_found(hone):
    job = subprocess.Popen([hone.program, "tune", SMALL, hone.root / "suites/vgg16.txt"])
    while job.poll() is None and not hone.json("db", "list")["plans"]:
        time.sleep(0.05)
    job.send_signal(signal.SIGINT)
    assert job.wait() == 130
    assert hone.json("tune", SMALL, "--mode", "frozen")["problems"][0]["source"] == "stored"


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_a_budget_that_leaves_problems_untuned_says_so(hone, command):
    hone("tune", GEMM)
    done = hone(command, SMALL, GEMM, "--budget", 0, "--json", status=3)
    result = json.loads(done.stdout)
    assert [each["source"] for each in result["problems"]] == ["heuristic", "stored"]
    assert (result["untuned"], result["unfinished"]) == (1, 0)
    assert "the budget ended with 1 of 2 problems untuned" in done.stderr


def test_a_search_that_was_cut_short_has_tuned_its_problem(hone):
    hone("tune", SMALL, "--max-plans", 1)
    result = hone.json("tune", SMALL, "--budget", 0)
    assert (result["untuned"], result["unfinished"]) == (0, 1)
    assert "The search of 1 problem is unfinished" in hone("tune", SMALL, "--budget", 0).stdout
    assert hone.json("tune", GEMM, "--budget", 0, "--mode", "cached")["untuned"] == 0


def test_a_frozen_miss_names_the_difference(hone, monkeypatch):
    def miss(*flags):
        return hone("tune", GEMM, "--mode", "frozen", *flags, status=1).stderr

    hone("tune", GEMM, "--threads", 1)
    assert "has one with threads=1 in place of threads=2:" in miss("--threads", 2)
    assert "cache=hot in place of cache=cold:" in miss("--threads", 1, "--cache", "cold")
    assert "threads=1 in place of threads=2:" in miss("--threads", 2, "--db", "none", "--base-db", "plans.db")
    monkeypatch.setenv("HONE_MAX_ISA", "portable")
    assert "in place of the instruction set portable:" in miss("--threads", 1)


def test_a_terminal_gets_a_progress_bar(hone):
    screen, terminal = pty.openpty()
    subprocess.run([hone.program, "tune", SMALL, "--max-plans", "1"], stderr=terminal, check=True)
    os.close(terminal)
    assert b"] 1/1" in os.read(screen, 1000)
    os.close(screen)


def test_find_ranks_the_candidates(hone):
    working = [each for each in hone.json("find", SMALL)["candidates"] if each["status"] == "ok"]
    assert {each["tag"].split(":")[0] for each in working} >= {"implicit", "winograd"}
    assert [each["seconds"] for each in working] == sorted(each["seconds"] for each in working)
    assert "winograd" not in hone("find", SMALL, "--deny", "winograd").stdout


def test_bench_reports_each_layer_and_the_pass(hone):
    lines = hone("bench", f"{SMALL} name=first", "gemm m=8 n=8 k=8 count=3").stdout.splitlines()
    assert "of peak" in lines[0]
    assert [line.split()[0] for line in lines[1:4]] == ["first", "gemm", "the"]


def test_the_environment_does_not_override_against_options(hone, monkeypatch):
    def sources(*flags):
        # With two rows, `dot` applies too, on every instruction set.
        (layer,) = hone.json("bench", "gemm m=2 n=3 k=8", "--db", "none", "--against", "gemm", *flags)["problems"]
        return layer["source"], layer["against_source"]

    monkeypatch.setenv("HONE_OPTIONS", "mode=tune max_plans=1")
    assert sources("--against-options", "mode=heuristic") == ("tuned", "heuristic")
    monkeypatch.setenv("HONE_OPTIONS", "mode=heuristic exclude=gemm*")
    assert sources("--against-options", "max_plans=1") == ("heuristic", "tuned")
    assert "requires --against" in hone.refusal("bench", GEMM, "--against-options", "mode=tune")
    assert "engines=" in hone.refusal("bench", GEMM, "--against", "gemm", "--against-options", "engines=dot")


def test_an_interrupted_bench_keeps_its_plans_and_its_report(hone):
    # Once both are stored, its rounds take three more seconds.
    command = [hone.program, "bench", GEMM, "gemm m=64 n=64 k=64 count=99", "--max-plans", "1", "--report", "r.html"]
    with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as job:
        while job.poll() is None and len(hone.json("db", "list")["plans"]) < 2:
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
        result = json.load(job.stdout)
    assert job.returncode == 130
    assert [each["source"] for each in result["problems"]] == ["tuned", "tuned"]
    assert '"interrupted":true' in Path("r.html").read_text(encoding="utf-8")


def test_onednn_is_raced_only_when_asked_for(hone):
    engines = hone.json("devices")["devices"][0]["engines"]
    if not next(engine for engine in engines if engine["name"] == "onednn")["available"]:
        assert "engines=onednn" in hone.refusal("bench", SMALL, "--against", "onednn")
        pytest.skip("this build has no oneDNN")
    assert "onednn" not in hone("find", SMALL).stdout
    found = hone.json("find", SMALL, "--engines", "all")["candidates"]
    assert {each["status"] for each in found if each["tag"].startswith("onednn")} == {"ok"}
    assert hone.json("bench", SMALL, "--against", "onednn")["against_seconds"] > 0


def test_the_instruction_set_can_be_capped(hone, monkeypatch):
    monkeypatch.setenv("HONE_MAX_ISA", "portable")
    assert ", portable" in hone("devices").stdout
    monkeypatch.setenv("HONE_MAX_ISA", "avx3")
    assert "HONE_MAX_ISA=avx3" in hone.refusal("devices")


def test_list_prints_what_it_can_read_again(hone):
    text = hone("list", *sorted(hone.root.glob("suites/*.txt"))).stdout
    assert len(text.splitlines()) > 250
    assert hone("list", "-", stdin=text).stdout == text


def test_bad_input_is_placed_and_named(hone):
    Path("list.txt").write_text(f"# A comment\r\n{SMALL}\r\n{SMALL} strid=2\r\n")
    assert "list.txt:3: strid=2: conv has no key 'strid'; did you mean 'stride'?" in hone.refusal("tune", "list.txt")
    assert "absent.txt" in hone.refusal("tune", "absent.txt")
    assert "did you mean 'tune'?" in hone.refusal("tnue", SMALL)
    assert "threads=0" in hone.refusal("tune", SMALL, "--threads", 0)
    assert "holding its tensors" in hone.refusal("tune", "gemm m=9000000 n=9000000 k=1")
    assert not Path("plans.db").exists()


def test_the_cheap_tricky_shapes_pass(hone):
    def is_cheap(problem):
        return hone.json("tune", problem, "--mode", "heuristic")["problems"][0]["flops"] < 3e8

    cheap = list(filter(is_cheap, hone("list", hone.root / "suites/tricky.txt").stdout.splitlines()))
    assert len(cheap) >= 20
    report = hone.json("check", *cheap)
    assert (report["checked"], report["failed"], report["skipped"]) == (len(cheap), 0, 0)


def test_check_fails_if_a_tag_fits_none_of_the_problems(hone):
    assert "implicti names no candidate" in hone("check", SMALL, "--tag", "implicti", status=1).stderr
    tag = hone.json("tune", SMALL, "--mode", "heuristic")["problems"][0]["tag"]
    report = hone.json("check", SMALL, "gemm m=4 n=4 k=4", "--tag", tag)
    assert (report["checked"], report["skipped"]) == (1, 1)


def test_output_goes_through_links_and_is_appended_to_a_log(hone):
    Path("link").symlink_to("absent.txt")
    hone("db", "export", "link")
    assert Path("link").is_symlink()
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([hone.program, "db", "export", "/dev/stdout"], stdout=log, check=True)
    assert Path("log").read_text() == "earlier\n" + Path("absent.txt").read_text()


def test_no_module_is_loaded_from_the_working_folder(hone):
    for name in "hone", "libhone_onednn.so":
        Path(name).touch()
    listed = subprocess.check_output(["hone", "devices"], executable=hone.program, text=True)
    assert listed == hone("devices").stdout


def test_the_examples_run(hone):
    assert "y[0] = 256" in subprocess.check_output(hone.root / "build/bin/example_first", text=True)
    assert subprocess.check_output(hone.root / "build/bin/example_product", text=True) == "19 22\n43 50\n"
    printed = subprocess.check_output(hone.root / "build/bin/example_graph", text=True)
    assert "conv+relu" in printed and printed.count("first score 0.1\n") == 2
    assert "blocked:block=64" in subprocess.check_output(hone.root / "build/bin/example_engine", text=True)
    for module in [], [hone.root / "build/lib/libtranspose.so"]:
        output = subprocess.check_output([hone.root / "build/bin/example_measure", *module], text=True)
        assert output.count(": ok ") == 12 and "fastest: columns=" in output


def test_the_library_exports_only_its_interfaces(hone):
    listed = subprocess.check_output(["nm", "-DC", "--defined-only", hone.root / "build/lib/libhone.so"], text=True)
    names = [line.split(maxsplit=2)[2].split(" for ")[-1] for line in listed.splitlines()]
    assert "hone_plan_create" in names
    assert [name for name in names if not name.startswith(("hone_", "hone::")) or name.startswith("hone::impl")] == []
