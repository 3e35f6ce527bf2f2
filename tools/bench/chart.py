"""The README's chart."""

from pathlib import Path
from xml.sax.saxutils import escape

WIDTH, BARS_LEFT, LONGEST_BAR, BAR, GAP = 760, 260, 360, 17, 14
COLOURS = ("#1f6feb", "#76808a", "#b6bec7")


def draw_ratios(path: Path, title: str, groups: dict[str, dict[str, float]]) -> None:
    """A group of bars for each entry, in which the first rate is ours. Each group has its own scale."""
    shapes, top = [f'<text x="16" y="26" font-weight="bold">{escape(title)}</text>'], 46
    for group, rates in groups.items():
        shapes.append(f'<text x="{BARS_LEFT - 8}" y="{top + 30}" text-anchor="end">{escape(group)}</text>')
        for (name, rate), colour in zip(rates.items(), COLOURS, strict=True):
            length = round(LONGEST_BAR * rate / max(rates.values()))
            shapes += [
                f'<rect x="{BARS_LEFT}" y="{top}" width="{length}" height="{BAR - 2}" fill="{colour}"/>',
                f'<text x="{BARS_LEFT + length + 6}" y="{top + 12}" font-size="12">'
                f"{escape(name)} {rate:,.0f}</text>",
            ]
            top += BAR
        top += GAP
    start = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" '
    start += 'font-family="sans-serif" font-size="14">'
    path.write_text(
        "\n".join([start, f'<rect width="{WIDTH}" height="{top}" fill="white"/>', *shapes, "</svg>\n"])
    )
