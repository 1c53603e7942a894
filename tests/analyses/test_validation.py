"""The quick cases of scripts/validate.py."""

import pytest
import validate
from validation_checks import CASES, Check

SLOW = ("15 to", "15 over", "benchmark", "planar snake", "flagellum", "17 snake μ", "17 snake ε = 1e-5")


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(SLOW)])
def test_case(name):
    rows = list(validate.rows(name))
    assert rows and not [line for holds, line in rows if not holds]


@pytest.mark.parametrize("result, status", [(1.0, 0), (1.1, 1), (float("nan"), 1)])
def test_a_miss_fails_the_script(result, status, monkeypatch, tmp_path):
    monkeypatch.setattr(validate, "CASES", {"one": lambda: [Check("value", "exact", [1, result], [1, 1])]})
    monkeypatch.setattr(validate, "PAGE", tmp_path / "table.md")
    monkeypatch.setattr("sys.argv", ["validate.py"])
    assert validate.main() == status
    assert ("**miss**" in validate.PAGE.read_text()) == bool(status)
