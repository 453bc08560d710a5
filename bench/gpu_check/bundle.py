"""The programs and their libraries, as one archive that travels with the checkout to a machine without a network."""

import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gpu_check.runner import ROOT

FOLDER = ROOT / "build/gpu-check"
ARCHIVE, STAMP = FOLDER / "programs.tar.gz", FOLDER / "sources.sha256"
MOST_BYTES = 60_000_000  # Of the checkout and the archive together.
PROGRAMS = {"hone": "hone_cli", "hone_tests": "hone_tests", "hone_graph_tests": "hone_graph_tests"}  # With targets.
SOURCES = ("cmake", "frontends", "include", "src", "tests", "tools")
# These stay the other machine's own, as its driver was built against them.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so")
OPENCL_LOADER = "libOpenCL.so.1"


class BundleError(Exception):
    pass


def call(*command: str | Path) -> str:
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise BundleError(f"{' '.join(map(str, command))} ended with status {done.returncode}")
    return done.stdout


def files_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def digest_of_sources() -> str:
    """By their contents, since a copy of the checkout may have neither its times nor its history."""
    digest = hashlib.sha256()
    for path in sorted([ROOT / "CMakeLists.txt", *(path for name in SOURCES for path in files_in(ROOT / name))]):
        if path.suffix not in (".py", ".pyc"):
            digest.update(f"{path.relative_to(ROOT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def bytes_of_checkout() -> int:
    """Without builds, and without history and caches, whose folders are hidden."""
    total = 0
    for entry in ROOT.iterdir():
        if entry.is_file():
            total += entry.stat().st_size
        elif not entry.name.startswith(("build", ".")):
            total += sum(path.stat().st_size for path in files_in(entry))
    return total


def build() -> list[Path]:
    """Returns the files to pack, relative to the build tree."""
    call("bash", "-c", "source scripts/common.sh; install_test_packages; configure_build -DHONE_TESTS=ON")
    files, targets = [Path("bin", name) for name in PROGRAMS], list(PROGRAMS.values())
    if "libhone_onednn.so" in (ROOT / "build/build.ninja").read_text():
        files.append(Path("lib/libhone_onednn.so"))
        targets.append("hone_onednn")
    else:
        print("There is no oneDNN to pack, so the section `cpu` will not run.", file=sys.stderr)
    call("bash", "-c", 'cmake --build build --target "$@" >&2', "-", *targets)
    return files


def gather(files: list[Path], tree: Path) -> None:
    for name in "bin", "lib", "spare":
        (tree / name).mkdir()
    for file in files:
        call("strip", "-o", tree / file, ROOT / "build" / file)
        for name, path in re.findall(r"(\S+) => (/.*) \(0x", call("ldd", ROOT / "build" / file)):
            if not SYSTEM_LIBRARY.match(name):
                shutil.copyfile(path, tree / "lib" / name)
    if loader := re.search(rf"{re.escape(OPENCL_LOADER)} .*=> (.*)", call("/sbin/ldconfig", "--print-cache")):
        shutil.copyfile(loader[1], tree / "spare" / OPENCL_LOADER)


def pack() -> None:
    digest = digest_of_sources()
    files = build()
    with tempfile.TemporaryDirectory() as scratch:
        tree, archive = Path(scratch, "tree"), Path(scratch, ARCHIVE.name)
        tree.mkdir()
        gather(files, tree)
        call("tar", "--create", "--gzip", "--file", archive, "--directory", tree, ".")
        total = archive.stat().st_size + bytes_of_checkout()
        size = f"{total / 1e6:.1f} MB together with the checkout"
        if total > MOST_BYTES:
            raise BundleError(f"the programs take {size}, and {MOST_BYTES / 1e6:.0f} MB is the most")
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir()
        shutil.move(archive, ARCHIVE)
    STAMP.write_text(digest)
    print(f"Packed {FOLDER.relative_to(ROOT)}: {size}.", file=sys.stderr)


def refresh() -> bool:
    """Packs if there is no archive, or a stale one beside a build tree. Returns whether it now fits the sources."""
    if not ARCHIVE.exists() or not STAMP.exists():
        pack()
    elif STAMP.read_text() != digest_of_sources():
        if not (ROOT / "build/CMakeCache.txt").exists():
            return False
        try:
            pack()
        except BundleError as error:
            print(f"gpu-check: {error}", file=sys.stderr)
            return False
    return True


def unpack(tree: Path) -> Path:
    tree.mkdir()
    call("tar", "--extract", "--no-same-owner", "--file", ARCHIVE, "--directory", tree)
    return tree
