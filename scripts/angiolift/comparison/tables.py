"""The paper's Table 1, extended, and a sheet of each method's errors."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from angiolift.comparison.scoring import ERRORS
from angiolift.evaluation.picture import LEGEND
from angiolift.files import atomic_path, write_table

Row = dict[str, Any]

# Heading, key, factor and format. The paper gives its loss as it is, and the rest in percent.
_WITH_SPREAD = (
    ("Loss", "loss", 1, ".3f"),
    ("Mean accuracy", "mean_accuracy", 100, ".1f"),
    ("Mean IU", "mean_iu", 100, ".1f"),
    ("Dice", "dice", 100, ".1f"),
    ("Centreline Dice", "centreline_dice", 100, ".1f"),
)
_MEAN_ALONE = (
    ("Minutes", "minutes", 1, ".1f"),
    ("Steps", "steps", 1, ",.0f"),
    ("Late gain", "late_gain", 100, ".1f"),
    ("Seconds a scan", "seconds_a_scan", 1, ".3f"),
    ("Peak MB", "peak_mb", 1, ",.0f"),
)
_TITLES = {"volumes": "Scored on volumes", "projections": "Scored on MIPs, an easier task"}
_TILE, _CAPTION, _TILES_IN_A_ROW = (380, 720), 30, 4


def save_results(rows: Sequence[Row], output: Path) -> str:
    """Write `runs.csv`, `table.md` and `errors.png`, and return the text of the table."""
    write_table(output / "runs.csv", rows)
    methods: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row["scored_on"] != "volumes"):
        methods.setdefault(row["method"], []).append(row)
    tables = {
        title: [_cells(runs) for runs in methods.values() if runs[0]["scored_on"] == kind]
        for kind, title in _TITLES.items()
    }
    text = "\n".join(f"{title}:\n\n{_markdown(lines)}" for title, lines in tables.items() if lines)
    with atomic_path(output / "table.md") as path:
        path.write_text(text, encoding="utf-8")
    with atomic_path(output / ERRORS) as path:
        _sheet([runs[0] for runs in methods.values()], output).save(path)
    return text


def _cells(runs: Sequence[Row]) -> list[str]:
    cells = [runs[0]["method"], runs[0]["features"], str(len(runs))]
    for column in (*_WITH_SPREAD, *_MEAN_ALONE):
        _, key, factor, layout = column
        values = [factor * run[key] for run in runs if run[key] is not None]
        spread = f" ± {stdev(values):{layout}}" if column in _WITH_SPREAD and len(values) > 1 else ""
        cells.append(f"{fmean(values):{layout}}{spread}" if values else "")
    return cells


def _markdown(lines: list[list[str]]) -> str:
    headings = ["Method", "Channels", "Splits", *(column[0] for column in (*_WITH_SPREAD, *_MEAN_ALONE))]
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    lines = [headings, ["-" * width for width in widths], *lines]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |\n" for line in lines)


def _sheet(rows: Sequence[Row], output: Path) -> Image.Image:
    tiles = []
    for row in rows:
        with Image.open(output / f"split-{row['split']}" / row["method"] / ERRORS) as picture:
            tiles.append(ImageOps.contain(picture, _TILE, Image.Resampling.NEAREST))
    width, height = _TILE[0] + 8, max(tile.height for tile in tiles) + _CAPTION
    lines = (len(tiles) - 1) // _TILES_IN_A_ROW + 1
    sheet = Image.new("RGB", (width * min(len(tiles), _TILES_IN_A_ROW), height * lines + _CAPTION))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    for index, (row, tile) in enumerate(zip(rows, tiles, strict=True)):
        left, top = width * (index % _TILES_IN_A_ROW), height * (index // _TILES_IN_A_ROW)
        draw.text((left + 4, top + 6), f"{row['method']}, on {row['scored_on']}", font=font)
        sheet.paste(tile, (left + 4, top + _CAPTION))
    draw.text((4, height * lines + 6), LEGEND, font=font)
    return sheet
