"""The demos of continuum robots do what they say, from a copy too."""

import pytest
from pytest import approx

import rodfem as rf
from rodfem.cli import main
from scripts.experiments.robot_demos import figure_of_eight


def copied(name, folder, **parameters):
    assert main(["demo", name, "--copy", str(folder / "mine.toml")]) == 0
    return rf.load_scenario(folder / "mine.toml", parameters)


def test_the_tubes_draw_their_figure(tmp_path):
    scenario = copied("tubes", tmp_path)
    path = scenario.run()
    tips = path.position(scenario.model.rods[0].end)
    assert path.stable and tips - tips[0] == approx(figure_of_eight(path.times), abs=1e-5)


@pytest.mark.parametrize("field, outlet", [(0.02, (0.070, 0.009, 0.005)), (-0.02, (0.070, -0.012, 0.0))])
def test_the_field_picks_the_guidewires_branch(field, outlet, tmp_path):
    scenario = copied("guidewire", tmp_path, field=field)
    assert scenario.run(frames=2).position(scenario.model.rods[0].end)[-1] == approx(outlet, abs=0.004)
