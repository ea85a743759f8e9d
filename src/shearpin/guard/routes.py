"""This module chooses the guard's upstreams, and the variables that send a command's traffic through the guard.

An upstream is the real server of a model or a chat service, to which the guard forwards requests.
"""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from shearpin.core.errors import UsageError
from shearpin.core.guard_spec import is_address


class Route(NamedTuple):
    origin: str
    variables: Mapping[str, str]
    """Each environment variable that clients read, with the path that they expect after the origin."""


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


def plan_routes(
    url: str, chosen: Mapping[str, str], env: Mapping[str, str], routes: Mapping[str, Route]
) -> Routing:
    """Return the upstreams and the variables for a guard at `url`.

    `chosen` holds the upstreams that the spec names, and those come first. For any other route, a base
    URL that is already set in `env` is the upstream, because the user's API key is meant for that server.
    """
    upstreams = {}
    variables = {"SHEARPIN_GUARD_URL": url}
    for name, route in routes.items():
        already_set = [key for key in route.variables if env.get(key) and not _is_at(env[key], url)]
        paths = dict(route.variables)
        upstreams[name] = chosen.get(name, route.origin)
        if name in chosen:
            if _is_at(chosen[name], url):
                raise UsageError(f"the upstream of {name} is the guard itself")
            for key, path in route.variables.items():
                # An upstream that already ends in its version, such as /v1, must not get it twice.
                if chosen[name].endswith(path.rstrip("/")):
                    paths[key] = ""
        elif already_set:
            upstreams[name], path = _split_address(already_set[0], env[already_set[0]])
            paths = dict.fromkeys(paths, path)
        variables |= {key: f"{url}/{name}{path}" for key, path in paths.items()}
    return Routing(upstreams, variables | _bypass_forward_proxy(url, env))


def _bypass_forward_proxy(url: str, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that keep a client from trying to reach the guard through a company's proxy."""
    if not any(env.get(name) or env.get(name.upper()) for name in ("http_proxy", "all_proxy", "https_proxy")):
        return {}
    hosts = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), urlsplit(url).hostname]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def _split_address(variable: str, address: str) -> tuple[str, str]:
    """Return the origin and the path of the address in a variable."""
    scheme, _, rest = address.strip().partition("://")
    host, slash, path = rest.partition("/")
    if not is_address(f"{scheme}://{host}"):
        raise UsageError(
            f"{variable} is not an http or https address without a password; correct or unset it"
        )
    return f"{scheme}://{host}", slash + path


def _is_at(address: str, url: str) -> bool:
    """Return True if `address` is `url` or a path under it."""
    return (address.replace("//localhost:", "//127.0.0.1:") + "/").startswith(url + "/")
