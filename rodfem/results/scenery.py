"""What surrounds the rods, as plain data for JSON, so that a result can be drawn without its model."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rodfem.model.model import Model

SCENERY_FORMAT = 1


def scenery_of(model: "Model", duration: float) -> dict[str, Any]:
    """The grounds, the obstacles with their paths from t = 0 to `duration`, and the tendon routes."""
    parts: dict[str, list[Any]] = {"grounds": [], "obstacles": [], "tendons": [], "floors": []}
    for component in model.components:
        for kind, found in component.draw(model.rods_of(component), float(duration)).items():
            parts[kind] += found
    if (floors := parts.pop("floors")) and not parts["grounds"]:
        parts["grounds"].append({"height": min(floors), "slope": [0.0, 0.0], "relief": None})
    return {"format": SCENERY_FORMAT, **parts}
