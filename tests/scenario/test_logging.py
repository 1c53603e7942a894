"""The log tells of every step, cut and iteration that a run counts."""

import logging
from pathlib import Path

import rodfem as rf
from rodfem.cli import main
from rodfem.kernels.compiler import library

SNAKE = Path(rf.__file__).with_name("demos") / "snake.toml"


def test_the_log_agrees_with_the_counts(caplog):
    with caplog.at_level(logging.DEBUG, "rodfem"):
        facts = rf.load_scenario(SNAKE, {"period": 0.5}).run().facts
    cuts = [message for message in caplog.messages if "is cut, as " in message]
    assert len(cuts) == facts["rejected"] > 0 and any("over the tolerance" in cut for cut in cuts)
    assert sum("so far" in message for message in caplog.messages) == facts["steps"]
    assert sum(message.startswith("Newton") for message in caplog.messages) == facts["iterations"]


def test_only_what_is_compiled_is_logged_so(caplog, tmp_path, monkeypatch):
    monkeypatch.setenv("RODFEM_CACHE", str(tmp_path))
    with caplog.at_level(logging.INFO, "rodfem"):
        for _ in range(2):
            library(str(tmp_path), lambda: ("int one = 1;", {}))
    assert [message.split()[0] for message in caplog.messages] == ["compiling"]


def test_the_command_shows_the_log_when_asked(capsys):
    seen = []
    for flags in (["-v"], ["-vv"], []):
        assert main(["run", str(SNAKE), "--set", "period=0.001", *flags]) == 0
        said = capsys.readouterr().err
        seen.append(("a step of" in said, "Newton:" in said))
    assert seen == [(True, False), (True, True), (False, False)]
