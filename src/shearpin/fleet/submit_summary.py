"""What `fleet submit` says of a submission."""

from shearpin.core.text import one_line
from shearpin.fleet.batch import run_limit
from shearpin.fleet.request import SubmitRequest
from shearpin.fleet.submit import Submission


def told(request: SubmitRequest, made: Submission, *, idle: bool, wait: bool) -> list[str]:
    """`idle` means that its task queue has no worker."""
    name, total, each = one_line(made.name), request.max_total_cost, run_limit(request.spec)
    verb = "stands over" if request.spec.repeat else "starts a run in"
    said = [f"{name} {verb} {_repositories(made.started)}."] if made.started else []
    if earlier := len(request.repos) - made.started:
        how = "--name NAME runs it afresh" if request.retry else "--retry goes on with any that did not pass"
        said.append(f"This spec was already submitted for {_repositories(earlier)}; {how}.")
    if total and (room := max(int(total / each), 1)) < min(made.started, request.parallel):
        said.append(
            f"Only {room:,} can run at once: each holds up to ${min(each, total):,.2f} of the ${total:,.2f} until "
            "it ends. A lower --max-cost makes room for more."
        )
    if idle:
        said.append(
            f"No worker has asked for work yet on the task queue {one_line(request.queue)!r}; "
            "start one with `shearpin fleet worker`."
        )
    if not wait:
        said.append(f"`shearpin fleet status {name}` shows it, and `shearpin fleet stop {name}` ends it.")
    return said


def _repositories(count: int) -> str:
    return f"{count:,} {'repository' if count == 1 else 'repositories'}"
