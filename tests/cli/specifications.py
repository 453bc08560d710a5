"""Makes the specifications that the tests of `hone kernel` tune, and watches their tuners."""

import json
import time
from pathlib import Path

N = 64


def vector(name, access, **more):
    return {"Name": name, "Type": "float", "MemoryType": "Vector", "Size": N, "AccessType": access, **more}


def knob(name, values, kind="int", **more):
    return {"Name": name, "Type": kind, "Values": values if isinstance(values, str) else repr(values), **more}


def specification(knobs=None, conditions=(), **kernel):
    """By default `twice(n, x, y)` in C, which is to write y = 2x. A key that is None is left out."""
    kernel = {
        "Language": "C",
        "KernelName": "twice",
        "KernelFile": "kernel.src",
        "Arguments": [
            {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": N},
            vector("x", "ReadOnly", FillType="Generator", DataSource="i"),
            vector("y", "WriteOnly"),
        ],
        "ReferenceArguments": [{"Name": "want", "TargetName": "y", "FillType": "Generator", "DataSource": "2 * i"}],
        **kernel,
    }
    return {
        "ConfigurationSpace": {
            "TuningParameters": knobs or [knob("K", [0, 1])],
            "Conditions": [{"Expression": each, "Parameters": []} for each in conditions],
        },
        "KernelSpecification": {key: value for key, value in kernel.items() if value is not None},
    }


def twice(before="", after=""):
    """A right kernel, with statements round its work."""
    return f"""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void twice(int n, float* x, float* y) {{
          {before}
          for (int i = 0; i < n; ++i) y[i] = 2 * x[i];
          {after}
        }}
    """


def save(document, source=None, folder="."):
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    (folder / "kernel.src").write_text(twice() if source is None else source)
    (folder / "spec.json").write_text(json.dumps(document))
    return folder / "spec.json"


def by_knob(report, field="status"):
    return {each["configuration"]["K"]: each[field] for each in report["candidates"]}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def use_compiler(monkeypatch, lines):
    """Shell lines that run before the real compiler, and can ask whether `is VALUE` is the knob's."""
    script = Path("compiler").resolve()
    script.write_text(
        "#!/bin/sh\nfor word; do case $word in *.c) unit=$word;; esac; done\n"
        f'is() {{ grep -q "define K $1" "$unit"; }}\n{lines}\nexec cc "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("CC", str(script))
