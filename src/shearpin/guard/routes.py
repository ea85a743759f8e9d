"""Where the guard forwards to, and the variables that send a command's clients through it."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import is_address


class Route(NamedTuple):
    origin: str
    variables: Mapping[str, str]
    """Each variable, and the path that its clients expect after the origin."""


MODELS = {
    "anthropic": Route("https://api.anthropic.com", {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_BASE": ""}),
    "openai": Route("https://api.openai.com", {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"}),
    "gemini": Route("https://generativelanguage.googleapis.com", {"GOOGLE_GEMINI_BASE_URL": ""}),
}
CHATS = {
    "discord": Route("https://discord.com", {"DISCORD_API_URL": "/api/v10"}),
    "telegram": Route("https://api.telegram.org", {"TELEGRAM_API_URL": ""}),
    "slack": Route("https://slack.com", {"SLACK_API_URL": "/api/"}),
}
ROUTES = MODELS | CHATS


class Routing(NamedTuple):
    upstreams: dict[str, str]
    variables: dict[str, str]


def routing(
    url: str, chosen: Mapping[str, str], env: Mapping[str, str], routes: Mapping[str, Route]
) -> Routing:
    """For a guard at `url`. A variable that is already set names the upstream: its key is meant for that server."""
    upstreams, variables = {}, {"SHEARPIN_GUARD_URL": url}
    for name, route in routes.items():
        own = {key: env[key] for key in route.variables if env.get(key) and not _is_at(env[key], url)}
        paths = dict(route.variables)
        upstreams[name] = chosen.get(name, route.origin)
        if name in chosen:
            if _is_at(chosen[name], url):
                raise UsageError(f"the upstream of {name} is the guard itself")
            # An upstream that was given with its version would get it twice.
            paths = {
                key: "" if path and chosen[name].endswith(path.rstrip("/")) else path
                for key, path in paths.items()
            }
        elif own:
            upstreams[name], path = _split(*next(iter(own.items())))
            paths = dict.fromkeys(paths, path)
        variables |= {key: f"{url}/{name}{path}" for key, path in paths.items()}
    # Or a client would ask the company's proxy for the guard.
    if any(
        env.get(key) for name in ("http_proxy", "all_proxy", "https_proxy") for key in (name, name.upper())
    ):
        spared = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), urlsplit(url).hostname]))
        variables |= {"no_proxy": spared, "NO_PROXY": spared}
    return Routing(upstreams, variables)


def _split(variable: str, address: str) -> tuple[str, str]:
    scheme, _, rest = address.strip().partition("://")
    host, slash, path = rest.partition("/")
    if not is_address(f"{scheme}://{host}"):
        raise UsageError(
            f"{variable} is not an http or https address without a password; correct or unset it"
        )
    return f"{scheme}://{host}", slash + path


def _is_at(address: str, url: str) -> bool:
    return (address.replace("//localhost:", "//127.0.0.1:") + "/").startswith(url + "/")
