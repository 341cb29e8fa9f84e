"""Templates to files. Every value is escaped, so a user's text stays text."""

import os
from pathlib import Path
from urllib.parse import quote

import jinja2

from angiolift import __version__
from angiolift.files import atomic_path
from angiolift.measure.measures import CAUTION

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(version=__version__, caution=CAUTION)


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def save_html(template: str, path: Path, **values: object) -> None:
    text = render(template, **values)
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def link(target: Path, *, on: Path) -> str:
    """The relative address of `target` on the page `on`, which still holds when their folder is moved."""
    return quote(os.fsencode(Path(os.path.relpath(target, on.parent)).as_posix()))
