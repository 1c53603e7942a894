"""Every example in the manual runs, and its assertions hold."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

import odecore as oc

PAGES = sorted((Path(__file__).parents[2] / "docs" / "odecore").glob("*.md"))
EXAMPLES = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for page in PAGES
}


@pytest.mark.parametrize("page", [page for page, examples in EXAMPLES.items() if examples])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert " in "".join(EXAMPLES[page])
    names = {}
    for example in EXAMPLES[page]:
        exec(compile(example, page, "exec"), names)
    pyplot.close("all")


def test_every_public_name_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [
        name for name in (*oc.__all__, *oc.catalogue.__all__, *oc.birkhoff.__all__) if name not in manual
    ] == []
