"""Pictures and movies in files."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from rodfem.errors import InputError
from rodfem.parallel import is_first_rank
from rodfem.pictures.page import page
from rodfem.pictures.scene import Scene, runs_of
from rodfem.pictures.stage import Stage
from rodfem.pictures.style import MAX_FRAMES, STAMP, Style, check_target
from rodfem.pictures.timeline import comm_of
from rodfem.storage.durable import FilePath, replacing

SUFFIXES = (".png", ".mp4", ".gif", ".html")
_GIF_PIXELS = 10**9  # a GIF is put together in memory
_GIF_FPS = 50.0  # its delays are whole hundredths of a second, and players stretch one of them to ten


def _png(images: Iterator[np.ndarray], path: Path, style: Style) -> None:
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", STAMP)
    Image.fromarray(next(images)).save(path, "PNG", pnginfo=notes)


def _gif(images: Iterator[np.ndarray], path: Path, style: Style) -> None:
    first, *rest = (Image.fromarray(image).quantize(method=Image.Quantize.FASTOCTREE) for image in images)
    delays = 10 * np.diff(np.floor(np.arange(len(rest) + 2) * 100 / style.fps + 0.5).astype(int))
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=delays.tolist(), loop=0, comment=STAMP
    )


def _mp4(images: Iterator[np.ndarray], path: Path, style: Style) -> None:
    """imageio-ffmpeg's own writer does not tell how the encoder ended."""
    from imageio_ffmpeg import get_ffmpeg_exe

    source = "-v error -xerror -f rawvideo -pix_fmt rgb24 -s {}x{} -r {} -i -".format(*style.size, style.fps)
    even = "-vf scale=2*ceil(iw/2):2*ceil(ih/2) -pix_fmt yuv420p"
    coding = "-crf 18 -preset veryfast -movflags +faststart -f mp4 -metadata"
    command = [get_ffmpeg_exe(), *f"{source} {even} {coding}".split(), f"comment={STAMP}", str(path)]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as encoder,
        ):
            assert encoder.stdin is not None
            encoder.stdin.writelines(image.tobytes() for image in images)
        log.seek(0)
        said = " ".join(log.read().split())[-200:]
    if encoder.wait() or said or next(images, None) is not None:
        raise OSError(
            f"ffmpeg did not finish the movie; it ended with status {encoder.returncode}. {said}".strip()
        )


def _write(outcome: Any, path: Path, kind: str, style: Style) -> None:
    if kind == ".gif":
        style = replace(style, fps=min(style.fps, _GIF_FPS))
    if kind == ".html":
        path.write_text(page(outcome, style), encoding="utf-8")
        return
    scene = Scene(outcome, style, 1 if kind == ".png" else MAX_FRAMES)
    if kind == ".gif" and len(scene.timeline) * style.size[0] * style.size[1] > _GIF_PIXELS:
        raise InputError("the GIF would not fit in memory; lower size, seconds or fps, or write an MP4")
    stage = Stage(scene, quick=kind != ".png")
    with closing(stage.plotter):
        {".png": _png, ".gif": _gif, ".mp4": _mp4}[kind](
            map(stage.image, range(len(scene.timeline))), path, style
        )


def check_request(path: FilePath, options: dict[str, Any]) -> tuple[Path, Style]:
    target, style = check_target(path, SUFFIXES), Style.of(options)
    if style.time is not None and target.suffix.lower() != ".png":
        raise InputError("time picks the moment of a PNG; for a shorter movie, pass result[a:b]")
    if style.times is not None and target.suffix.lower() in (".mp4", ".gif"):
        raise InputError("times overlays moments in a still; write a PNG, or leave it out")
    if style.transparent and target.suffix.lower() != ".png":
        raise InputError("only a PNG can have no background; give a colour")
    return target, style


def render(outcome: Any, path: FilePath, **options: Any) -> Path:
    """Draws a result, modes or an unsolved model as PNG, MP4, GIF or HTML, by the suffix of `path`.

    A list of those is overlaid, and a dict also gets a legend. Rank 0 of the result draws. The options
    are color, colormap, limits, show, targets, camera, follow, mode, title, time, times, background,
    scale_bar, flow, flow_plane, size, seconds and fps.
    """
    target, style = check_request(path, options)
    if is_first_rank(comm_of(runs_of(outcome)[0])):
        with replacing(target, overwrite=True) as scratch:
            _write(outcome, scratch, target.suffix.lower(), style)
    return target
