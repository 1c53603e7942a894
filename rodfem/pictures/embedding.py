"""What a result's own methods need of the pictures."""

import html
from typing import Any

from rodfem.pictures.meshes import to_pyvista
from rodfem.pictures.page import MAX_MOMENTS, page
from rodfem.pictures.style import Style

__all__ = ["inline_page", "to_pyvista"]


def inline_page(outcome: Any, style: Style | None = None) -> str:
    """The web page, to put in a notebook. With no style it is small, since the notebook must keep it."""
    style, most = (style, MAX_MOMENTS) if style else (Style(size=(720, 405)), 60)
    look = f'width="100%" height="{style.size[1] + 120}" frameborder="0" sandbox="allow-scripts"'
    return f'<iframe {look} srcdoc="{html.escape(page(outcome, style, most))}"></iframe>'
