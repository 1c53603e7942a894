"""The quick cases of scripts/validation/rods.py."""

import pytest

from scripts.validation import rods
from scripts.validation.checks import CASES, Check

SLOW = (
    "15 to",
    "15 over",
    "18 ",
    "23 ",
    "24 ",
    "benchmark",
    "planar snake",
    "flagellum",
    "17 snake μ",
    "17 snake ε = 1e-5",
)


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(SLOW)])
def test_case(name):
    rows = list(rods.rows(name))
    assert rows and not [line for holds, line in rows if not holds]


@pytest.mark.parametrize("result, status", [(1.0, 0), (1.1, 1), (float("nan"), 1)])
def test_a_miss_fails_the_script(result, status, monkeypatch, tmp_path):
    monkeypatch.setattr(rods, "CASES", {"one": lambda: [Check("value", "exact", [1, result], [1, 1])]})
    monkeypatch.setattr(rods, "PAGE", tmp_path / "table.md")
    monkeypatch.setattr("sys.argv", ["rods.py"])
    assert rods.main() == status
    assert ("**miss**" in rods.PAGE.read_text()) == bool(status)
