"""What MkDocs adds to docs/: the README, the gallery, the API reference, linked files and equations."""

import html
import os
import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File
from pages import pages  # MkDocs puts this folder on the path

ROOT = Path(__file__).parents[2]
LINK = re.compile(r"(?<=\]\()(?!\w+:|#)[^)#\s]+")
EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def on_config(config):
    sections = {
        name: listed for entry in config.nav if isinstance(entry, dict) for name, listed in entry.items()
    }
    for path in sorted(Path(config.docs_dir).rglob("*.md")):
        page = path.relative_to(config.docs_dir).as_posix()
        if not any(page in listed for listed in sections.values()):
            sections.get(posixpath.dirname(page), sections["How to"]).append(page)


def on_files(files, config):
    def add(name, **source):
        if name not in files.src_uris:
            files.append(File.generated(config, name, **source))

    def relinked(text, folder, page):
        """A file of the repository that lies outside docs/ goes into the site as text."""

        def target(link):
            path = posixpath.normpath(posixpath.join(folder, link[0]))
            name = "index.md" if path == "README.md" else path.removeprefix("docs/")
            if name == path and (ROOT / path).is_file():
                add(name := f"files/{path}.txt", abs_src_path=str(ROOT / path))
            return os.path.relpath(name, posixpath.dirname(page) or ".")

        return LINK.sub(target, text)

    for file in files.documentation_pages():
        folder = posixpath.dirname(f"docs/{file.src_uri}")
        file.content_string = relinked(file.content_string, folder, file.src_uri)
    add("index.md", content=relinked((ROOT / "README.md").read_text("utf-8"), "", "index.md"))
    for name, content in pages(ROOT / "build" / "gallery"):
        add(name, content=content)


def on_page_content(content, **_):
    """As MathML, which browsers typeset with no script and no network."""
    modes = {"span": "inline", "div": "block"}
    return EQUATION.sub(lambda found: convert(html.unescape(found[2]), display=modes[found[1]]), content)
