"""The pages that are made from the code: the gallery of demos, and the API reference."""

import hashlib
import inspect
import itertools
import textwrap

import odecore
import rodfem
from rodfem.cli.demo import demos
from rodfem.cli.inputs import FRAMES
from rodfem.model.component import Component


def picture(scenario, cache):
    """A demo runs again only when its scenario has changed."""
    path = cache / f"{scenario.stem}-{hashlib.sha256(scenario.read_bytes()).hexdigest()[:12]}.png"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        rodfem.render(rodfem.load_scenario(scenario).run(frames=FRAMES), path, size=(800, 450))
    return path.read_bytes()


def gallery(cache):
    lines = ["# Gallery", "`rodfem demo NAME` runs one, and `--copy FILE` writes its scenario out to edit."]
    for name, scenario in demos().items():
        text = scenario.read_text("utf-8")
        heading = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines())
        lines += [
            f"## {name.replace('_', ' ').capitalize()}",
            f"![The demo {name}](gallery/{name}.png)",
            "\n".join(line.lstrip("# ") for line in heading),
            f'??? note "rodfem demo {name}"',
            textwrap.indent(f"```toml\n{text}```", "    "),
        ]
        yield f"gallery/{name}.png", picture(scenario, cache)
    yield "gallery.md", "\n\n".join(lines)


def entry(name, thing):
    if inspect.ismodule(thing):
        return f"::: {thing.__name__}"
    head = f"::: {thing.__module__}.{name}"
    if not inspect.isclass(thing):
        return head
    # A component's methods are for the solver, and its fields are in its signature.
    own = (base for base in thing.__mro__ if base.__module__.partition(".")[0] in ("rodfem", "odecore"))
    members = {
        name
        for base in ([] if issubclass(thing, Component) else own)
        for name, member in vars(base).items()
        if inspect.isroutine(member) or isinstance(member, property)
        if not name.startswith("_")
    }
    return f"{head}\n    options:\n      inherited_members: true\n      members: {sorted(members) or 'false'}"


def reference(package):
    """Each public name, under the part of the package that it comes from."""
    parts = {}
    for name in sorted(package.__all__):
        thing = getattr(package, name)
        parts.setdefault(inspect.getmodule(thing).__name__.split(".")[1], []).append(entry(name, thing))
    lines = [f"# {package.__name__}", inspect.getdoc(package)]
    for part, entries in sorted(parts.items()):
        lines += [f"## {part.capitalize()}", *entries]
    return f"api/{package.__name__}.md", "\n\n".join(lines)


def pages(cache):
    """Pairs of a name in the site and its content."""
    return [*gallery(cache), reference(rodfem), reference(odecore)]
