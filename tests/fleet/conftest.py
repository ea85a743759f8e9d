import pytest
from fleet.fleets import Fleet


@pytest.fixture
def fleet(tmp_path):
    made = Fleet(tmp_path)
    try:
        yield made.start_server()
    finally:
        made.close()
