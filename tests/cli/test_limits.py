"""Input beyond the limits of docs/limits.md is refused by name, in a process that may not take much memory."""

import gzip
import resource
import struct
import subprocess

import numpy as np
import pytest

MIB = 1 << 20
CAP = 640 * MIB  # Of address space, which also holds the program, its libraries and its threads' stacks.
PRODUCT = ("run", "gemm m=1 n=1 k=1", "--threads", "1", "--out", "d=d.npy", "--in", "b=input", "--in")


def refusal(hone, *arguments, stdin=subprocess.DEVNULL):
    done = subprocess.run(
        [hone.program, *arguments],
        stdin=stdin,
        capture_output=True,
        text=True,
        timeout=280,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    assert done.returncode == 2, done.stderr
    assert len(done.stderr) < 2000
    return done.stderr


READERS = [("list",), ("db", "import"), ("kernel",), ("kernel", "--replay")]


@pytest.mark.parametrize("command", READERS, ids=" ".join)
def test_a_huge_file_is_refused_unread(hone, command):
    with open("input", "wb") as file:
        file.write(b"gemm m=1 n=1 k=1\n" * 100)
        file.truncate(1 << 34)
    assert "the limit for" in refusal(hone, *command, "input")


@pytest.mark.parametrize("command", READERS, ids=" ".join)
def test_an_endless_device_is_refused(hone, command):
    assert "/dev/zero: this is" in refusal(hone, *command, "/dev/zero")


@pytest.mark.parametrize("command", READERS[:2], ids=" ".join)
def test_an_endless_pipe_is_refused(hone, command):
    with subprocess.Popen(["yes", "gemm m=1 n=1 k=1"], stdout=subprocess.PIPE) as endless:
        assert "over 256 MiB" in refusal(hone, *command, "-", stdin=endless.stdout)
        endless.kill()


def chain(length):
    lines = (b"x%d = neg x%d\n" % (i + 1, i) for i in range(length))
    return b"graph\nx0 = input shape=3\n" + b"".join(lines) + b"output x%d name=y\n" % length


def test_the_longest_chain_runs(hone, tmp_path):
    (tmp_path / "graph.txt").write_bytes(chain(250_000 - 2))
    np.save("x.npy", np.float32([1, 2, 3]))
    hone("run", "graph.txt", "--in", "x0=x.npy", "--out", "y=y.npy")
    assert list(np.load("y.npy")) == [1, 2, 3]


CASES = {
    "line": (("list",), lambda: b"gemm m=1 n=1 k=1\n" + b"a " * MIB, "line 2 is over 1 MiB"),
    "lines": (("list",), lambda: b"\n" * (100 * MIB), "over 4 million lines"),
    "line of an export": (("db", "import"), lambda: b"hone store 1\n" + b"a " * MIB, "line 2 is over 1 MiB"),
    "lines of local sizes": (("db", "import"), lambda: b"a;1;1;1" + b"\n" * (100 * MIB), "over 4 million lines"),
    "words": (("list",), lambda: b"gemm " + b" ".join(b"x%d=1" % i for i in range(100_000)), "x0"),
    "tensor": (("list",), lambda: b"gemm m=2000000000 n=2000000000 k=1", "the limit is 2^48"),
    "memory": (("tune",), lambda: b"gemm m=4000000 n=4000000 k=1", "too large"),
    "ranges": (("list",), lambda: b"cutlass_profiler --m=1:9999 --n=1:9999 --k=1:9999", "1,000,000"),
    "graph": (("list",), lambda: chain(2_000_000), "at most 250000 tensors"),
    "outputs": (("list",), lambda: chain(1) + b"output x0\n" * 250_000, "at most 250000 tensors"),
    "size": (("list",), lambda: b"graph\nx = input shape=" + b"(" * 9999 + b"1" + b")" * 9999, "more than 64 deep"),
    "JSON": (("kernel",), lambda: b"[" * MIB, "nested more than 64"),
    "recording": (("kernel", "--replay"), lambda: b'{"a":' * MIB, "nested more than 64"),
    "gzip": (("kernel", "--replay"), lambda: gzip.compress(b" " * (16 * MIB)) * 1000, "250 times its size"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_limit_names_itself(hone, tmp_path, case):
    command, contents, cause = CASES[case]
    (tmp_path / "input").write_bytes(contents())
    assert cause in refusal(hone, *command, "input")
    (tmp_path / "input").unlink()


def test_includes_have_a_depth(hone, tmp_path):
    for depth in range(40):
        (tmp_path / f"f{depth}").write_text(f"--batch=f{depth + 1}\n")
    assert "nested more than 32" in refusal(hone, "list", "f0")


def test_a_tensors_file_is_no_larger_than_the_tensor_needs(hone, tmp_path):
    assert "the limit for a .npy file" in refusal(hone, *PRODUCT, "a=/dev/zero")
    (tmp_path / "input").write_bytes(b"\x93NUMPY\x02\x00" + struct.pack("<I", 100_000) + b" " * 100_000)
    assert "its header is over" in refusal(hone, *PRODUCT, "a=input")
