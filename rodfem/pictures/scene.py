"""All that a picture shows at each moment, and where its camera looks."""

from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from scipy.ndimage import uniform_filter1d

from rodfem.errors import InputError
from rodfem.lie import Array
from rodfem.pictures import surroundings
from rodfem.pictures.fields import coloring, is_field
from rodfem.pictures.parts import Part, chain, rays
from rodfem.pictures.style import CAMERAS, Style
from rodfem.pictures.surfaces import Skin, beside, stations
from rodfem.pictures.timeline import Timeline
from rodfem.results.result import Result
from rodfem.results.scenery import SCENERY_FORMAT, scenery_of
from rodfem.storage.outcomes import Outcome

_AXES = ("#d1495b", "#2a9d58", "#2f6fd0")


def _scenery(result: Result) -> dict[str, Any]:
    scenery = result.facts.get("scenery")
    if scenery is None:
        return {} if result.model is None else scenery_of(result.model, result.times[-1])
    if scenery.get("format") != SCENERY_FORMAT:
        raise InputError(
            f"the scenery has format {scenery.get('format')}, not {SCENERY_FORMAT}; upgrade rodfem"
        )
    return scenery


def camera_axes(azimuth: float, elevation: float) -> Array:
    """Rows that point right, up and toward the viewer."""
    a, e = np.radians([azimuth, elevation])
    right, back = [-np.sin(a), np.cos(a), 0], [np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)]
    return np.array([right, np.cross(back, right), back])


