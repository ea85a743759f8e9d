"""The `consent` command."""

import sys
from functools import partial

import click
from rich.text import Text

from shearpin.cli.detach import detach_option
from shearpin.cli.plain_output import json_option, print_json, run_argument
from shearpin.cli.run_output import show_run
from shearpin.core.consent.offers import Offer, format_command
from shearpin.core.errors import UsageError
from shearpin.core.events import Event
from shearpin.core.state import RunState
from shearpin.core.text import one_line, strip_controls
from shearpin.judging.consent.listing import FOR_CONSENT, list_changed_expectations
from shearpin.loop import lifecycle, run_folder
from shearpin.loop.consent import grant
from shearpin.loop.review.run_secrets import make_run_redactor
from shearpin.loop.run_folder import RunFolder
from shearpin.system.process import live_runs
from shearpin.views.consent import format_offer
from shearpin.views.exam import format_shown_test
from shearpin.views.lines import format_line, make_console


@click.command("consent")
@run_argument
@click.option(
    "--turn",
    type=click.IntRange(min=0),
    metavar="N",
    help="The turn. Default: the latest that needs consent.",
)
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="That turn's attempt.")
@click.option("--diff", is_flag=True, help="Show all that the consent covers as a patch, however long.")
@click.option("--yes", is_flag=True, help="Give your consent without being asked.")
@detach_option
@json_option
def command(
    run: str | None, turn: int | None, attempt: int | None, diff: bool, yes: bool, detach: bool, as_json: bool
) -> int:
    """Allow the changes to tests or checks that a turn was refused for, or drop a wrong test of the exam.

    It shows them first. With your consent the turn is judged again, and no agent is called.
    """
    live_runs.refuse_inside_run("consent")
    folder = run_folder.pick_run(run)
    state, summary = folder.load_status()
    if summary.outcome == "running":
        raise UsageError(f"run {folder.id} is still going; wait for it, or `shearpin stop {folder.id}` first")
    offer = grant.choose_offer(state, turn, attempt)
    console = make_console(stderr=as_json)
    console.print(*_format_in_full(folder, state, offer, diff), format_line(), sep="\n")
    if not yes and not _ask_at_terminal(offer):
        console.print(format_line(f"Nothing was changed. To consent: {format_command(state, offer)} --yes"))
        if as_json:
            print_json(summary.model_dump())
        return 0

    def make_consent(locked_state: RunState) -> Event:
        when_shown = len(state.steps), state.consents, state.exam
        now = len(locked_state.steps), locked_state.consents, locked_state.exam
        if now != when_shown:
            raise UsageError(f"run {folder.id} has gone on since that was shown; give the command again")
        return grant.make_consent(locked_state, folder.store, offer)

    return show_run(partial(lifecycle.judge_after_consent, folder, make_consent), as_json, detach)


def _format_in_full(folder: RunFolder, state: RunState, offer: Offer, as_patch: bool) -> list[Text]:
    if offer.exam_test:
        return format_shown_test(offer.exam_test)
    assert offer.proposal
    store = folder.store
    trees = state.reference.tree, grant.make_new_reference_tree(state, store, offer.turn, offer.proposal)
    redactor = make_run_redactor(state, store)
    if as_patch:
        patch = redactor.redact(store.diff(*trees, "--patch", "-M").decode(errors="replace"))
        return [Text(strip_controls(patch).removesuffix("\n"))]
    return format_offer(state, offer, list_changed_expectations(store, *trees, FOR_CONSENT, redactor.redact))


def _ask_at_terminal(offer: Offer) -> bool:
    if not sys.stdin.isatty():
        return False
    question = f"Allow exactly these changes, and judge {offer.name} again?"
    if offer.exam_test:
        question = f"Drop {one_line(offer.exam_test.id_to_drop)} from the exam?"
    return click.confirm(question, default=False, err=True)
