import pytest
import toolbox
from agents.real_agents import can_go_offline
from network.online import Online
from project import need_sandbox


@pytest.fixture
def online(project):
    need_sandbox()
    toolbox.need(can_go_offline(), "a network namespace (unshare and ip)")
    toolbox.tool("curl")
    return Online(project)
