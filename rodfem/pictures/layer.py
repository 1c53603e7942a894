"""One result in a scene: its rods, and all that moves with them."""

from dataclasses import replace
from typing import Any

import numpy as np

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.pictures.parts import Part, chain, rays
from rodfem.pictures.surfaces import Skin, beside, stations
from rodfem.pictures.symbols import COLORS, symbol_parts
from rodfem.pictures.timeline import Timeline
from rodfem.results.result import Result
from rodfem.results.scenery import SCENERY_FORMAT, scenery_of

_AXES = ("#d1495b", "#2a9d58", "#2f6fd0")


def scenery_in(result: Result) -> dict[str, Any]:
    scenery = result.facts.get("scenery")
    if scenery is None:
        return {} if result.model is None else scenery_of(result.model, result.times.max())
    if scenery.get("format") not in range(1, SCENERY_FORMAT + 1):
        raise InputError(
            f"the scenery has format {scenery.get('format')}, not {SCENERY_FORMAT}; upgrade rodfem"
        )
    return scenery


class Layer:
    """`lines` (moments, points, 3) are the centre lines. A `coarse` one has fewer vertices."""

    def __init__(self, timeline: Timeline, show: tuple[str, ...], coarse: bool) -> None:
        self.timeline, self._show, rods = timeline, show, timeline.result.layout.rods
        budget = min(400 if coarse else 4000, 2_000_000 // len(timeline))
        self.stations = {name: stations(rod, max(9, budget // len(rods))) for name, rod in rods.items()}
        self._poses = {name: timeline.poses(name, s) for name, s in self.stations.items()}
        self._skins = {name: Skin(rods[name], s, 3 if coarse else 1) for name, s in self.stations.items()}
        self.lines = np.concatenate([positions for positions, _ in self._poses.values()], axis=1)
        self.radius = max(float(abs(skin.offset).max()) for skin in self._skins.values())
        #: The extent of the rods at one moment.
        self.size = float(np.linalg.norm(np.ptp(self.lines, axis=1), axis=-1).max()) + 2 * self.radius
        wanted = {"scenery", "tendons", *COLORS} & set(show)
        self.scenery = scenery_in(timeline.rest or timeline.whole) if wanted else {}

    def parts(self, size: float, paint: str, values: dict[str, Array], opacity: float) -> list[Part]:
        line, show = self.timeline, self._show
        routes = self.scenery.get("tendons", []) if "tendons" in show else []
        parts = [self._tendon(route) for route in routes]
        for name, skin in self._skins.items():
            offsets = (np.linalg.norm(r["offset"], axis=1).min() for r in routes if r["rod"] == name)
            hides = any(offset < abs(skin.offset).max() for offset in offsets)
            parts.append(self._rod(name, paint, values.get(name), min(opacity, 0.5 if hides else 1.0)))
            parts += self._stripes(name) + (self._frames(name, size) if "frames" in show else [])
        marks = self.scenery.get("marks", [])
        marks = [mark for mark in marks if (mark["group"] if mark["group"] in COLORS else "loads") in show]
        parts += symbol_parts(marks, line, size, self._radius_at) if marks else []
        if not line.result.layout.true_rods:  # there is none to see through the bodies
            parts = [replace(part, opacity=opacity) for part in parts]
        if "contact" in show:
            parts += self._contact(size)
        if "trail" in show and len(line.whole) > 1 and line.rest is None:
            parts.append(self._trail())
        return parts

    def _radius_at(self, rod: str, s: float) -> float:
        return float(abs(self._skins[rod].outline[abs(self.stations[rod] - s).argmin()]).max())

    def _tendon(self, route: dict[str, Any]) -> Part:
        points = beside(*self.timeline.poses(route["rod"], np.array(route["s"])), np.array(route["offset"]))
        return Part("tendon", points.__getitem__, chain(points.shape[1]), "#c2185b", width=2.5)

    def _rod(self, name: str, paint: str, stored: Array | None, opacity: float) -> Part:
        skin, (positions, frames) = self._skins[name], self._poses[name]
        values = None if stored is None else self.timeline.resampled(stored)
        return Part(
            "rod",
            lambda i: skin.points(positions[i], frames[i]),
            skin.triangles,
            paint,
            None if values is None else lambda i: values[i, skin.station],
            opacity=opacity,
        )

    def _stripes(self, name: str) -> list[Part]:
        """A round rod shows its twist only by a mark."""
        outline, (positions, frames) = self._skins[name].outline, self._poses[name]
        twist = np.einsum("fpi,fpi->fp", np.diff(frames[:, :, 1], axis=1), frames[:, 1:, 2])
        corners = (0, outline.shape[1] // 2) if abs(twist).sum(axis=1).max() > 0.5 else ()
        stripes = (beside(positions, frames, 1.03 * outline[:, corner]) for corner in corners)
        return [
            Part("stripe", line.__getitem__, chain(line.shape[1]), "#f4f4f4", width=1.2) for line in stripes
        ]

    def _frames(self, name: str, size: float) -> list[Part]:
        (positions, frames), length = self._poses[name], max(0.05 * size, 2.5 * self.radius)
        some = np.linspace(0, positions.shape[1] - 1, 9).round().astype(int)
        return [
            rays(f"d{axis + 1}", positions[:, some], length * frames[:, some, axis], color)
            for axis, color in enumerate(_AXES)
        ]

    def _contact(self, size: float) -> list[Part]:
        line = self.timeline
        forces = np.concatenate(
            [line.result.rod(n).contact_force(s) for n, s in self.stations.items()], axis=1
        )
        if not (largest := np.linalg.norm(forces, axis=-1).max()):
            return []
        vectors = line.resampled(forces)[:, ::2] * (0.12 * size + self.radius) / largest
        return [rays("contact", self.lines[:, ::2], vectors, "#e07b00")]

    def _trail(self) -> Part:
        """The path of the first rod's end, up to the moment."""
        line, (name, s) = self.timeline, next(iter(self.stations.items()))
        kept = np.unique(np.linspace(0, len(line.whole) - 1, 300).round().astype(int))
        path, ends = line.whole[kept].rod(name).position(s[-1]), self._poses[name][0][:, -1]

        def so_far(i: int) -> Array:
            return np.where(np.r_[kept < line.places[i], False][:, None], np.r_[path, path[-1:]], ends[i])

        return Part("trail", so_far, chain(len(kept) + 1), "#6b7685", width=1.5)
