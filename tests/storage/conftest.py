import subprocess

import pytest

import rodfem as rf
from scripts.validation import kill_and_resume


@pytest.fixture(scope="session")
def snake_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenario") / "snake.toml"
    path.write_text(kill_and_resume.SCENARIO)
    return path


@pytest.fixture(scope="session")
def snake(snake_file):
    return rf.load_scenario(snake_file)


@pytest.fixture(scope="session")
def unbroken(snake):
    return snake.run()


@pytest.fixture
def rodfem_command():
    def run(*arguments, ranks=1):
        command = kill_and_resume.command(ranks, *arguments)
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    return run
