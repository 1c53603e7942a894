import pytest

import rodfem as rf


@pytest.fixture(scope="session")
def throw():
    """A rod of length 1 that flies along x at speed 2, with frames at uneven times."""
    rod = rf.Rod.straight(
        1.0, rf.Circle(0.05), rf.Elastic(1e6, 4e5, density=1e3), velocity=(2, 0, 0), elements=4
    )
    model = rf.Model(rod, loads=rf.Gravity((0, 0, 0)))
    return rf.simulate(model, 1.0, times=[0, 0.01, 0.02, 0.03, 0.9, 1.0])