class Scene:
    """`parts` at up to `most` moments. The camera looks at `focus` (moments, 3) from `angles`.

    A `coarse` scene has fewer vertices, for a page that must carry them all.
    """

    def __init__(self, outcome: Outcome, style: Style, most: int, coarse: bool = False) -> None:
        self.style, self.timeline = style, Timeline(outcome, style, most)
        line, rods = self.timeline, self.timeline.result.layout.rods
        budget = min(400 if coarse else 4000, 2_000_000 // len(line))
        self._s = {name: stations(rod, max(9, budget // len(rods))) for name, rod in rods.items()}
        self._poses = {name: line.poses(name, s) for name, s in self._s.items()}
        self._skins = {name: Skin(rods[name], s, 3 if coarse else 1) for name, s in self._s.items()}
        self._lines = np.concatenate([positions for positions, _ in self._poses.values()], axis=1)
        self._radius = max(float(abs(skin.offset).max()) for skin in self._skins.values())
        #: The extent of the rods at one moment.
        self.size = float(np.linalg.norm(np.ptp(self._lines, axis=1), axis=-1).max()) + 2 * self._radius
        color = (
            style.color if style.color is not None else "curvature" if line.rest is None else "displacement"
        )
        by_field = is_field(color, line.result.layout)
        self.coloring = coloring(line.result, color, self._s, style.limits, line.rest) if by_field else None
        self._paint = "#9aa3ad" if by_field else to_hex(color)

        scenery = _scenery(line.rest or line.whole) if {"scenery", "tendons"} & set(style.show) else {}
        routes = scenery.get("tendons", []) if "tendons" in style.show else []
        self.parts: list[Part] = [self._tendon(route) for route in routes]
        self._seen = [self._lines]
        for name in rods:
            self._add_rod(name, [route for route in routes if route["rod"] == name])
        if "contact" in style.show:
            self._add_contact()
        if "trail" in style.show and len(line.whole) > 1 and line.rest is None:
            self._add_trail()
        if "scenery" in style.show:
            self._add_scenery(scenery)
        self._aim(bool(scenery.get("grounds")) and "scenery" in style.show)

    def _tendon(self, route: dict[str, Any]) -> Part:
        points = beside(*self.timeline.poses(route["rod"], np.array(route["s"])), np.array(route["offset"]))
        return Part("tendon", points.__getitem__, chain(points.shape[1]), "#c2185b", width=2.5)

    def _add_rod(self, name: str, routes: list[dict[str, Any]]) -> None:
        skin, (positions, frames) = self._skins[name], self._poses[name]
        colored = self.coloring.values if self.coloring else {}
        values = self.timeline.resampled(colored[name]) if name in colored else None
        hides = any(
            np.linalg.norm(route["offset"], axis=1).min() < abs(skin.offset).max() for route in routes
        )
        self.parts.append(
            Part(
                "rod",
                lambda i: skin.points(positions[i], frames[i]),
                skin.triangles,
                self._paint,
                None if values is None else lambda i: values[i, skin.station],
                opacity=0.5 if hides else 1.0,
            )
        )
        twist = np.einsum("fpi,fpi->fp", np.diff(frames[:, :, 1], axis=1), frames[:, 1:, 2])
        if abs(twist).sum(axis=1).max() > 0.5:  # a round rod shows its twist only by a mark
            for corner in (0, skin.outline.shape[1] // 2):
                stripe = beside(positions, frames, 1.03 * skin.outline[:, corner])
                self.parts.append(
                    Part("stripe", stripe.__getitem__, chain(stripe.shape[1]), "#f4f4f4", width=1.2)
                )
        if "frames" in self.style.show:
            some = np.linspace(0, positions.shape[1] - 1, 9).round().astype(int)
            length = max(0.05 * self.size, 2.5 * self._radius)
            for axis, color in enumerate(_AXES):
                self.parts.append(
                    rays(f"d{axis + 1}", positions[:, some], length * frames[:, some, axis], color)
                )

    def _add_contact(self) -> None:
        line = self.timeline
        forces = np.concatenate([line.result.rod(n).contact_force(s) for n, s in self._s.items()], axis=1)
        if largest := np.linalg.norm(forces, axis=-1).max():
            vectors = line.resampled(forces)[:, ::2] * (0.12 * self.size + self._radius) / largest
            self.parts.append(rays("contact", self._lines[:, ::2], vectors, "#e07b00"))

    def _add_trail(self) -> None:
        """The path of the first rod's end, up to the moment."""
        line, name = self.timeline, next(iter(self._s))
        kept = np.unique(np.linspace(0, len(line.whole) - 1, 300).round().astype(int))
        path, ends = line.whole[kept].rod(name).position(self._s[name][-1]), self._poses[name][0][:, -1]

        def so_far(i: int) -> Array:
            return np.where(np.r_[kept < line.places[i], False][:, None], np.r_[path, path[-1:]], ends[i])

        self.parts.append(Part("trail", so_far, chain(len(kept) + 1), "#6b7685", width=1.5))
        if len(line) == 1 and not self.style.follow:
            self._seen.append(so_far(0)[None])

    def _add_scenery(self, scenery: dict[str, Any]) -> None:
        seen = np.concatenate([points.reshape(-1, 3) for points in self._seen])
        low, high = seen.min(axis=0), seen.max(axis=0)
        for ground in scenery.get("grounds", []):
            if ground["relief"]:
                ground = ground | {"relief": {key: np.array(v) for key, v in ground["relief"].items()}}
            else:
                self.parts += [self._shadow(part, ground) for part in self.parts if part.name == "rod"]
            self.parts += surroundings.ground_parts(ground, low, high, self.size)
        for obstacle in scenery.get("obstacles", []):
            if obstacle["kind"] is not None:
                part = surroundings.obstacle_part(obstacle, low, high, self.timeline.times)
                self.parts.append(part)
                corners = np.array(
                    [[f(part.at(i), axis=0) for f in (np.min, np.max)] for i in range(len(self.timeline))]
                )
                if not self.style.follow:
                    self._seen.append(np.clip(corners, low - 0.2 * self.size, high + 0.2 * self.size))

    def _shadow(self, rod: Part, ground: dict[str, Any]) -> Part:
        def cast(i: int) -> Array:
            points = rod.at(i)
            height = np.minimum(
                points[:, 2] - surroundings.elevation(ground, points[:, :2]), 3 * self._radius
            )
            xy = points[:, :2] + height[:, None] * (0.6, -0.7)
            return np.c_[xy, surroundings.elevation(ground, xy) - 2e-4 * self.size]

        return Part("shadow", cast, rod.cells, "#cbc4b4", lit=False)

    def _aim(self, grounded: bool) -> None:
        style, centers = self.style, self._lines.mean(axis=1)
        extent = np.ptp(self._lines, axis=(0, 1))
        flat = extent < 1e-3 * self.size
        usual = "oblique" if grounded or flat[1] == flat[2] else "top" if flat[2] else "side"
        self.angles = (
            style.camera or CAMERAS["front" if flat[0] and not flat[1:].any() and not grounded else usual]
        )
        travels = np.linalg.norm(np.ptp(centers, axis=0)) > 0.9 * self.size
        if travels if style.follow is None else style.follow:
            # Smoothed, or the camera would sway with the gait. The mirror keeps a steady speed at the ends.
            pad = len(centers) // 10
            padded = np.pad(centers, ((pad, pad), (0, 0)), "reflect", reflect_type="odd")
            track = uniform_filter1d(padded, 2 * pad + 1, axis=0)[pad : pad + len(centers)]
            seen = self._lines
        else:
            track, seen = np.zeros_like(centers), np.concatenate(self._seen, axis=1)
        axes = camera_axes(*self.angles)
        projected = (seen - track[:, None]).reshape(-1, 3) @ axes.T
        self.focus = track + (projected.min(axis=0) + projected.max(axis=0)) / 2 @ axes
        #: Half the width, height and depth of what must be in view.
        self.reach = np.ptp(projected, axis=0) / 2 + 1.5 * self._radius
        #: A movie of a single frame goes round it.
        self.turntable = len(self.timeline.whole) == 1 < len(self.timeline)
        if self.turntable:
            self.reach = np.full(3, np.linalg.norm(self.reach))
            self.angles = style.camera or CAMERAS["oblique"]
