"""Puts ONNX Runtime's headers and its licence into a folder. scripts/build runs it, and so does pip's build.

PyPI's wheels of ONNX Runtime hold no headers, so they come from conda-forge, through py-rattler. Every platform unpacks
this one package, and runs none of it.
"""

import asyncio
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from rattler import Channel, Client
from rattler.package_streaming import download_to_path, extract

CHANNEL = "conda-forge"
PACKAGE = "linux-64/onnxruntime-cpp-1.24.2-hc421db2_0_cpu.conda"
SHA256 = "b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c"
HEADERS = "include/onnxruntime/core/session"
TIMEOUT_SECONDS = 300


def fetch(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        archive, unpacked = Path(scratch, "package.conda"), Path(scratch, "unpacked")
        asyncio.run(download_to_path(Client(timeout=TIMEOUT_SECONDS), Channel(CHANNEL).base_url + PACKAGE, archive))
        if (digest := hashlib.sha256(archive.read_bytes()).hexdigest()) != SHA256:
            raise ValueError(f"its SHA-256 is {digest}, expected {SHA256}")
        extract(archive, unpacked)
        shutil.rmtree(folder / HEADERS, ignore_errors=True)
        shutil.copytree(unpacked / HEADERS, folder / HEADERS)
        shutil.copy(unpacked / "info/licenses/LICENSE", folder)


if __name__ == "__main__":
    try:
        fetch(Path(sys.argv[1]))
    except Exception as error:  # py-rattler's errors have no base of their own.
        sys.exit(f"{PACKAGE} of {CHANNEL}: {error}")
