"""A resume knows its model again after a release has given the descriptions new fields."""

import dataclasses
import shutil
from pathlib import Path

import pytest
from releases import programs

import rodfem as rf
from rodfem.model.values import assign, profiles
from rodfem.storage.provenance import describe

STOPPED = Path(programs.__file__).parent / "1" / "crawler_stopped.h5"


def later(thing, **given):
    """The same description in a release whose class has three more fields."""

    def check(self):
        getattr(type(thing), "__post_init__", lambda _: None)(self)
        assign(self, drift=profiles(self.drift, "drift", 3))

    # `radius` is also a field of the section within a rod, and `drift` changes as it is checked.
    new = {"radius": 0.5, "drift": (0, "s", 0), "extras": ()}
    kind = dataclasses.make_dataclass(
        type(thing).__name__,
        [(name, object, dataclasses.field(default=value, kw_only=True)) for name, value in new.items()],
        bases=(type(thing),),
        namespace={"__post_init__": check},
        frozen=True,
        eq=False,
    )
    return kind(**{f.name: getattr(thing, f.name) for f in dataclasses.fields(thing) if f.init} | given)


def crawler(on=None, **given):
    def grown(name, thing, **parts):
        return later(thing, **parts, **(given if name == on else {}))

    model = programs.crawler()
    (rod,), (muscle,) = model.rods, model.actuators
    states = {name: grown("state", state) for name, state in muscle.states.items()}
    return grown(
        "model",
        model,
        rods=grown("rod", rod, material=grown("material", rod.material)),
        actuators=dataclasses.replace(muscle, states=states),
        loads=grown("load", model.loads[0]),
    )


def test_new_fields_at_their_defaults_are_no_difference(tmp_path):
    assert describe(crawler()) != describe(programs.crawler())
    assert rf.resume(shutil.copy(STOPPED, tmp_path), crawler()).facts["status"] == "finished"


@pytest.mark.parametrize("on", ["model", "rod", "material", "state", "load"])
@pytest.mark.parametrize("given", [{"radius": 0.6}, {"drift": (0, "2*s", 0)}, {"extras": (1,)}])
def test_a_new_field_that_is_used_is_a_difference(tmp_path, on, given):
    with pytest.raises(rf.InputError, match="not the model"):
        rf.resume(shutil.copy(STOPPED, tmp_path), crawler(on, **given))


def test_a_field_that_went_back_to_its_default_is_a_difference():
    earlier = describe(crawler("rod", radius=0.6))
    assert describe(crawler(), earlier) != earlier
