"""Write the lines that `fleet submit` prints about a submission."""

from shearpin.core.text import one_line
from shearpin.fleet.batch import find_run_cost_limit
from shearpin.fleet.request import SubmitRequest
from shearpin.fleet.submit import Submission


def describe_submission(
    request: SubmitRequest, submission: Submission, *, lacks_workers: bool, wait: bool
) -> list[str]:
    """Return the lines to print. `lacks_workers` is true if the task queue has no worker."""
    name = one_line(submission.name)
    total, run_limit = request.max_total_cost, find_run_cost_limit(request.spec)
    lines = []
    if submission.started and request.spec.repeat:
        lines.append(f"{name} is scheduled for {_count_repositories(submission.started)}.")
    elif submission.started:
        lines.append(f"{name} starts a run in {_count_repositories(submission.started)}.")
    if already_submitted := len(request.repos) - submission.started:
        advice = (
            "--name NAME runs it afresh" if request.retry else "--retry goes on with any that did not pass"
        )
        lines.append(
            f"This spec was already submitted for {_count_repositories(already_submitted)}; {advice}."
        )
    if total and (max_at_once := max(int(total / run_limit), 1)) < min(submission.started, request.parallel):
        lines.append(
            f"Only {max_at_once:,} can run at once: each reserves up to ${min(run_limit, total):,.2f} "
            f"of the ${total:,.2f} until it ends. A lower --max-cost makes room for more."
        )
    if lacks_workers:
        lines.append(
            f"No worker has asked for work yet on the task queue {one_line(request.queue)!r}; "
            "start one with `shearpin fleet worker`."
        )
    if not wait:
        lines.append(f"`shearpin fleet status {name}` shows it, and `shearpin fleet stop {name}` ends it.")
    return lines


def _count_repositories(count: int) -> str:
    if count == 1:
        return "1 repository"
    return f"{count:,} repositories"
