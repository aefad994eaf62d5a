"""Lays a document out for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from shadow.reports.document import Document, Row
from shadow.reports.wording import printable

TERMINAL_WIDTH = 100
LEFT_OUT = "The other formats add charts, segments, threshold options and example payments: try --output report.html."


def as_text(page: Document) -> str:
    blocks = [[printable(page.title), *wrapped([page.summary])]]
    for chapter in page.chapters:
        shown = [section for section in chapter.sections if section.depth in ("main", "charted")]
        shown = [section for section in shown if section.paragraphs or section.table or section.command]
        if shown:
            blocks.append([chapter.title, "-" * len(chapter.title)])
        for place, section in enumerate(shown):
            title = f"WARNING: {section.title}" if section.tone == "warning" else section.title
            lines = [*wrapped([title, *section.paragraphs])]
            lines += _listed(section.table) if section.tone == "prose" else aligned(section.rows)
            lines += [*wrapped(section.footnotes), *([f"  {section.command}"] if section.command else [])]
            blocks[-1] += [*([""] if place else []), *lines]
    if any(section.depth != "main" for chapter in page.chapters for section in chapter.sections):
        blocks.append([*wrapped([LEFT_OUT])])
    return "\n\n".join("\n".join(lines) for lines in blocks) + "\n"


def wrapped(paragraphs: Sequence[str], indent: str = "") -> Iterator[str]:
    for paragraph in paragraphs:
        yield from textwrap.wrap(printable(paragraph), TERMINAL_WIDTH, subsequent_indent=indent, break_on_hyphens=False)


def _listed(table: Sequence[Row]) -> Iterator[str]:
    return wrapped([f"- {name}: {'; '.join(filter(None, map(str, cells)))}" for name, *cells in table[1:]], "  ")


def aligned(table: Sequence[Row]) -> Iterator[str]:
    rows = [[printable(str(cell)) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
