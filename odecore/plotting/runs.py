"""Pictures of trajectories."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from odecore.checks import Array, whole
from odecore.errors import InputError, unknown_name
from odecore.plotting.figures import pyplot

_SMOOTH = 400
_HEADINGS = ("theta", "th")


class Run(Protocol):
    """What a picture reads of a `Trajectory`."""

    @property
    def system(self) -> Any: ...
    @property
    def times(self) -> Array: ...
    @property
    def states(self) -> Array: ...
    @property
    def inputs(self) -> Array: ...
    @property
    def energy(self) -> Array: ...
    @property
    def constraint_residuals(self) -> Array: ...
    def state_at(self, time: Any) -> Array: ...
    def input_at(self, time: Any) -> Array: ...


def samples(run: Run) -> tuple[Array, Array]:
    if len(run.times) >= _SMOOTH:
        return run.times, run.states
    times = np.union1d(run.times, np.linspace(run.times[0], run.times[-1], _SMOOTH))
    return times, run.state_at(times)


def histories(run: Run) -> Any:
    (times, states), model, names = samples(run), run.system.model, run.system.names
    split = model.positions
    panels = [
        ("coordinates", times, states[:, :split], names[:split]),
        ("velocities" if split else "state", times, states[:, split:], names[split:]),
        ("inputs", times, run.input_at(times), [f"u{j + 1}" for j in range(run.inputs.shape[1])]),
        ("constraint residuals", run.times, run.constraint_residuals, []),
    ]
    if model.energy is not None:
        panels.append(("change of energy", run.times, (run.energy - run.energy[0])[:, None], []))
    panels = [panel for panel in panels if panel[2].size]
    figure, axes = pyplot().subplots(
        len(panels), squeeze=False, sharex=True, figsize=(7, 0.6 + 1.8 * len(panels)), layout="constrained"
    )
    for axis, (title, at, values, labels) in zip(axes[:, 0], panels):
        lines = axis.plot(at, values)
        axis.set_ylabel(title)
        if labels:
            axis.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), ncols=1 + len(labels) // 8)
    axes[-1, 0].set_xlabel("time")
    return figure


def _plane(run: Run, plane: Sequence[str] | None) -> list[int]:
    names = run.system.names
    if plane is None:
        plane = ("X", "Y") if {"X", "Y"} <= set(names) else names[:2]
    if len(plane) != 2:
        raise InputError(f"a path needs two components of {names}, not {plane}")
    for name in plane:
        if str(name) not in names:
            raise unknown_name("state component", name, names)
    return [names.index(str(name)) for name in plane]


def _heading(run: Run, indices: list[int]) -> int | None:
    names = run.system.names
    if [names[index].upper() for index in indices] != ["X", "Y"]:
        return None
    return next((names.index(name) for name in _HEADINGS if name in names), None)


def path(run: Run, plane: Sequence[str] | None, axes: Any, arrows: bool = True) -> Any:
    indices, states = _plane(run, plane), samples(run)[1]
    axes = axes or pyplot().subplots(layout="constrained")[1]
    (line,) = axes.plot(*states[:, indices].T)
    axes.plot(*states[0, indices], "o", *states[-1, indices], "s", color=line.get_color())
    heading = _heading(run, indices)
    if arrows and heading is not None:
        marks = run.state_at(np.linspace(run.times[0], run.times[-1], 13))
        turn = marks[:, heading]
        axes.quiver(
            *marks[:, indices].T, np.cos(turn), np.sin(turn), width=0.004, color=line.get_color(), alpha=0.6
        )
    axes.set(xlabel=run.system.names[indices[0]], ylabel=run.system.names[indices[1]])
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.12)
    return axes.figure


def animation(
    run: Run,
    file: Any,
    plane: Sequence[str] | None,
    outline: Callable[[Array], Array] | None,
    frames: int,
) -> Any:
    pyplot()
    from matplotlib.animation import FuncAnimation, writers

    writer = None if file is None else "pillow" if Path(file).suffix.lower() == ".gif" else "ffmpeg"
    if writer is not None and not writers.is_available(writer):
        raise InputError(f"writing {file} needs {writer}; install it, or write a .gif")
    if file is not None and not (
        Path(file).suffix.lower() in (".gif", ".mp4", ".webm") and Path(file).parent.is_dir()
    ):
        raise InputError(f"cannot write {file}; name a .gif, .mp4 or .webm file in a folder that exists")
    times = np.linspace(run.times[0], run.times[-1], whole(frames, "frames", 2, 10_000))
    indices, states = _plane(run, plane), run.state_at(times)
    heading, points = _heading(run, indices), states[:, indices]
    if outline is not None:
        shapes = np.array([outline(state) for state in states])
    elif heading is not None:
        direction = np.column_stack([np.cos(states[:, heading]), np.sin(states[:, heading])])
        shapes = np.stack([points, points + 0.12 * np.ptp(points, axis=0).max() * direction], axis=1)
    else:
        shapes = points[:, None]
    figure = path(run, plane, None, arrows=False)
    axes = figure.axes[0]
    axes.update_datalim(shapes.reshape(-1, 2))
    (body,) = axes.plot(*shapes[0].T, "-o", color="C1", linewidth=3, markevery=[0])

    def draw(frame: int) -> list[Any]:
        body.set_data(*shapes[frame].T)
        axes.set_title(f"t = {times[frame]:.3g}")
        return [body]

    movie = FuncAnimation(figure, draw, frames=len(times), interval=50)
    if file is not None:
        movie.save(file, writer=writer)
        pyplot().close(figure)
    return movie
