"""Reading case files, in the format of data/odecore_cases.json, into odecore objects.

Only the statement of a case is read, never its `reference` or `baseline`. Formulas stay text, which
odecore reads with its own parser.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sympy as sp

import odecore as oc
from odecore.checks import brief
from odecore.errors import unknown_name
from odecore.symbolic.expressions import as_matrix, as_symbols, require_shape, vocabulary
from odecore.symbolic.parsing import parse

FORMAT = 1
MAX_BYTES = 10_000_000
SECTIONS = ("free_dynamics", "chetaev_dynamics", "optimal_control")
PUBLIC = Path(__file__).parent / "data" / "odecore_cases.json"


@dataclass(frozen=True)
class Case:
    section: str
    name: str
    entries: Mapping[str, Any]
    systems: Mapping[str, Any]

    def __getitem__(self, key: str) -> Any:
        return _required(self.entries, key, "the case")


def read_cases(path: Path | str) -> list[Case]:
    document = _read_json(Path(path))
    if not isinstance(document, dict) or not any(section in document for section in SECTIONS):
        raise oc.InputError(f"{path} must be a JSON object with at least one of {', '.join(SECTIONS)}")
    if document.get("format", FORMAT) != FORMAT:
        raise oc.InputError(
            f"{path} has format {brief(document['format'])}; this version reads format {FORMAT}"
        )
    systems = _typed(document.get("systems") or {}, dict, "`systems`")
    cases: dict[str, Case] = {}
    for section in SECTIONS:
        for entries in _typed(document.get(section) or [], list, f"`{section}`"):
            _typed(entries, dict, f"each case of `{section}`")
            name = _typed(_required(entries, "name", f"a case of `{section}`"), str, "a case's name")
            if name in cases:
                raise oc.InputError(f"two cases are named {name!r}; rename one")
            statement = {key: value for key, value in entries.items() if key not in ("reference", "baseline")}
            cases[name] = Case(section, name, statement, systems)
    return list(cases.values())


def build_system(case: Case) -> Any:
    """The system of a case, on the state that the case asks for."""
    if case.section == "chetaev_dynamics":
        size = len(_numbers(case, "q0"))
        q, v = sp.symbols(f"q1:{size + 1}"), sp.symbols(f"v1:{size + 1}")
        parameters = _parameters(case.entries)
        return oc.LagrangianSystem(case["L"], q, v, case.entries.get("phi") or (), parameters=parameters)
    name = _typed(case["system"], str, "`system`")
    if name not in case.systems:
        raise unknown_name("system", name, case.systems)
    system = _mechanical_system(_typed(case.systems[name], dict, f"system {name!r}"), f"system {name!r}")
    state = "".join(str(case.entries.get("state", "q,y")).split())
    if state not in ("q,y", "y"):
        raise unknown_name("state", state, ["q,y", "y"])
    return system.velocity_subsystem() if state == "y" else system


def build_problem(case: Case) -> Any:
    kinds: dict[str, Callable[[Any], Any]] = {"force": oc.Forces, "acceleration": oc.Accelerations}
    kind = str(case["input_kind"]).strip().lower()
    if kind not in kinds:
        raise unknown_name("input_kind", case["input_kind"], kinds)
    return oc.ControlProblem(
        build_system(case),
        kinds[kind](case["input_matrix"]),
        start=_numbers(case, "x0"),
        end=_numbers(case, "xT"),
        duration=_number(case["T"], "T"),
        running_cost=case["running_cost"],
    )


def solve_case(case: Case) -> dict[str, Any]:
    if case.section == "optimal_control":
        solution = oc.solve(build_problem(case))
        return {
            "cost": solution.cost,
            "p0": solution.costates[0].tolist(),
            "u0": solution.inputs[0].tolist(),
            "hamiltonian": float(solution.hamiltonian[0]),
            "x_half_time": solution.state_at(solution.duration / 2).tolist(),
            "x_end": solution.states[-1].tolist(),
            "error_estimate": solution.error_estimate,
        }
    free = case.section == "free_dynamics"
    start = _numbers(case, "x0") if free else _numbers(case, "q0") + _numbers(case, "v0")
    end = oc.simulate(build_system(case), start, _number(case["T"], "T"), tolerance=3e-14).states[-1].tolist()
    return {"x_end": end} if free else {"q_end": end[: len(end) // 2], "v_end": end[len(end) // 2 :]}


def _mechanical_system(entries: Mapping[str, Any], what: str) -> oc.System:
    q, parameters = as_symbols(_required(entries, "q", what), f"`q` of {what}"), _parameters(entries)
    names = vocabulary(q, parameters)
    inertia = as_matrix(_required(entries, "inertia", what), names, f"the inertia of {what}")
    W = as_matrix(_required(entries, "velocity_map", what), names, f"the velocity_map of {what}")
    require_shape(W, W.rows, len(q), f"the velocity_map of {what}")
    require_shape(inertia, W.rows, W.rows, f"the inertia of {what}")
    constraints, frame = entries.get("constraints"), entries.get("frame")
    if "constraints" not in entries and "frame" not in entries:
        raise oc.InputError(f"{what} lacks both 'constraints' and 'frame'; give either, or null for none")
    arguments = (q, W.T * inertia * W, _required(entries, "potential", what), constraints, frame)
    if not any(name[0] == "y" and name[1:].isdigit() for name in names):
        return oc.System(*arguments, parameters=parameters)
    count = (
        as_matrix(frame, names, "the frame").cols
        if frame
        else len(q) - as_matrix(constraints or (), names, what).rows
    )
    velocities = [f"y{k}" + "_" * (f"y{k}" in names) for k in range(1, count + 1)]
    return oc.System(*arguments, velocities=velocities, parameters=parameters)


def _read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                raise oc.InputError(f"{path} gives {key!r} twice in one object; keep one")
            found[key] = value
        return found

    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise oc.InputError(f"{path} is over the limit of {MAX_BYTES} bytes; split it")
        return json.loads(content, object_pairs_hook=unique)
    except OSError as error:
        raise oc.InputError(f"cannot read {path}: {error.strerror}") from None
    except oc.InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise oc.InputError(f"{path} is not valid JSON in a Unicode encoding: {error}") from None


def _required(entries: Mapping[str, Any], key: str, what: str) -> Any:
    if entries.get(key) is None:
        raise oc.InputError(
            f"{what} lacks {key!r}; it has {', '.join(k for k in entries if k != key) or 'no keys'}"
        )
    return entries[key]


def _typed(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        wanted = {dict: "an object", list: "a list", str: "a string"}[kind]
        raise oc.InputError(f"{what} must be {wanted}, not {brief(value)}")
    return value


def _number(value: Any, what: str) -> Any:
    """A number may also be a formula, such as "pi/2"."""
    return parse(value, {}, what) if isinstance(value, str) else value


def _numbers(case: Case, key: str) -> list[Any]:
    return [_number(value, key) for value in _typed(case[key], list, f"`{key}`")]


def _parameters(entries: Mapping[str, Any]) -> dict[str, Any]:
    given = _typed(entries.get("parameters") or {}, dict, "`parameters`")
    return {name: _number(value, f"parameter {name}") for name, value in given.items()}
