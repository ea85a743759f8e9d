import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

import shearpin


@pytest.fixture
def spec(counting):
    with mock.patch.dict(os.environ, counting.env, clear=True):
        yield shearpin.load(counting.root / "loop.toml")


class Countdown:
    """An agent of the caller's own, which is its own transcript."""

    name, activity, last_words, fatal = "countdown", "", "", None
    setback = quota = warning = None

    def billing(self, env):
        return None

    def launch(self, turn):
        return shearpin.Launch(["sh", "-c", f"echo {2 - turn.number} > n"], turn.env)

    def transcript(self, turn):
        return self

    def usage(self):
        return shearpin.Usage(tokens=3, cost=50, subscription=True)

    def feed(self, data, stderr): ...

    def finish(self, status): ...


def test_run_returns_a_typed_result_and_its_observer_cannot_end_it(counting, spec):
    seen = []

    def observe(event):
        seen.append(event.type)
        raise RuntimeError

    with ThreadPoolExecutor() as pool:
        result = pool.submit(
            shearpin.run, spec, agent=Countdown(), on_event=observe, cwd=counting.root
        ).result()
    assert isinstance(result, shearpin.Run)
    # The default limit on cost does not bind a subscription.
    assert (result.outcome, result.usage.cost, [turn.distance for turn in result.turns]) == (
        "passed",
        100,
        [1, 0],
    )
    assert (seen[0], seen.count("settled"), seen[-1]) == ("started", 2, "ended")
    assert counting.shearpin("report", "--json").json == result.model_dump()


def test_a_run_that_cannot_start_raises(counting, spec):
    with pytest.raises(shearpin.UsageError, match="did you mean"):
        shearpin.run(spec, agent="cluade", cwd=counting.root)


def test_every_public_name_is_there():
    assert all(getattr(shearpin, name) for name in shearpin.__all__)
    assert all(callable(getattr(shearpin, name)) for name in shearpin.__all__ if name.islower())
