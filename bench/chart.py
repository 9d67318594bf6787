"""A bar chart of times, as an SVG file that reads on a light or a dark page."""

from collections.abc import Sequence
from html import escape

from harness import Ratio

LABELS, BARS, FIGURES, ROW = 190, 440, 80, 28


def bar(ratio: Ratio, top: int, longest: float) -> str:
    length = max(1.0, BARS * ratio.ours / longest)
    colour = "#2a7ab9" if ratio.name.startswith("hutch") else "#9a9a9a"
    return (
        f'<text x="{LABELS - 8}" y="{top + 15}" text-anchor="end">{escape(ratio.name)}</text>\n'
        f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>\n'
        f'<text x="{LABELS + length + 6:.1f}" y="{top + 15}">{ratio.ours:.1f} {ratio.unit}</text>\n'
    )


def draw(title: str, ratios: Sequence[Ratio]) -> str:
    longest = max(ratio.ours for ratio in ratios)
    width, height = LABELS + BARS + FIGURES, ROW * (len(ratios) + 1) + 16
    bars = "".join(bar(ratio, ROW * row + 8, longest) for row, ratio in enumerate(ratios, 1))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="13" fill="#222">\n'
        f'<rect width="{width}" height="{height}" fill="#fff"/>\n'
        f'<text x="{LABELS}" y="22" font-weight="bold">{escape(title)}</text>\n{bars}</svg>\n'
    )
