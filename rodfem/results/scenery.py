"""What surrounds the rods, as plain data for JSON, so that a result can be drawn without its model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rodfem.model.component import Component
    from rodfem.model.model import Model

#: Format 1 has no marks.
SCENERY_FORMAT = 2
Drawing = dict[str, list[Any]]


def drawing_of(component: "Component", model: "Model", duration: float) -> Drawing:
    rods = model.rods_of(component) or [model.rod(at.rod) for at in component.places()] or model.rods
    return component.draw(rods, float(duration))


def scenery_of(model: "Model", duration: float, drawings: Sequence[Drawing] | None = None) -> dict[str, Any]:
    """The grounds, obstacles, tendon routes and marks from t = 0 to `duration`, or those of `drawings`."""
    parts: Drawing = {"grounds": [], "obstacles": [], "tendons": [], "floors": [], "marks": []}
    last = max((component.stage for component in model.components), default=1)
    for number, component in enumerate(model.components):
        drawing = drawing_of(component, model, duration) if drawings is None else drawings[number]
        whose = {"group": component.group, "rising": component.stage == last}
        for kind, found in drawing.items():
            parts[kind] += [mark | whose for mark in found] if kind == "marks" else found
    if (floors := parts.pop("floors")) and not parts["grounds"]:
        parts["grounds"].append({"height": min(floors), "slope": [0.0, 0.0], "relief": None})
    return {"format": SCENERY_FORMAT, **parts}
