"""This module lists where clouds, container registries, package registries and agents keep their credentials."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from shearpin.system.known_agents import KNOWN_AGENTS
from shearpin.system.known_agents.record import KnownAgent
from shearpin.system.sandbox.mounts import resolve_path

# A variable with a shorter value is not hidden. Such a value is a dummy, as tests use for
# a local cloud emulator.
_SHORTEST_SECRET = 16
_XDG_DEFAULTS = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_CACHE_HOME": ".cache"}


@dataclass(frozen=True)
class CredentialProvider:
    name: str
    paths: tuple[str, ...]
    """The paths of the credentials. Each is absolute, or starts with `~` or with an environment variable."""
    variables: str = ""
    """A pattern for the names of the variables that hold the provider's secrets."""


def _build_agent_provider(agent: KnownAgent) -> CredentialProvider:
    """List an agent's logins, both in their default folder and in the folder that their variable names."""
    usual = [os.path.join("~", login.default, login.name) for login in agent.logins]
    moved = [f"${login.variable}/{login.name}" for login in agent.logins]
    return CredentialProvider(agent.name, (*usual, *moved))


PROVIDERS = (
    *map(_build_agent_provider, KNOWN_AGENTS.values()),
    # Other GitHub tokens are hidden from every job. This one is for Copilot's model service, so an agent that
    # uses that service is given it.
    CredentialProvider("github copilot", (), "COPILOT_GITHUB_TOKEN"),
    CredentialProvider(
        "aws",
        (
            *("~/.aws", "~/.s3cfg", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE"),
            *("$AWS_WEB_IDENTITY_TOKEN_FILE", "$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
        ),
        r"AWS_(ACCESS_KEY_ID|SECRET_.*KEY|(SESSION|SECURITY|CONTAINER_AUTHORIZATION)_TOKEN|BEARER_TOKEN_.*"
        r"|CONTAINER_CREDENTIALS_.*)",
    ),
    CredentialProvider(
        "google",
        (
            *("~/.config/gcloud", "$XDG_CONFIG_HOME/gcloud", "$CLOUDSDK_CONFIG", "~/.boto", "~/.gsutil"),
            *("$GOOGLE_APPLICATION_CREDENTIALS", "$CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"),
        ),
        r"GOOGLE_(CREDENTIALS|CLOUD_KEYFILE_JSON|OAUTH_ACCESS_TOKEN)|CLOUDSDK_AUTH_ACCESS_TOKEN",
    ),
    CredentialProvider(
        "azure",
        ("~/.azure", "~/.azd", "~/.IdentityService", "$AZURE_CONFIG_DIR", "$AZURE_FEDERATED_TOKEN_FILE"),
        r"(AZURE|ARM)_(CLIENT_SECRET|CLIENT_CERTIFICATE_PASSWORD|PASSWORD|ACCESS_KEY|SAS_TOKEN|OIDC_TOKEN)"
        r"|AZURE_STORAGE_(KEY|SAS_TOKEN)",
    ),
    CredentialProvider(
        "kubernetes",
        ("~/.kube", "$KUBECONFIG", "~/.minikube", "~/.talos", "/var/run/secrets", "$XDG_CONFIG_HOME/argocd"),
        r"KUBE_(TOKEN|CONFIG_DATA)|ARGOCD_AUTH_TOKEN",
    ),
    CredentialProvider(
        "containers",
        (
            *("~/.docker/config.json", "$DOCKER_CONFIG/config.json", "~/.dockercfg", "$DOCKER_CERT_PATH"),
            *("$XDG_CONFIG_HOME/containers/auth.json", "$REGISTRY_AUTH_FILE"),
            *("$XDG_CONFIG_HOME/helm/registry", "$XDG_CONFIG_HOME/helm/repositories.yaml"),
        ),
        r"DOCKER_AUTH_CONFIG|(DOCKER|DOCKER_?HUB|GHCR|QUAY|CI_REGISTRY|REGISTRY)_(PASSWORD|TOKEN|PAT)",
    ),
    CredentialProvider(
        "terraform", ("~/.terraform.d/credentials.tfrc.json", "~/.terraformrc"), "TF_TOKEN_.*|TFE_TOKEN"
    ),
    CredentialProvider("pulumi", ("~/.pulumi/credentials.json",), "PULUMI_(ACCESS_TOKEN|CONFIG_PASSPHRASE)"),
    CredentialProvider("vault", ("~/.vault-token",), "VAULT_TOKEN"),
    CredentialProvider("doppler", ("~/.doppler",), "DOPPLER_TOKEN"),
    CredentialProvider("1password", ("$XDG_CONFIG_HOME/op",), "OP_(SERVICE_ACCOUNT_TOKEN|SESSION_.*)"),
    CredentialProvider("sops", ("$XDG_CONFIG_HOME/sops",), "SOPS_AGE_KEY"),
    CredentialProvider("oracle", ("~/.oci",)),
    CredentialProvider("alibaba", ("~/.aliyun",), "ALIBABA_CLOUD_ACCESS_KEY_.*"),
    CredentialProvider("ibm", ("~/.bluemix",), "IBMCLOUD_API_KEY"),
    CredentialProvider("databricks", ("~/.databrickscfg",), "DATABRICKS_TOKEN"),
    CredentialProvider("modal", ("~/.modal.toml",), "MODAL_TOKEN_SECRET"),
    CredentialProvider("digitalocean", ("$XDG_CONFIG_HOME/doctl",), "DIGITALOCEAN_(ACCESS_)?TOKEN"),
    CredentialProvider("hetzner", ("$XDG_CONFIG_HOME/hcloud",), "HCLOUD_TOKEN"),
    CredentialProvider("linode", ("$XDG_CONFIG_HOME/linode-cli",), "LINODE_(CLI_)?TOKEN"),
    CredentialProvider("scaleway", ("$XDG_CONFIG_HOME/scw",), "SCW_SECRET_KEY"),
    CredentialProvider(
        "openstack", ("$XDG_CONFIG_HOME/openstack",), "OS_(PASSWORD|APPLICATION_CREDENTIAL_SECRET)"
    ),
    CredentialProvider("minio", ("~/.mc/config.json",)),
    CredentialProvider("rclone", ("$XDG_CONFIG_HOME/rclone",)),
    CredentialProvider("fly", ("~/.fly/config.yml",), "FLY_(API|ACCESS)_TOKEN"),
    CredentialProvider("heroku", ("$XDG_CONFIG_HOME/heroku",), "HEROKU_API_KEY"),
    CredentialProvider("railway", ("~/.railway/config.json",), "RAILWAY_(API_)?TOKEN"),
    CredentialProvider(
        "netlify", ("~/.netlify/config.json", "$XDG_CONFIG_HOME/netlify"), "NETLIFY_AUTH_TOKEN"
    ),
    CredentialProvider(
        "vercel", ("$XDG_DATA_HOME/com.vercel.cli", "$XDG_CONFIG_HOME/turborepo"), "(VERCEL|TURBO)_TOKEN"
    ),
    CredentialProvider("firebase", ("$XDG_CONFIG_HOME/configstore/firebase-tools.json",), "FIREBASE_TOKEN"),
    CredentialProvider("supabase", ("~/.supabase/access-token",), "SUPABASE_ACCESS_TOKEN"),
    CredentialProvider(
        "cloudflare",
        ("~/.wrangler/config", "$XDG_CONFIG_HOME/.wrangler/config", "~/.cloudflared"),
        "(CLOUDFLARE|CF)_API_(TOKEN|KEY)",
    ),
    # These credentials are only for publishing. Files that installing needs, such as `.npmrc` and `pip.conf`,
    # are not hidden.
    CredentialProvider(
        "package publishing",
        ("~/.pypirc", "~/.gem/credentials", "$XDG_DATA_HOME/gem/credentials"),
        r"TWINE_PASSWORD|UV_PUBLISH_(TOKEN|PASSWORD)|POETRY_PYPI_TOKEN_.*|(TEST_?)?PYPI_(API_)?(TOKEN|PASSWORD)"
        r"|FLIT_PASSWORD|HATCH_INDEX_AUTH|GEM_HOST_API_KEY|NUGET_API_KEY|CARGO_REGISTRY_TOKEN",
    ),
    CredentialProvider(
        "cargo",
        (
            *("~/.cargo/credentials", "~/.cargo/credentials.toml"),
            *("$CARGO_HOME/credentials", "$CARGO_HOME/credentials.toml"),
        ),
    ),
    CredentialProvider(
        "hugging face",
        (
            *("$XDG_CACHE_HOME/huggingface/token", "$XDG_CACHE_HOME/huggingface/stored_tokens"),
            *("$HF_HOME/token", "$HF_HOME/stored_tokens", "~/.huggingface/token"),
        ),
    ),
)


@dataclass(frozen=True)
class Credentials:
    """Where one provider's secrets are on this machine."""

    provider: str
    paths: tuple[Path, ...]
    variables: tuple[str, ...]


def list_credentials_to_hide(
    env: Mapping[str, str], home: Path, writable: Collection[Path], too_wide: Collection[Path]
) -> list[Credentials]:
    """Return the credentials of each provider, except those that `writable` names or that cargo needs.

    `too_wide` has the folders, such as the home folder, that are never hidden as a whole.
    """
    folders = {name: env.get(name) or str(home / default) for name, default in _XDG_DEFAULTS.items()}
    # Listing one of these general folders in `writable` does not uncover the credentials in it.
    general = {*too_wide, *map(resolve_path, folders.values()), Path(os.devnull)}
    named_paths = set(writable) - general
    hidden = []
    for provider in PROVIDERS:
        # `~` is passed as if it were a variable, so that `~/x` and `$NAME/x` are expanded in the same way.
        provider_paths = _expand_paths(provider, {**env, **folders, "~": str(home)})
        paths = tuple(path for path in provider_paths if path not in general)
        provider_folders = [path.parent for path in paths if path.is_relative_to(home)]
        is_named = not named_paths.isdisjoint([*paths, *provider_folders])
        if not is_named and not (provider.name == "cargo" and _has_private_cargo_registry(paths)):
            hidden.append(Credentials(provider.name, paths, _find_secret_variables(provider, env)))
    return hidden


def _expand_paths(provider: CredentialProvider, env: Mapping[str, str]) -> tuple[Path, ...]:
    paths = []
    for template in provider.paths:
        if template.startswith("/"):
            paths.append(template)
            continue
        start, _, rest = template.partition("/")
        value = env.get(start.removeprefix("$"), "")
        prefixes = [value]
        if start == "$KUBECONFIG":
            # This variable may list several files.
            prefixes = value.split(os.pathsep)
        paths += (os.path.join(prefix, rest) for prefix in prefixes if os.path.isabs(prefix))
    return tuple(map(resolve_path, paths))


def _find_secret_variables(provider: CredentialProvider, env: Mapping[str, str]) -> tuple[str, ...]:
    names = (name for name in env if re.fullmatch(provider.variables, name))
    return tuple(name for name in names if len(env[name]) >= _SHORTEST_SECRET)


def _has_private_cargo_registry(paths: tuple[Path, ...]) -> bool:
    """Return True if cargo has a token for a private registry.

    cargo needs such a token to download. It needs the public registry's token only to publish.
    """
    return any(b"[registries." in path.read_bytes() for path in paths if os.access(path, os.R_OK))
