import functools

import pytest
from guard.guards import InProcessGuard, RealGuard
from guard.world import World


@pytest.fixture
def world():
    made = World()
    yield made
    made.close()


@pytest.fixture
def proxy(world):
    """Provide a function that makes a proxy in this process."""
    made = []

    def make(**settings):
        made.append(InProcessGuard(world, **settings))
        return made[-1]

    yield make
    for each in made:
        world.do(each.server.close())
        assert not [event for event in each.events_of_kind("warning") if "bug" in event.why]


@pytest.fixture
def guard(project, world):
    """Provide a function that starts the real `shearpin guard`."""
    return functools.partial(RealGuard, project, world)
