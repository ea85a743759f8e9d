"""The `hook` command.

A host, which is an interactive agent such as Claude Code, runs `hook answer` whenever it stops. That
subcommand is not defined here, because `main.py` passes it straight to `hook/answer.py`.
"""

import os
import sys
from dataclasses import asdict
from pathlib import Path

import click

from shearpin.cli.options import replace_found_check_option
from shearpin.cli.plain_output import json_option, print_json, print_text
from shearpin.core.durations import parse_duration
from shearpin.core.errors import UsageError
from shearpin.hook import consent, install, policy
from shearpin.hook.hosts import HOSTS
from shearpin.hook.person import refuse_agent
from shearpin.hook.state import HookFolder, HookResult
from shearpin.judging.consent.listing import FOR_CONSENT, list_changed_expectations
from shearpin.system.git.repository import Repository
from shearpin.system.redactor import Redactor
from shearpin.views.consent import format_listing
from shearpin.views.lines import format_field, format_line, make_console

_host_argument = click.argument("host", type=click.Choice(list(HOSTS)), metavar="HOST")


@click.group("hook")
def command() -> None:
    """The judge as a Stop hook. HOST is claude, codex, gemini, copilot or cursor."""


@command.command("install")
@_host_argument
@replace_found_check_option
@click.option("--timeout", metavar="TIME", help="How long HOST waits. [default: 10m]")
@json_option
def install_command(host: str, done: tuple[str, ...], timeout: str | None, as_json: bool) -> None:
    """Add the hook to this repository."""
    try:
        seconds = None if timeout is None else max(round(parse_duration(timeout)), 1)
    except ValueError as error:
        raise UsageError(f"--timeout: {error}") from None
    result = install.install(HOSTS[host], Path.cwd(), done, seconds)
    console = make_console(stderr=as_json)
    for check in result.checks:
        console.print(format_field("Check", f"{check}, in {result.folder}" if result.folder else check))
    console.print(format_field("Wrote" if result.changed else "Already in", os.path.relpath(result.file)))
    for note in result.notes:
        console.print(format_field("Note", note))
    console.print(format_field("Next", HOSTS[host].activation_step))
    if as_json:
        print_json(asdict(result))


@command.command("uninstall")
@_host_argument
@json_option
def uninstall_command(host: str, as_json: bool) -> None:
    """Remove the hook."""
    result = install.uninstall(HOSTS[host], Path.cwd())
    sentence = "Removed the hook from" if result.changed else "There is no hook of Shearpin's in"
    print_text(f"{sentence} {os.path.relpath(result.file)}.", err=as_json)
    if as_json:
        print_json(asdict(result))


@command.command("status")
@json_option
def status_command(as_json: bool) -> None:
    """Show the hook's last answer."""
    folder = _find_hook_folder()
    state = folder.load()
    hosts = [host.name for host in install.list_installed_hosts(folder.root)]
    result = (state.current_result or state.result) if state else None
    print_text(f"Installed for: {', '.join(hosts) or 'no host'}", err=as_json)
    print_text(_describe(result) if result else "No work has been judged yet.", err=as_json)
    if as_json:
        print_json({"hosts": hosts, **_summarise_as_json(result)})


@command.command("consent")
@click.option("--all", "covers_all", is_flag=True, help="Allow every change, failing tests included.")
@click.option("--yes", is_flag=True, help="Give your consent without being asked.")
@json_option
def consent_command(covers_all: bool, yes: bool, as_json: bool) -> int:
    """Allow refused changes to tests or rules."""
    folder = _find_hook_folder()
    refuse_agent(folder, "consent")
    with folder.lock():
        offer = consent.make_offer(folder, covers_all=covers_all)
    result = offer.result
    if offer.new_reference == offer.state.reference:
        message = "Nothing is refused."
        if result.objections:
            message = _describe(result._replace(boundaries=(), failures=result.objections))
        print_text(message, err=as_json)
    elif _ask_for_consent(offer, yes, as_json):
        with folder.lock():
            result = consent.grant(offer)
        print_text(f"Allowed. {_describe(result)}", err=as_json)
    else:
        flags = "--all --yes" if covers_all else "--yes"
        print_text(f"Nothing was changed. To consent: shearpin hook consent {flags}", err=as_json)
    if as_json:
        print_json(_summarise_as_json(result))
    return int(yes and bool(result.objections))


def _ask_for_consent(offer: consent.HookOffer, yes: bool, as_json: bool) -> bool:
    redact = Redactor(os.environ, offer.checkout.repo.root).redact
    listing = list_changed_expectations(
        offer.checkout.store, offer.state.reference, offer.new_reference, FOR_CONSENT, redact
    )
    console = make_console(stderr=as_json)
    console.print(format_line(("Your consent would cover", "bold")))
    console.print(*(format_line("  ") + line for line in format_listing(listing)), sep="\n")
    if not listing.is_complete:
        console.print(format_line("This list is cut short."))
    return yes or (sys.stdin.isatty() and click.confirm("Allow exactly these changes?", err=True))


def _find_hook_folder() -> HookFolder:
    return HookFolder(Repository.find_enclosing(Path.cwd()).root)


def _describe(result: HookResult) -> str:
    if result.objections:
        return policy.describe_refusal(result)
    return policy.describe_pass(result) or "Nothing is refused."


def _summarise_as_json(result: HookResult | None) -> dict[str, object]:
    if result is None or (result.not_judged and not result.objections):
        return {"passed": None, "refused_for": []}
    return {"passed": not result.objections, "refused_for": list(result.objections)}
