"""This module lists the causes: the codes that say why work ended.

Every ending has both a cause, for programs to branch on, and a reason, which is a sentence for people.
Causes are stored and shown in the JSON, so never rename one. `shearpin stop` imports this module and must
start fast, so add no heavy imports.

A tick is one round of a standing loop, which is a spec that repeats.
"""

from typing import Literal, NamedTuple

StopCause = Literal[
    "stop",  # `shearpin stop`.
    "stop-all",  # `shearpin stop --all`.
    "fleet-stop",  # `shearpin fleet stop`.
    "ctrl-c",
    "signal",  # SIGTERM or SIGHUP.
    "keeper",  # The process that runs the jobs was told to stop.
    "watchdog",  # A guard's watchdog killed its bot, which stays down until `shearpin release`.
    "unknown",  # The record is from an earlier release, and names no cause.
]
RunCause = Literal[
    "checks-pass",
    "nothing-to-do",  # The checks passed at the baseline.
    "target-met",  # The figure of `[measure]` has met its target.
    "gain-confirmed",  # A search with no target has ended, and the final measurement shows a gain.
    "gain-unconfirmed",  # The final measurement failed, or found fault with a figure that meets its target.
    "max-turns",
    "max-time",
    "max-cost",
    "max-tokens",
    "quota",  # No agent can work again within `max_time`.
    "question",
    "flapping",  # The agent keeps returning to a state that it has already tried.
    "no-progress",
    "agent-finished",  # The agent has finished a goal that no check can prove.
    # The exam is the run's only goal, and no test of it fails at the baseline.
    "exam-not-failing",
    "exam-breaks-check",  # A feature passes its exam, but the exam's files make one of the checks fail.
    "exam-failing",  # The checks pass, but a test of the exam has stayed red.
    "needs-consent",  # A change to the same test or check was refused twice.
    "consented",  # A person's consent was applied, and the run has not passed with that alone.
    "failure-changed",  # The checks pass, but a `keep` check that names no failures now fails in another way.
    "check-unusable",
    "host-refused",  # A check fails at the baseline only because `network` lacks a host.
    "agent-unusable",
    "server-failing",
    "permission-denied",
    "limit-unenforceable",  # The user limited the cost or the tokens, but the agent does not report them.
    "machine-error",
    "delivery-failed",  # The result's branch could not be written or pushed.
    "supervisor-died",
]
LoopCause = Literal[
    "green",  # The checks pass.
    "red",  # The checks fail.
    "queue",  # The tick read the rows of a queue.
    "until",  # The spec's `until` command passed, which ends the loop.
    "halt",  # The loop waits for a person to accept its spec or its rule files.
    "tick-failed",
]
"""The result of a standing loop's last tick."""
FleetCause = Literal[
    "breaker",  # Too many runs of the batch failed, so no more were started.
    "max-total-cost",
    "batch-ended",  # The run's batch was ended in Temporal.
    "taken-over",  # Another batch of the same spec has taken the run over.
    "worker-lost",
    "gave-up",  # Too many attempts at the run failed.
]
Cause = StopCause | RunCause | LoopCause | FleetCause

BUDGET_KEYS: dict[Cause, str] = {
    "max-turns": "max_turns",
    "max-time": "max_time",
    "max-cost": "max_cost",
    "max-tokens": "max_tokens",
}
"""The key of `[budget]` that ran out, for each cause that is a spent budget."""


class StopRequest(NamedTuple):
    cause: StopCause
    reason: str


BY_STOP = StopRequest("stop", "stopped by `shearpin stop`")
BY_LATCH = StopRequest("stop-all", "stopped by `shearpin stop --all`")
BY_FLEET_STOP = StopRequest("fleet-stop", "stopped by `shearpin fleet stop`")
BY_KEEPER = StopRequest("keeper", "its keeper was told to stop")
BY_CTRL_C = StopRequest("ctrl-c", "stopped by Ctrl-C")

BY_COMMAND = {request.cause: request for request in (BY_STOP, BY_LATCH, BY_FLEET_STOP)}
"""The stops that a person asks for with a command."""
