"""The code in docs/monai.md, so that tests run what readers copy."""

import re

from angiolift.files import BUNDLE_ROOT


def example(heading, language="python"):
    """The first block of that language under the heading."""
    page = (BUNDLE_ROOT / "docs" / "monai.md").read_text(encoding="utf-8")
    return re.search(rf"\n## {heading}\n.*?```{language}\n(.*?)```", page, re.DOTALL)[1]


def run_example(heading):
    """The names that it defines."""
    names = {}
    exec(example(heading), names)
    return names
