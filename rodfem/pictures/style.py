"""The options of a picture, checked before anything is solved or drawn."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from matplotlib.colors import is_color_like, to_hex, to_rgba

from rodfem.errors import InputError, unknown_name
from rodfem.model.values import assign, count, items, number, positive, vector
from rodfem.pictures.fields import FIELDS, palette_of
from rodfem.storage.durable import FilePath, as_path

PICTURE_FORMAT = 2
#: Stored in every picture's metadata.
STAMP = f"rodfem picture format {PICTURE_FORMAT}"
PARTS = (
    "scenery",
    "supports",
    "joints",
    "bodies",
    "tendons",
    "loads",
    "trail",
    "labels",
    "frames",
    "contact",
)
FLOWS = ("streamlines", "slice")
#: Azimuth from +x and elevation, in degrees.
CAMERAS = {"oblique": (-68.0, 34.0), "top": (-90.0, 90.0), "side": (-90.0, 0.0), "front": (0.0, 0.0)}
MAX_FRAMES, MAX_LAYERS = 20_000, 50
INK, PAPER = "#27303b", "#fbfaf7"


@dataclass(frozen=True)
class Style:
    """Each option is explained in docs/pictures.md. None leaves the choice to the picture."""

    color: Any = None
    limits: tuple[float, float] | None = None
    show: tuple[str, ...] = PARTS[:-2]
    camera: Any = None
    follow: bool | None = None
    mode: int | None = None
    title: str = ""
    time: float | None = None
    size: tuple[int, int] = (960, 540)
    seconds: float | None = None
    fps: float = 25.0
    times: tuple[float, ...] | None = None
    colormap: Any = None
    background: Any = PAPER
    scale_bar: bool | str = False
    targets: tuple[tuple[float, ...], ...] = ()
    flow: str | None = None
    flow_plane: str | None = None

    @property
    def cut(self) -> tuple[int, float | None] | None:
        """The axis across `flow_plane`, and its coordinate there."""
        if self.flow_plane is None:
            return None
        form = r"([xyz])(?:=([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?))?"
        if not (found := re.fullmatch(form, str(self.flow_plane).replace(" ", ""))):
            raise InputError(
                f"flow_plane must name the axis across it, as in 'y' or 'y=0.3', not {self.flow_plane!r}"
            )
        return "xyz".index(found[1]), number(float(found[2]), "flow_plane") if found[2] else None

    @property
    def transparent(self) -> bool:
        return not to_rgba(self.background)[3]

    @property
    def paper(self) -> str:
        return "#ffffff" if self.transparent else to_hex(self.background)

    @property
    def unit(self) -> str:
        return self.scale_bar if isinstance(self.scale_bar, str) else ""

    @property
    def ink(self) -> str:
        return INK if sum(to_rgba(self.paper)[:3]) > 1.3 else PAPER

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Style":
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise unknown_name("option", name, known)
        return cls(**options)

    def __post_init__(self) -> None:
        # Only the result knows the names of its own fields.
        if not (isinstance(self.color, str | None) or callable(self.color) or is_color_like(self.color)):
            raise unknown_name("field or colour", self.color, FIELDS)
        assign(self, show=tuple([self.show] if isinstance(self.show, str) else items(self.show, "show")))
        for part in self.show:
            if part not in PARTS:
                raise unknown_name("part to show", part, PARTS)
        if self.flow is not None and self.flow not in FLOWS:
            raise unknown_name("way to draw the flow", self.flow, FLOWS)
        if self.cut and not self.flow:
            raise InputError("flow_plane places the flow; add flow='streamlines' or 'slice'")
        if isinstance(self.camera, str) and self.camera not in CAMERAS:
            raise unknown_name("camera", self.camera, CAMERAS)
        if self.camera is not None:
            angles = CAMERAS[self.camera] if isinstance(self.camera, str) else self.camera
            assign(self, camera=vector(angles, "camera", 2))
        if self.limits is not None:
            assign(self, limits=vector(self.limits, "limits", 2))
            if self.limits[0] >= self.limits[1]:
                raise InputError(f"limits must rise, unlike {self.limits}")
        assign(self, size=tuple(count(n, "size", 64, 8192) for n in items(self.size, "size", 2)))
        assign(self, fps=positive(self.fps, "fps"), title=str(self.title))
        if self.time is not None:
            assign(self, time=number(self.time, "time"))
        if self.times is not None:
            assign(self, times=tuple(sorted(number(time, "times") for time in items(self.times, "times"))))
            if self.time is not None or not 1 <= len(self.times) <= MAX_LAYERS:
                raise InputError(f"times needs from 1 to {MAX_LAYERS} moments, and takes the place of time")
        if not is_color_like(self.background):
            raise InputError(
                f"background must be a colour such as 'white', or 'none', not {self.background!r}"
            )
        if not isinstance(self.scale_bar, bool | str):
            raise InputError(
                f"scale_bar must be true, or the name of a unit such as 'm', not {self.scale_bar!r}"
            )
        targets = tuple(vector(point, "a target") for point in items(self.targets, "targets"))
        assign(self, colormap=palette_of(self.colormap), targets=targets)
        if self.seconds is not None:
            assign(self, seconds=positive(self.seconds, "seconds"))
        if self.fps > 240 or (self.seconds or 0) * self.fps > MAX_FRAMES:
            raise InputError(f"a movie has at most 240 fps and {MAX_FRAMES:,} frames; lower fps or seconds")


def check_target(path: FilePath, suffixes: Collection[str]) -> Path:
    target = as_path(path)
    if target.suffix.lower() not in suffixes:
        raise InputError(f"cannot tell what to write from the name {target}; end it in {', '.join(suffixes)}")
    if not target.parent.is_dir() or target.is_dir():
        raise InputError(f"cannot write {target}; name a file in a directory that exists")
    return target
