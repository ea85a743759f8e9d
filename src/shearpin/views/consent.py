"""This module shows the changes to tests and checks that await a person's consent."""

from rich.text import Text

from shearpin.core.consent.offers import Offer, format_command, list_offers
from shearpin.core.consent.proposal import ChangedExpectation, ChangeListing
from shearpin.core.state import RunState
from shearpin.core.summary import Run
from shearpin.core.text import format_count
from shearpin.views.exam import format_shown_test
from shearpin.views.lines import format_finding, format_line

_MAX_FINDINGS = 5


def list_consent_commands(state: RunState) -> list[tuple[str, str]]:
    """Return a command for each thing that a person can consent to, with its purpose."""
    commands = []
    for offer in list_offers(state):
        if offer.proposal:
            purpose = f"allow {offer.name}'s changes to tests or checks, if they are right"
        elif offer.turn == state.best:
            purpose = "drop the exam's failing test, if it is wrong"
        else:
            purpose = f"drop the exam's test that turn {offer.turn} fails, if it is wrong"
        commands.append((format_command(state, offer), purpose))
    return commands


def format_open_consent(state: RunState, run: Run) -> list[Text]:
    """Return the walkthrough's section on a reverted turn that a consent could save."""
    lines = []
    if run.pending_consent:
        listing, command = run.pending_consent.listing, run.pending_consent.command
        name = run.pending_consent.name
        lines.append(format_line(f"{name.capitalize()} was refused for changing tests or checks:"))
        lines += format_listing(listing)
        if not listing.is_complete:
            lines.append(format_line(f"This list is cut short. `{command}` shows more."))
    for offer in list_offers(state):
        if offer.exam_test and offer.turn != state.best:
            lines.append(format_line(f"Turn {offer.turn} was reverted for failing this test of the exam:"))
            lines += format_shown_test(offer.exam_test)
    return lines


def format_offer(state: RunState, offer: Offer, listing: ChangeListing) -> list[Text]:
    """Return what a person reads before they consent: the refusal, the agent's reason and the changes."""
    step = state.get_work(offer.turn, offer.attempt)
    assert offer.proposal and step.verdict and step.end
    violations = step.verdict.violations
    lines = [format_line((f"{offer.name.capitalize()} was refused", "bold"))]
    lines += [format_finding(finding, indent=2) for finding in violations[:_MAX_FINDINGS]]
    if len(violations) > _MAX_FINDINGS:
        lines.append(format_line(f"  and {format_count(len(violations) - _MAX_FINDINGS, 'other')}"))
    if question := step.end.question or state.question:
        lines += [format_line(), format_line(("The agent says", "bold"))]
        lines += [format_line(("  │ ", "dim"), line) for line in question.splitlines()]
    lines += [format_line(), format_line(("Your consent would cover", "bold"))]
    lines += [format_line("  ") + line for line in format_listing(listing)]
    notes = []
    if not listing.is_complete:
        notes.append(f"This list is cut short. `{format_command(state, offer)} --diff` shows all of it.")
    if offer.proposal.other_rules:
        rules = ", ".join(offer.proposal.other_rules)
        notes.append(
            f"The turn also broke {rules}, which no consent lifts, so expect it to be reverted again."
        )
    if state.best > offer.turn:
        notes.append(
            "Later turns were kept. They stay, and this turn's work is added to theirs unless it conflicts."
        )
    if notes:
        lines += [format_line(), *map(format_line, notes)]
    return lines


def describe_place(change: ChangedExpectation) -> str:
    """Say where a change is, as in `tests/test_a.py:4, in test_add`."""
    parts = [f"{change.path}:{change.line}" if change.line else change.path]
    if change.test:
        parts.append(f"in {change.test}")
    if change.note:
        parts.append(change.note)
    if change.times > 1:
        parts.append(f"and the same in {format_count(change.times - 1, 'other place')}")
    return ", ".join(parts)


def format_listing(listing: ChangeListing) -> list[Text]:
    lines = [line for change in listing.changes for line in _format_change(change)]
    if listing.snapshot_count:
        count = format_count(listing.snapshot_count, "snapshot")
        lines.append(format_line((f"{count} in {listing.snapshot_files}", "bold")))
        for change in listing.snapshot_changes:
            lines += [format_line("  ") + line for line in _format_change(change)]
    return lines


def _format_change(change: ChangedExpectation) -> list[Text]:
    return [
        format_line((describe_place(change), "bold")),
        *(format_line((f"- {line}", "red")) for line in change.old),
        *(format_line((f"+ {line}", "green")) for line in change.new),
    ]
