"""The ready-made tasks by their Gymnasium ids. Registering them loads nothing of the solver."""

from functools import partial
from typing import Any

import gymnasium

TASKS = {"Snake": "snake", "PegSnake": "peg_snake", "Swimmer": "swimmer", "Arm": "arm"}


def _many(name: str, num_envs: int, **options: Any) -> Any:
    from rodfem.learning.vector import make_vec

    return make_vec(name, num_envs, **options)


def register() -> None:
    for task, function in TASKS.items():
        name = f"rodfem/{task}-v0"
        gymnasium.register(name, f"rodfem.learning.tasks:{function}", vector_entry_point=partial(_many, name))
