"""Pictures and movies in files."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from rodfem.errors import InputError, RodfemError
from rodfem.parallel import is_first_rank
from rodfem.pictures.page import page
from rodfem.pictures.scene import Scene
from rodfem.pictures.stage import Stage
from rodfem.pictures.style import MAX_FRAMES, STAMP, Style, check_target

SUFFIXES = (".png", ".mp4", ".gif", ".html")
_GIF_PIXELS = 10**9  # a GIF is put together in memory


def _png(images: Iterator[Any], path: Path, style: Style) -> None:
    from PIL import Image, PngImagePlugin

    notes = PngImagePlugin.PngInfo()
    notes.add_text("Comment", STAMP)
    Image.fromarray(next(images)).save(path, pnginfo=notes)


def _gif(images: Iterator[Any], path: Path, style: Style) -> None:
    from PIL import Image

    first, *rest = (Image.fromarray(image).quantize(method=Image.Quantize.FASTOCTREE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=1000 / style.fps, loop=0, comment=STAMP)


def _mp4(images: Iterator[Any], path: Path, style: Style) -> None:
    import imageio_ffmpeg

    options = [
        "-metadata",
        f"comment={STAMP}",
        "-crf",
        "18",
        "-preset",
        "veryfast",
        "-movflags",
        "+faststart",
    ]
    settings = {"fps": style.fps, "quality": None, "macro_block_size": 2, "output_params": options}
    with closing(imageio_ffmpeg.write_frames(str(path), style.size, **settings)) as movie:
        movie.send(None)
        for image in images:
            movie.send(image.tobytes())
    if not path.exists():
        raise RodfemError(
            "ffmpeg wrote no movie; check that the directory is writable, and run `rodfem doctor`"
        )


def _write(outcome: Any, path: Path, style: Style) -> None:
    kind = path.suffix.lower()
    if kind == ".html":
        path.write_text(page(outcome, style), encoding="utf-8")
        return
    scene = Scene(outcome, style, 1 if kind == ".png" else MAX_FRAMES)
    if kind == ".gif" and len(scene.timeline) * style.size[0] * style.size[1] > _GIF_PIXELS:
        raise InputError("the GIF would not fit in memory; lower size, seconds or fps, or write an MP4")
    stage = Stage(scene)
    with closing(stage.plotter):
        {".png": _png, ".gif": _gif, ".mp4": _mp4}[kind](
            map(stage.image, range(len(scene.timeline))), path, style
        )


def check_request(path: Any, options: dict[str, Any]) -> tuple[Path, Style]:
    target, style = check_target(path, SUFFIXES), Style.of(options)
    if style.time is not None and target.suffix.lower() != ".png":
        raise InputError("time picks the moment of a PNG; for a shorter movie, pass result[a:b]")
    return target, style


def render(outcome: Any, path: str | os.PathLike[str], **options: Any) -> Path:
    """Draws a result or modes as PNG, MP4, GIF or HTML, by the suffix of `path`. Only rank 0 draws.

    The options are color, limits, show, camera, follow, mode, title, time, size, seconds and fps.
    """
    target, style = check_request(path, options)
    if is_first_rank():
        unfinished = target.absolute().with_name(f".{os.getpid()}-{target.name}")
        try:
            _write(outcome, unfinished, style)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
    return target
