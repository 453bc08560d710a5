"""A bar chart of speed-ups, as SVG."""

import html
import math

COLOURS = {"oneDNN": "#2b6cb0", "ncnn": "#c05621", "OpenBLAS": "#2f855a"}
LEFT, PLOT, ROW = 210, 480, 22


def chart(bars: list[tuple[str, str, float]]) -> str:
    """Each bar is a list's name, a peer, and that peer's time over hone's."""
    most = math.ceil(max(ratio for _, _, ratio in bars))
    bottom = ROW * (len(bars) + 2)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + PLOT + 50}" height="{bottom + ROW}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, ROW, "The peer's time over hone's, for a whole pass (above 1, hone is faster)"),
    ]
    for row, (suite, peer, ratio) in enumerate(bars):
        y, width = ROW * (row + 2), PLOT * ratio / most
        parts.append(text(LEFT - 8, y + 6, f"{suite}, {peer}", "end"))
        parts.append(f'<rect x="{LEFT}" y="{y - 6}" width="{width:.0f}" height="16" fill="{COLOURS[peer]}"/>')
        parts.append(text(LEFT + width + 6, y + 6, f"{ratio:.2f}"))
    level = LEFT + PLOT / most
    parts.append(f'<path d="M{level:.0f} {ROW + 10}V{bottom}" stroke="black" stroke-dasharray="3"/>')
    return "\n".join([*parts, text(level, bottom + 14, "1", "middle"), "</svg>\n"])
