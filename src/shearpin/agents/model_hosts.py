"""This module works out the hosts of an agent's own model service, which the agent may reach when `network` is set.

The hosts come from the agent's `KnownAgent` entry, from the providers and clouds that it is set to use, and
from the servers that its variables, arguments and settings name. Only the user's own files are read. A
workspace's files are not, because an agent could write any host into them.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from shearpin.agents import account
from shearpin.agents.builtin import BuiltinAgent
from shearpin.agents.choose import PRESETS
from shearpin.agents.credentials import find_needed_providers
from shearpin.agents.model_providers import CLOUD_HOSTS, LOCAL_SERVERS, PROVIDER_HOSTS
from shearpin.agents.protocol import Agent
from shearpin.core.network_entries import NetworkEntry, parse_entry, parse_url
from shearpin.core.spec import AgentSpec
from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import CHOSEN_PROVIDER, KnownAgent
from shearpin.system.user_files import read_text_or_empty

_SETTINGS_NAMES = (
    "settings.json",
    "config.toml",
    "config.json",
    "config.yaml",
    "models.json",
    ".env",
    "managed-settings.json",
)
_PROJECT_SETTINGS_NAMES = ("settings.json", "settings.local.json", "config.toml")
# This matches a line that starts with `#` or `//`.
_COMMENT = r"(?m)^[ \t]*(#|//).*"
# This captures the name and the value in `NAME=URL`, `"baseURL": "URL"` or `--openai-api-base URL`.
_URL_SETTING = r"""(?<![\w-])([\w-]{1,80})\\?["']?[\s:=]{1,20}\\?["']?(https?://[^\s"'\\,;]+)"""
# This matches the end of the name of a setting that gives a model's server, such
# as `OPENAI_BASE_URL` or `OLLAMA_HOST`.
_SERVER_NAME = r"(BASE_?URL|API_(BASE|URL)|ENDPOINT(_URL\w*)?|HOST|(?<=AMP_)URL)"
# This captures the provider in `model: anthropic/claude`, `--model=openrouter/x` or `"defaultProvider": "groq"`.
_PROVIDER_CHOICE = r"""(?i)(?:model["']?[\s:=]+["']?([\w.-]+)[/:]|provider["']?[\s:=]+["']?([\w.-]+))"""
# This captures the name of an Azure resource, which is the first part of its hosts.
_AZURE_RESOURCE = (
    r"""(?:FOUNDRY_RESOURCE|AZURE_\w*RESOURCE_NAME|resourceName)["']?[\s:=]+["']?([A-Za-z0-9-]{1,63})"""
)
# This matches a word that is not part of a path or a file's name: `codex` in `codex exec`, but not in `codex.sh`.
_BARE_WORD = r"(?<![\w.-])[\w-]+(?![\w./-])"
# This matches the usual names of a server's setting in a file or a command, such as `baseURL` and `--api-base`.
_SERVER_KEY = r"base_?(url|Url|URL)|api_base|--base-url|--api-base"
_AZURE_DOMAINS = ("services.ai.azure.com", "openai.azure.com", "cognitiveservices.azure.com")
_CLOUD_PREFIXES = {"aws": ("bedrock",), "google": ("vertex", "google-vertex"), "azure": ("azure",)}
"""The names of the variables that give each cloud's server begin with these words."""
_GENERAL_PREFIXES = ("azure-openai", "copilot-provider", "litellm", "llm")
"""More prefixes of variables that give a model's server, for a program that may use any provider."""
_NARROWER_PREFIXES = {"google": "google-gemini", "vercel": "ai-gateway"}
"""These providers need a longer prefix, because their names also begin other variables, such as GOOGLE_MAPS_BASE_URL.
"""


def find_model_hosts(agent: Agent, spec: AgentSpec, env: Mapping[str, str]) -> list[NetworkEntry]:
    """Return what the agent may reach besides the spec's `network`. `PWD` in `env` is in the user's checkout."""
    if isinstance(agent, BuiltinAgent):
        return _parse_urls([agent.server_url(env)])
    needed = find_needed_providers(agent, spec, env)
    command = " ".join([spec.command or spec.acp or "", *spec.args])
    known_agents, may_be_any_agent = _list_started_agents(needed, command, env)
    text = _gather_settings(known_agents, f"{command} --model={spec.model}", env)

    hosts = [host for known in known_agents for host in known.model_hosts]
    # The owners are the agents and providers whose variables, such as OPENAI_BASE_URL, may name a model's server.
    owners = {name for name, provider_hosts in PROVIDER_HOSTS.items() if provider_hosts[0] in hosts}
    owners |= {known.name for known in known_agents}
    chosen = _find_chosen_providers(text)
    # `CHOSEN_PROVIDER` is a placeholder in the list of hosts. It marks an agent that works with whichever
    # provider the user has chosen.
    if may_be_any_agent or CHOSEN_PROVIDER in hosts:
        # A model's short name, such as `sonnet`, does not say which provider serves it.
        if not chosen or (spec.model and "/" not in spec.model):
            chosen |= _find_providers_with_login(text, known_agents, env)
        hosts += [host for name in chosen for host in PROVIDER_HOSTS.get(name, ())]
        owners |= {*PROVIDER_HOSTS, *LOCAL_SERVERS, *_GENERAL_PREFIXES}
    hosts += _list_local_servers(chosen, command)
    for cloud in needed & CLOUD_HOSTS.keys():
        hosts += _list_cloud_hosts(cloud, text)
        owners.update(_CLOUD_PREFIXES[cloud])
    entries = [_parse_listed_host(host) for host in hosts if host != CHOSEN_PROVIDER]
    return list(dict.fromkeys([*entries, *_parse_urls(_find_server_urls(text, owners))]))


def _gather_settings(known_agents: list[KnownAgent], command: str, env: Mapping[str, str]) -> str:
    """Return the variables, the command and the settings files as one text, without comments."""
    texts = [f"{name}={value}" for name, value in env.items() if _is_setting(name)]
    if (ollama := env.get("OLLAMA_HOST")) and "://" not in ollama:
        # Ollama's variable may leave out the scheme and the port.
        port = "" if ":" in ollama else ":11434"
        texts.append(f"OLLAMA_HOST=http://{ollama}{port}")
    texts += [_read_settings(path) for known in known_agents for path in _list_settings_files(known, env)]
    # A variable such as EMBEDDING_MODEL belongs to the project, and chooses no agent's model.
    agents = "|".join(KNOWN_AGENTS).upper()
    # This matches the line `EMBEDDING_MODEL=x`, but not `AIDER_MODEL=x`.
    unrelated_model_variable = rf"(?m)^(export )?(?!({agents})_)[A-Z0-9_]*(MODEL|PROVIDER)=.*"
    return re.sub(unrelated_model_variable, "", "\n".join(texts)) + f"\n{command}"


def _list_cloud_hosts(cloud: str, text: str) -> list[str]:
    resources = re.findall(_AZURE_RESOURCE, text) if cloud == "azure" else []
    return [*CLOUD_HOSTS[cloud], *(f"{name}.{domain}" for name in resources for domain in _AZURE_DOMAINS)]


def _parse_urls(urls: Iterable[str]) -> list[NetworkEntry]:
    return list(filter(None, map(parse_url, urls)))


def _parse_listed_host(host: str) -> NetworkEntry:
    """Parse a host from Shearpin's own tables.

    A host that contains `{region}` is not parsed. The allow list matches that placeholder with any
    region.
    """
    return NetworkEntry(host) if "{" in host else parse_entry(host)


def _list_started_agents(
    needed: set[str], command: str, env: Mapping[str, str]
) -> tuple[list[KnownAgent], bool]:
    """Return the known agents that may run, and whether an unknown agent may run too.

    `needed` names the agents and clouds whose logins the program can read. An unknown program may start
    any agent that is named in its command, and any agent to which the user has logged in.
    """
    if len(started := needed & KNOWN_AGENTS.keys()) == 1:
        return [KNOWN_AGENTS[name] for name in started], False
    words = set(re.findall(_BARE_WORD, command))
    candidates = [
        known
        for known in KNOWN_AGENTS.values()
        if words & {known.name, known.package} or any(login.locate(env).is_file() for login in known.logins)
    ]
    return candidates, True


def _is_setting(variable: str) -> bool:
    return bool(
        re.search(rf"{_SERVER_NAME}$|_(MODEL|PROVIDER|API_KEY|CONFIG_CONTENT|RESOURCE(_NAME)?)$", variable)
    )


def _list_settings_files(known: KnownAgent, env: Mapping[str, str]) -> list[Path]:
    folders = [*known.locate_folders(env), *map(Path, known.managed_folders)]
    names = [*_SETTINGS_NAMES, *known.settings_files]
    if preset := PRESETS.get(known.name):
        names += preset.model_files
    files = [folder / name for folder in folders for name in names]
    files += [file.locate(env) for file in known.key_files]
    if named := env.get(known.settings_variable):
        files.append(Path(named))
    project = account.list_project_folders(env)
    for pattern in known.project_settings:
        inside = (*_PROJECT_SETTINGS_NAMES, *known.settings_files) if pattern.endswith("/") else ("",)
        files += [
            path for folder in project for name in inside for path in folder.glob(pattern.lstrip("/") + name)
        ]
    if known.reads_env_files:
        files += [folder / ".env" for folder in (account.find_home(env), *project)]
    return list(dict.fromkeys(files))


def _read_settings(path: Path) -> str:
    return re.sub(_COMMENT, "", read_text_or_empty(path, account.MAX_SETTINGS))


def _normalise_name(name: str) -> str:
    return re.sub(r"\W", "_", name).upper()


def _find_chosen_providers(text: str) -> set[str]:
    """Return the providers that the settings name.

    A provider may be missing from `PROVIDER_HOSTS`. The settings then give its server too.
    """
    return {
        (model or provider).lower().replace("_", "-")
        for model, provider in re.findall(_PROVIDER_CHOICE, text)
    }


def _find_providers_with_login(text: str, known_agents: list[KnownAgent], env: Mapping[str, str]) -> set[str]:
    logins = "\n".join(
        read_text_or_empty(login.locate(env)) for known in known_agents for login in known.logins
    )
    keys = _normalise_name(f"{text}\n{logins}")
    return {
        name for name in PROVIDER_HOSTS if f"{_normalise_name(name)}_API_KEY" in keys or f'"{name}"' in logins
    }


def _list_local_servers(chosen: set[str], command: str) -> list[str]:
    """Return the usual addresses of the local model servers that the agent is set to use."""
    # With this flag, Codex uses whichever local server runs.
    uses_any = re.search(r"--oss\b", command)
    return [address for name, address in LOCAL_SERVERS.items() if uses_any or name in chosen]


def _find_server_urls(text: str, owners: set[str]) -> list[str]:
    """Return the URL of each setting that gives a model's server.

    A variable is used only if its name starts with one of `owners`, which are agents and providers. So
    `OPENAI_BASE_URL` is used, and `JIRA_BASE_URL` in the same file is not.
    """
    prefixes = "|".join(_normalise_name(_NARROWER_PREFIXES.get(owner, owner)) for owner in sorted(owners))
    variable = rf"_*({prefixes})(_\w+)?_{_SERVER_NAME}|AWS_ENDPOINT_URL_BEDROCK\w*"
    return [
        url
        for name, url in re.findall(_URL_SETTING, text)
        if re.fullmatch(_SERVER_KEY, name) or re.fullmatch(variable, _normalise_name(name))
    ]
