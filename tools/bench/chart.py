"""The README's chart."""

from pathlib import Path
from xml.sax.saxutils import escape

WIDTH, BARS_LEFT, LONGEST_BAR, ROW = 720, 300, 350, 30


def draw_rates(path: Path, title: str, rates: dict[str, float]) -> None:
    """A bar for each rate, fastest first. The first of `rates` is ours."""
    height = ROW * (len(rates) + 2)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" '
        'font-size="14">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<text x="16" y="26" font-weight="bold">{escape(title)}</text>',
    ]
    for row, name in enumerate(sorted(rates, key=rates.__getitem__, reverse=True)):
        top, length = ROW * row + 46, round(LONGEST_BAR * rates[name] / max(rates.values()))
        colour = "#1f6feb" if name == next(iter(rates)) else "#9aa4af"
        lines += [
            f'<text x="{BARS_LEFT - 8}" y="{top + 16}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{BARS_LEFT}" y="{top}" width="{length}" height="22" fill="{colour}"/>',
            f'<text x="{BARS_LEFT + length + 6}" y="{top + 16}">{rates[name]:,.0f}</text>',
        ]
    path.write_text("\n".join([*lines, "</svg>\n"]))
