"""A scene as one HTML page that needs no network and no WebGL."""

import base64
import html
import json
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from rodfem.pictures.parts import Part
from rodfem.pictures.scene import Scene
from rodfem.pictures.style import PICTURE_FORMAT, STAMP, Style

MAX_MOMENTS = 200


def _packed(array: np.ndarray, kind: str) -> str:
    return base64.b64encode(array.astype(kind).tobytes()).decode()


def _part(part: Part, scene: Scene) -> dict[str, Any]:
    """Points take two bytes an axis, within their own box at each moment."""
    moments = range(len(scene.timeline) if not scene.turntable else 1)
    points = np.array([part.points(i) for i in moments] if callable(part.points) else [part.points])
    points = (points - scene.focus[0]) / scene.size
    low, step = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True) / 65535
    entry = {
        "points": _packed(((points - low) / np.where(step > 0, step, 1)).round(), "<u2"),
        "boxes": np.c_[low[:, 0], step[:, 0]].tolist(),
        "cells": _packed(part.cells, "<u4"),
        "corners": part.cells.shape[1],
        "shift": None if part.shift is None else (part.shift / scene.size).tolist(),
        "color": [round(255 * x) for x in to_rgb(part.color)],
        "opacity": part.opacity,
        "width": part.width,
        "lit": part.lit,
    }
    if part.values is not None and scene.coloring is not None:
        levels = np.interp([part.values(i) for i in moments], scene.coloring.limits, (0, 255))
        entry["values"] = _packed(levels.round(), "u1")
    return entry


def page(outcome: Any, style: Style, most: int = MAX_MOMENTS) -> str:
    scene, labelled = Scene(outcome, style, most, coarse=True), "labels" in style.show
    coloring, captions = scene.coloring, scene.captions
    data = {
        "format": PICTURE_FORMAT,
        "parts": [_part(part, scene) for part in sorted(scene.parts, key=lambda part: -part.opacity)],
        "captions": captions[:1] if scene.turntable else captions,
        "seconds": scene.timeline.seconds,
        "focus": ((scene.focus - scene.focus[0]) / scene.size).tolist(),
        "reach": (scene.reach / scene.size).tolist(),
        "angles": scene.angles,
        "size": style.size,
        "paper": [round(255 * x) for x in to_rgb(style.paper)],
        "legend": scene.legend if labelled else [],
        "ruler": [scene.size, style.unit] if style.scale_bar else None,
        "palette": coloring and coloring.colormap(np.arange(256), bytes=True)[:, :3].tolist(),
        "scale": [coloring.label, *(f"{x:.{coloring.digits}g}" for x in coloring.limits)]
        if coloring and labelled
        else None,
    }
    here = Path(__file__).parent
    return Template((here / "page.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(style.title),
        stamp=STAMP,
        ink=style.ink,
        paper=style.paper,
        width=style.size[0],
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
        script=(here / "page.js").read_text(encoding="utf-8"),
    )
