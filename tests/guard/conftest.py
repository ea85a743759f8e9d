import functools

import pytest
from guard.guards import InProcess, Real
from guard.world import World


@pytest.fixture
def world():
    made = World()
    yield made
    made.close()


@pytest.fixture
def proxy(world):
    """Makes a proxy in this process."""
    made = []

    def make(**settings):
        made.append(InProcess(world, **settings))
        return made[-1]

    yield make
    for each in made:
        world.do(each.server.close())
        assert not [event for event in each.events_of_kind("warning") if "bug" in event.why]


@pytest.fixture
def guard(project, world):
    """Starts the real `shearpin guard`."""
    return functools.partial(Real, project, world)
