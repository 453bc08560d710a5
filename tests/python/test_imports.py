import subprocess
import sys

SCRIPT = """
import hone

def build(tile):
    from own_kernels.outer import SECONDS
    return hone.Runner(lambda: SECONDS, own_clock=True)

print(hone.measure([{"tile": 1}], lambda tile: print("built") or build(tile), name="k", db="plans.db")[0].seconds)
"""


def test_stored_results_end_with_a_change_to_a_module_that_the_builder_imports(tmp_path):
    def run(seconds):
        (tmp_path / "own_kernels/inner.py").write_text(f"SECONDS = {seconds}\n")
        return subprocess.check_output([sys.executable, "-B", "script.py"], cwd=tmp_path, text=True).split()

    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "own_kernels").mkdir()
    (tmp_path / "own_kernels/outer.py").write_text("from .inner import SECONDS\n")
    assert run(0.5) == ["built", "0.5"]
    assert run(0.5) == ["0.5"]
    assert run(0.25) == ["built", "0.25"]


def test_a_module_that_is_edited_after_its_import_leaves_no_result_for_the_new_text(tmp_path):
    def run(*edit):
        return subprocess.check_output([sys.executable, "-B", "script.py", *edit], cwd=tmp_path, text=True).split()

    # The start of a process is known only to a hundredth of a second, and a fast one has made its edit by then.
    start = "import sys, time, own_kernels.outer\ntime.sleep(0.05)\n"
    start += "if sys.argv[1:]: open('own_kernels/outer.py', 'w').write(sys.argv[1])\n"
    (tmp_path / "script.py").write_text(start + SCRIPT)
    (tmp_path / "own_kernels").mkdir()
    (tmp_path / "own_kernels/outer.py").write_text("SECONDS = 0.5")
    assert run("SECONDS = 0.25") == ["built", "0.5"]
    assert run() == ["built", "0.25"]
    assert run() == ["0.25"]


def test_a_name_that_a_program_has_replaced_stays_so():
    script = "import hone; hone.conv = 1; hone.matmul; hasattr(hone, 'x'); assert hone.conv == 1"
    subprocess.run([sys.executable, "-c", script], check=True)
