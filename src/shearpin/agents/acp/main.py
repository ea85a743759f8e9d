"""This is the entry point of the Agent Client Protocol (ACP) client's process, which takes one turn.

It starts the agent, opens a new session, and sends the prompt that it reads from standard input. An
agent's dialect says how that agent departs from the protocol. `job.exchange` is the folder, outside the
workspace, that holds the prompt and the agent's notes.
"""

import asyncio
import os
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import cast

import acp
from acp import RequestError, schema
from acp.client.connection import ClientSideConnection
from acp.core import DEFAULT_STDIO_BUFFER_LIMIT_BYTES
from acp.transports import spawn_stdio_transport
from pydantic import ValidationError

from shearpin.agents.acp.client import UnattendedClient
from shearpin.agents.acp.job import AcpJob, find_dialect
from shearpin.agents.acp.spend import AcpSpend
from shearpin.agents.child_events import EndTurn, emit_event
from shearpin.agents.file_access import FileAccess
from shearpin.core.lenient_json import JsonObject
from shearpin.core.text import format_list, one_line

GREETING_TIMEOUT = 120.0
"""The seconds allowed for the first response. A program that does not speak ACP may wait for input for ever."""
_EXIT_TIMEOUT = 5.0
"""The seconds allowed for the agent to exit. Shearpin kills whatever is left when the turn ends."""
_AUTH_REQUIRED = RequestError.auth_required().code
_STOP_REASONS = {
    "max_tokens": "it reached its limit of tokens",
    "max_turn_requests": "it reached its limit of requests",
    "refusal": "its model refused to go on",
    "cancelled": "it cancelled the prompt",
}


def main(job: str) -> None:
    asyncio.run(take_turn(AcpJob.model_validate_json(job), sys.stdin.buffer.read().decode(errors="replace")))


async def take_turn(job: AcpJob, prompt: str) -> None:
    name, dialect = Path(job.command[0]).name, find_dialect(job.command)
    spend = AcpSpend(dialect)
    client = UnattendedClient(FileAccess(job.workspace, job.exchange), spend)
    ending = None
    try:
        response = await _send_prompt(job, client, prompt)
        spend.close(response)
        if response.stop_reason in _STOP_REASONS:
            ending = EndTurn("warning", f"{name} stopped early: {_STOP_REASONS[response.stop_reason]}")
    except EndTurn as raised:
        ending = raised
    except RequestError as error:
        ending = _explain_error(error, name, dialect.login_advice, has_model_answered=client.worked)
    except (OSError, ValidationError) as error:
        # Exit with a short message. The parent reports the last lines of standard error, where the agent's
        # own output explains more than a traceback would.
        client.end_message()
        cause = "it closed the connection" if isinstance(error, ConnectionError) else one_line(str(error))
        sys.exit(f"{name}: {cause}. Check that the command starts it in ACP mode")
    client.end_message()
    if ending:
        emit_event(ending.kind, ending.text)


async def _send_prompt(job: AcpJob, client: UnattendedClient, prompt: str) -> schema.PromptResponse:
    cleanup = AsyncExitStack()
    try:
        spawn = spawn_stdio_transport(
            *job.command, env=os.environ, stderr=None, limit=DEFAULT_STDIO_BUFFER_LIMIT_BYTES
        )
        reader, writer, _ = await cleanup.enter_async_context(spawn)
        # The cast is needed because `acp.Client` also declares methods for capabilities that this client does
        # not offer.
        agent = acp.connect_to_agent(cast(acp.Client, client), writer, reader)
        cleanup.push_async_callback(agent.close)
        session = await _open_session(agent, job)
        emit_event("doing", "Thinking")
        return await agent.prompt(
            session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)]
        )
    finally:
        # The wait is limited because asyncio also waits for the pipes, which a background
        # process may hold open.
        with suppress(TimeoutError, OSError):
            await asyncio.wait_for(cleanup.aclose(), _EXIT_TIMEOUT)


async def _open_session(agent: ClientSideConnection, job: AcpJob) -> str:
    files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
    greeting = agent.initialize(
        protocol_version=acp.PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities(fs=files)
    )
    try:
        answer = await asyncio.wait_for(greeting, GREETING_TIMEOUT)
    except TimeoutError:
        raise TimeoutError(f"no answer in {GREETING_TIMEOUT:g} seconds") from None
    if answer.protocol_version != acp.PROTOCOL_VERSION:
        raise EndTurn(
            "fatal", f"the agent speaks ACP {answer.protocol_version}, and Shearpin {acp.PROTOCOL_VERSION}"
        )
    abilities = answer.agent_capabilities and answer.agent_capabilities.session_capabilities
    folders = None
    if abilities and abilities.additional_directories is not None:
        folders = [str(job.workspace), str(job.exchange)]
    session = await agent.new_session(cwd=os.getcwd(), additional_directories=folders)
    if job.model and not find_dialect(job.command).model_flag:
        await _choose_model(agent, session, job.model)
    return session.session_id


async def _choose_model(agent: ClientSideConnection, session: schema.NewSessionResponse, model: str) -> None:
    for option in session.config_options or []:
        if isinstance(option, schema.SessionConfigOptionSelect) and "model" in (option.category, option.id):
            # An entry is either one choice or a group of choices.
            groups = (getattr(entry, "options", [entry]) for entry in option.options)
            offered = [choice.value for group in groups for choice in group]
            if model not in offered:
                raise EndTurn(
                    "fatal",
                    f'the agent has no model "{model}". It offers {format_list(offered, max_shown=8)}',
                )
            await agent.set_config_option(config_id=option.id, session_id=session.session_id, value=model)
            return
    raise EndTurn(
        "fatal", "the agent does not let ACP choose its model. Drop --model, and use its own flag or settings"
    )


def _explain_error(error: RequestError, name: str, login_advice: str, has_model_answered: bool) -> EndTurn:
    """Turn an agent's error into the event that ends the turn.

    The protocol defines an error code only for a missing login. Gemini CLI passes on the model's HTTP
    status as the code. An `unavailable` event ends the run if the agent has never answered in this run.
    Otherwise it is treated as an outage.
    """
    if error.code in (_AUTH_REQUIRED, 401, 403):
        # The agent's own message is left out, since it may quote the key.
        message = f"{name} is not logged in, or its key was refused. {login_advice}"
        if error.code == 401:
            return EndTurn("fatal", message)
        # Do not make this fatal, because Gemini CLI also asks for a login when it cannot reach the server
        # that checks its token.
        return EndTurn("unavailable", message)
    cause = one_line(f"{name}: {error} {JsonObject(error.data).text('details')}", 400)
    if error.code == 429 or 500 <= error.code < 600:
        return EndTurn("overload", cause)
    return EndTurn("warning" if has_model_answered else "unavailable", f"the ACP agent failed: {cause}")
