"""All that a picture shows at each moment, and where its camera looks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import to_hex

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.pictures import surroundings
from rodfem.pictures.currents import Currents
from rodfem.pictures.fields import Coloring, coloring, is_field
from rodfem.pictures.layer import Layer
from rodfem.pictures.parts import Part
from rodfem.pictures.style import CAMERAS, MAX_LAYERS, Style
from rodfem.pictures.symbols import COLORS, solids_part
from rodfem.pictures.timeline import Timeline
from rodfem.pictures.unsolved import Unsolved

_PAINTS = ("#2f7f8f", "#d8732e", "#7b5aa6", "#3c9a4c", "#c2385b", "#2f6fd0", "#a08a1e", "#56616f")
_NO_FIELD, _TARGET, _ON_SLICE = "#9aa3ad", "#2a9d58", "#e8603c"


def camera_axes(azimuth: float, elevation: float) -> Array:
    """Rows that point right, up and toward the viewer."""
    a, e = np.radians([azimuth, elevation])
    right, back = [-np.sin(a), np.cos(a), 0], [np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)]
    return np.array([right, np.cross(back, right), back])


def runs_of(outcome: Any) -> list[Any]:
    """What is drawn is one outcome, a list of them, or a dict of them by name."""
    several = isinstance(outcome, list | tuple | Mapping)
    runs = list(outcome.values() if isinstance(outcome, Mapping) else outcome) if several else [outcome]
    if not 1 <= len(runs) <= MAX_LAYERS:
        raise InputError(f"a picture holds from 1 to {MAX_LAYERS} runs, not {len(runs)}")
    return runs


def _timelines(runs: list[Any], style: Style, most: int) -> list[Timeline]:
    """One for each run and overlaid time. In a movie, runs in time share the clock of the longest."""
    if style.times is not None:
        return [Timeline(run, replace(style, time=t, times=None), 1) for run in runs for t in style.times]
    lines = [Timeline(run, style, most) for run in runs]
    longest = max(lines, key=lambda line: line.times[-1])
    return [
        line if line is longest or most == 1 else Timeline(run, style, most, longest)
        for run, line in zip(runs, lines)
    ]


class Scene:
    """`parts` at up to `most` moments. The camera looks at `focus` (moments, 3) from `angles`.

    A `coarse` scene has fewer vertices, for a page that must carry them all. One that comes `after`
    another keeps its size, angles and scales, so that a live view stays calm.
    """

    def __init__(
        self, outcome: Any, style: Style, most: int, coarse: bool = False, after: "Scene | None" = None
    ) -> None:
        runs, self.style = runs_of(outcome), style
        self._layers = layers = [Layer(line, style.show, coarse) for line in _timelines(runs, style, most)]
        self.timeline = max((layer.timeline for layer in layers), key=lambda line: line.times[-1])
        self.captions = self.timeline.captions
        if style.times is not None:
            self.captions = ["t = " + ", ".join(f"{time:g}" for time in style.times)]
        self._lines = np.concatenate([layer.lines for layer in layers], axis=1)
        self._radius = max(layer.radius for layer in layers)
        self.size: float = after.size if after else max(layer.size for layer in layers)

        paints, colorings = self._colors(len(runs))
        self.coloring: Coloring | None = self._scale(colorings[0], after) if colorings else None
        named = isinstance(outcome, Mapping) and style.color is None
        #: The runs' names and colours.
        self.legend = list(zip(map(str, outcome), paints)) if named else []
        self.parts: list[Part] = []
        each = len(layers) // len(runs)
        for number, layer in enumerate(layers):
            opacity = np.linspace(1.0, 0.25, each)[::-1][number % each]
            values = colorings[number].values if colorings else {}
            self.parts += layer.parts(self.size, paints[number // each], values, opacity)
        self._seen = [self._lines, *map(self._corners, (part for part in self.parts if part.name in COLORS))]
        if len(self.timeline) == 1 and not style.follow:
            self._seen += [part.at(0)[None] for part in self.parts if part.name == "trail"]
        if style.targets:
            self._add_targets()
        scenery = (
            max(layers, key=lambda layer: layer.timeline.times[-1]).scenery if "scenery" in style.show else {}
        )
        self._add_scenery(scenery)
        self._aim(bool(scenery.get("grounds")), after)
        if style.flow:
            self._add_flow(after)
            self._aim(bool(scenery.get("grounds")), after)

    def _add_flow(self, after: "Scene | None") -> None:
        """Of the run and the time that end last."""
        facing = int(abs(camera_axes(*self.angles)[2]).argmax()), None
        seen, track = np.concatenate(self._seen, axis=1), self.focus - self.focus[0]
        currents = Currents(self.timeline, seen, track, *(self.style.cut or facing))
        self._seen.append(currents.corners())
        if self.style.flow == "slice":
            self.parts += currents.slice()
            self.coloring = self._scale(currents.coloring(), after)
        else:
            self.parts.append(currents.streamlines())

    def _colors(self, runs: int) -> tuple[list[str], list[Coloring]]:
        color, line = self.style.color, self.timeline
        if self.style.flow == "slice":
            if color is not None and is_field(color, line.result.layout):
                raise InputError(
                    f"a slice takes the colour scale, so color cannot be {color!r}; give a colour"
                )
            color = _ON_SLICE if color is None and runs == 1 else color
        if color is None and (
            runs > 1 or isinstance(line.whole, Unsolved) or not line.result.layout.true_rods
        ):
            return [_PAINTS[i % len(_PAINTS)] for i in range(runs)], []
        if color is None:
            color = "curvature" if line.rest is None else "displacement"
        if not is_field(color, line.result.layout):
            return [to_hex(color)] * runs, []
        return [_NO_FIELD] * runs, coloring(
            [(layer.timeline.result, layer.stations, layer.timeline.rest) for layer in self._layers], color
        )

    def _scale(self, found: Coloring, after: "Scene | None") -> Coloring:
        limits = found.limits
        if after and (before := after.coloring) and before.label == found.label and after.timeline.times[0]:
            limits = min(limits[0], before.limits[0]), max(limits[1], before.limits[1])
        return replace(found, limits=self.style.limits or limits, palette=self.style.colormap)

    def _corners(self, part: Part) -> Array:
        """(moments, 8, 3): the box around a part."""
        ends = np.array(
            [[f(part.at(i), axis=0) for f in (np.min, np.max)] for i in range(len(self.timeline))]
        )
        return ends[:, np.array(list(np.ndindex(2, 2, 2))), np.arange(3)]

    def _add_targets(self) -> None:
        centers = np.tile(self.style.targets, (len(self.timeline), 1, 1))
        edges = np.broadcast_to(np.eye(3) * self.size / 14, (*centers.shape, 3))
        self.parts.append(solids_part("targets", [("sphere", centers, edges)], _TARGET))
        self._seen.append(centers)

    def _add_scenery(self, scenery: dict[str, Any]) -> None:
        seen = np.concatenate([points.reshape(-1, 3) for points in self._seen])
        low, high = seen.min(axis=0), seen.max(axis=0)
        for ground in scenery.get("grounds", []):
            if ground["relief"]:
                ground = ground | {"relief": {key: np.array(v) for key, v in ground["relief"].items()}}
            else:
                solid = [part for part in self.parts if part.name == "rod" and self.style.times is None]
                self.parts += [surroundings.shadow(part, ground, self._radius, self.size) for part in solid]
            self.parts += surroundings.ground_parts(ground, low, high, self.size)
        for obstacle in scenery.get("obstacles", []):
            if obstacle["kind"] is not None:
                self.parts.append(surroundings.obstacle_part(obstacle, low, high, self.timeline.times))
                if not self.style.follow:
                    corners = self._corners(self.parts[-1])
                    self._seen.append(np.clip(corners, low - 0.2 * self.size, high + 0.2 * self.size))

    def _usual_angles(self, grounded: bool) -> tuple[float, float]:
        marked = [self._corners(part) for part in self.parts if part.name == "loads"]
        flat = np.ptp(self._lines, axis=(0, 1)) < 1e-3 * self.size
        if marked:  # an arrow seen end-on shows nothing
            flat &= np.ptp(np.concatenate(marked, axis=1), axis=(0, 1)) < 0.06 * self.size
        usual = "oblique" if grounded or flat[1] == flat[2] else "top" if flat[2] else "side"
        return CAMERAS["front" if flat[0] and not flat[1:].any() and not grounded else usual]

    def _aim(self, grounded: bool, after: "Scene | None") -> None:
        style, centers = self.style, self._lines.mean(axis=1)
        self.angles: tuple[float, float] = (
            after.angles if after else style.camera or self._usual_angles(grounded)
        )
        travels = np.linalg.norm(np.ptp(centers, axis=0)) > 0.9 * self.size
        if travels and not style.targets if style.follow is None else style.follow:
            # Smoothed, or the camera would sway with the gait. The mirror keeps a steady speed at the ends.
            pad = len(centers) // 10
            padded = np.pad(centers, ((pad, pad), (0, 0)), "reflect", reflect_type="odd")
            track = np.lib.stride_tricks.sliding_window_view(padded, 2 * pad + 1, axis=0).mean(axis=-1)
            seen = self._lines
        else:
            track, seen = np.zeros_like(centers), np.concatenate(self._seen, axis=1)
        axes = camera_axes(*self.angles)
        projected = (seen - track[:, None]).reshape(-1, 3) @ axes.T
        self.focus: Array = track + (projected.min(axis=0) + projected.max(axis=0)) / 2 @ axes
        #: Half the width, height and depth of what must be in view.
        self.reach: Array = np.ptp(projected, axis=0) / 2 + 1.5 * self._radius
        if after:  # it moves and widens only as far as it must
            slack = np.maximum(after.reach - self.reach, 0)
            self.focus += np.clip((after.focus - self.focus) @ axes.T, -slack, slack) @ axes
            self.reach += slack
        #: A movie of a single frame goes round it.
        self.turntable = len(self.timeline) > 1 and all(len(x.timeline.whole) == 1 for x in self._layers)
        if self.turntable:
            self.reach = np.full(3, np.linalg.norm(self.reach))
            self.angles = style.camera or CAMERAS["oblique"]
