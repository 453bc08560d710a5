"""Writing a report, and looking at it in headless Chromium."""

import csv
import html
import json
import re
import subprocess
from pathlib import Path

GEMM = "gemm m=8 n=8 k=8"
CONV = "conv c=16 k=16 in=8x8 filter=3x3 pad=1"
MARKUP = ["</script><script>document.title=1</script>", "<!--<script>", "<img src=x onerror=document.title=1>", "&lt;"]
DATA = re.compile(r'(?<=<script id="report" type="application/json">).*?(?=</script>)')

# The page lies in a frame, because a headless window cannot be as narrow as a phone.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><script>
function probe({{ contentDocument: page }}) {{
  const all = (selector) => [...page.querySelectorAll(selector)];
  const texts = (selector) => all(selector).map((node) => node.textContent.replaceAll("\\u00a0", " "));
  const text = (selector) => texts(selector).join("|");
  const heading = (table, title) => all(`${{table}} th button`).find((button) => button.textContent === title);
  const column = (table, title) =>
    texts(`${{table}} td:nth-child(${{heading(table, title).parentNode.cellIndex + 1}})`);
  document.body.textContent = JSON.stringify((() => {{ {script} }})());
}}
</script><iframe width="{width}" height="800" onload="probe(this)" srcdoc="{page}"></iframe>"""


def in_browser(script, width=1200, dark=False):
    """What `script` returns on r.html. An exception or a breach of the page's policy fails the test."""
    frame = Path("frame.html").resolve()
    page = html.escape(Path("r.html").read_text(encoding="utf-8"))
    frame.write_text(FRAME.format(script=script, width=width, page=page), encoding="utf-8")
    flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    flags += " --no-first-run --no-proxy-server --enable-logging=stderr --dump-dom"
    flags += f" --blink-settings=preferredColorScheme={0 if dark else 1}"
    no_hosts = "--host-resolver-rules=MAP * ~NOTFOUND"
    command = ["chromium", *flags.split(), no_hosts, f"--user-data-dir={frame.parent / 'profile'}", frame.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))


def report(hone, *arguments):
    """Writes r.html, and returns the rows of the CSV file."""
    hone(*arguments, "--report", "r.html", "--csv", "r.csv")
    with open("r.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def data():
    """What r.html was drawn from."""
    return json.loads(DATA.search(Path("r.html").read_text(encoding="utf-8"))[0])


def layer(name, seconds, **figures):
    unknown = dict.fromkeys(["flops", "bytes", "heuristic_seconds", "against_seconds"])
    texts = {"name": name, "problem": GEMM, "tag": "t0", "source": "tuned", "reproduce": f"hone find {name}"}
    return texts | unknown | {"count": 1, "seconds": seconds, "candidates": []} | figures


def candidate(tag, seconds, status="ok", **figures):
    unknown = {"stored": False, "samples": [], "error": None, "workspace": None, "cause": "", "message": ""}
    return {"tag": tag, "status": status, "seconds": seconds} | unknown | figures


def shower(hone):
    """Puts chosen figures into a real page, since measured ones cannot be made to lose, fail or be missing."""
    report(hone, "tune", GEMM)
    page = Path("r.html").read_text(encoding="utf-8")

    def show(layers, **keys):
        text = json.dumps(data() | {"layers": layers} | keys).replace("<", "\\u003c")
        Path("r.html").write_text(DATA.sub(lambda _: text, page), encoding="utf-8")

    return show
