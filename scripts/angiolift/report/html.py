"""Templates to files. Every value is escaped, so a user's text stays text."""

import os
import re
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from angiolift import __version__
from angiolift.files import atomic_path
from angiolift.measure.measures import CAUTION

_FOLDER = Path(__file__).with_name("templates")


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def save_html(template: str, path: Path, **values: object) -> None:
    text = render(template, **values)
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def link(target: Path, *, on: Path) -> str:
    """The relative address of `target` on the page `on`, which still holds when their folder is moved."""
    return quote(os.fsencode(Path(os.path.relpath(target, on.parent)).as_posix()))


@cache
def _modules(page: str) -> dict[str, str]:
    """A page's scripts as an import map, by which they import each other within one file."""
    scripts = sorted((_FOLDER / page).glob("*.js"))
    return {path.name: f"data:text/javascript;charset=utf-8,{quote(path.read_bytes())}" for path in scripts}


def _breakable(name: str) -> Markup:
    """A long name then wraps between its parts."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_.])", name))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(version=__version__, caution=CAUTION, modules=_modules)
_TEMPLATES.filters.update(breakable=_breakable)
