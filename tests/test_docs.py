"""Every Python and TOML block of the manual runs as written."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

import rodfem as rf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(python|toml)\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if FENCE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "meshes", tmp_path / "meshes")
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        # Blank lines in front make an error give its line on the page.
        source = "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3])
        if block[2] == "python":
            exec(compile(source, str(page), "exec"), namespace)
            continue
        # A scenario whose first line is `# NAME.toml` is there for later blocks to load.
        named = re.match(r"\s*# ([\w-]+\.toml)", source)
        path = Path(named[1] if named else "scenario.toml")
        path.write_text(source, "utf-8")
        scenario = rf.load_scenario(path)
        assert scenario.summary(scenario.run())["samples"]
