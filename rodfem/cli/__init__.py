"""The `rodfem` command. Each subcommand is a module with `add_arguments` and `execute`.

They import the solver and the pictures only when they run, to keep start-up short.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from rodfem import __version__
from rodfem.cli import console
from rodfem.errors import RodfemError
from rodfem.parallel import MISSING_STACK, STACK, petsc_options
from rodfem.storage.signals import Terminated

COMMANDS = ("run", "resume", "sweep", "export", "view", "render", "demo", "doctor")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SystemExit(console.fail(f"{message}; see `{self.prog} --help`", status=2))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="rodfem", description="Implicit Cosserat rods for snake robots and soft robots.")
    parser.epilog = "PETSc options with the prefix rodfem_, such as -rodfem_ksp_view, may come last."
    parser.add_argument("--version", action="version", version=f"rodfem {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"rodfem.cli.{name}")
        purpose = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=purpose, description=purpose)
        module.add_arguments(command)
        command.add_argument(
            "-v", "--verbose", action="count", default=0, help="log steps and compilation; twice, iterations"
        )
        command.set_defaults(execute=module.execute)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, and returns its exit status."""
    console.join_ranks()
    options = _parser().parse_args(petsc_options(sys.argv[1:])[1] if arguments is None else arguments)
    with warnings.catch_warnings(record=True) as caught, console.logged(options.verbose):
        try:
            status = options.execute(options) or 0
            sys.stdout.flush()
        except RodfemError as error:
            return console.fail(str(error))
        except ImportError as error:
            stack = (error.name or "").partition(".")[0] in STACK
            return console.fail(f"{error}. {MISSING_STACK}" if stack else str(error))
        except BrokenPipeError:  # the reader has seen enough; Python would complain again on leaving
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except OSError as error:
            return console.fail(str(error))
        except MemoryError:
            return console.fail("out of memory; use fewer elements or frames, or more ranks")
        except KeyboardInterrupt as stop:
            return console.fail(str(stop) or "interrupted", status=130)
        except Terminated as stop:
            return console.fail(stop.message, status=143)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        console.note(f"warning: {message}")
    return status
