"""The ready-made tasks by their Gymnasium ids. Registering them loads nothing of the solver."""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

TASKS = {"Snake": "snake", "PegSnake": "peg_snake", "Swimmer": "swimmer", "Arm": "arm"}


def _many(name: str, num_envs: int, **options: Any) -> Any:
    from rodfem.learning.vector import make_vec

    return make_vec(name, num_envs, **options)


def _register(gymnasium: Any) -> None:
    for task, function in TASKS.items():
        name = f"rodfem/{task}-v0"
        gymnasium.register(name, f"rodfem.learning.tasks:{function}", vector_entry_point=partial(_many, name))


class _Waiting:
    """An import hook. Gymnasium has no plug-ins, and importing it would slow the start of every run."""

    busy = False

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "gymnasium" or self.busy:
            return None
        self.busy = True
        try:
            spec: Any = find_spec(name)
        finally:
            self.busy = False
        if spec:
            execute = spec.loader.exec_module

            def registering(module: Any) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = registering
        return spec


def register() -> None:
    """Now, or when Gymnasium is imported."""
    if sys.modules.get("gymnasium"):
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _Waiting())
