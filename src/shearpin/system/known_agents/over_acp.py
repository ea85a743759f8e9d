"""This module lists the agents that `--agent NAME` starts over ACP. They need no code of their own."""

import sys

from shearpin.system.known_agents.record import CHOSEN_PROVIDER, Dialect, KnownAcpAgent, UserPath

_CLINE_FOLDER = UserPath("CLINE_DIR", ".cline")
_QWEN_FOLDER = UserPath("QWEN_HOME", ".qwen")
_DROID_FOLDER = UserPath("FACTORY_HOME_OVERRIDE", default="", name=".factory")
_VIBE_FOLDER = UserPath("VIBE_HOME", ".vibe")
_ANTIGRAVITY_FOLDER = UserPath("GEMINI_HOME", ".gemini")
_CONFIG = UserPath("XDG_CONFIG_HOME", ".config")
_DATA = UserPath("XDG_DATA_HOME", ".local/share")
_STATE = UserPath("XDG_STATE_HOME", ".local/state")
# The protocol's registry gives Antigravity this argument on Linux only.
_ANTIGRAVITY_ARGS = ("--uid=",) if sys.platform == "linux" else ()

ACP_AGENTS = (
    KnownAcpAgent(
        name="cline",
        command=("cline", "--acp"),
        install="Run `npm install -g cline`",
        folder=_CLINE_FOLDER / "data/settings",
        login_files=("providers.json", "cline_mcp_settings.json"),
        other_folders=(_CLINE_FOLDER,),
        key_files=(_CLINE_FOLDER / "data/secrets.json",),
        settings_files=("providers.json",),
        project_settings=(".clinerules", ".cline/", ".clineignore"),
        model_hosts=("api.cline.bot", "api.workos.com", CHOSEN_PROVIDER),
        telemetry_hosts=("data.cline.bot", "otel.cline.bot"),
        dialect=Dialect(
            programs=("cline",),
            login_advice="Sign in with `cline auth`, or set CLINE_PROVIDER and CLINE_API_KEY",
        ),
    ),
    KnownAcpAgent(
        name="qwen",
        package="qwen-code",
        # In its "auto" mode, Qwen Code pays a model to approve each command, and does not report that spend.
        command=("qwen", "--acp", "--approval-mode=default"),
        install="Run `npm install -g @qwen-code/qwen-code`",
        folder=_QWEN_FOLDER,
        login_files=("oauth_creds.json", "mcp-oauth-tokens.json", "mcp-oauth-tokens-v2.json"),
        key_files=(_QWEN_FOLDER / ".env", _QWEN_FOLDER / "settings.json"),
        reads_env_files=True,
        instruction_files=("QWEN.md",),
        personal_instruction_files=("QWEN.local.md",),
        project_settings=(".qwen/", ".qwenignore"),
        model_hosts=(
            *("dashscope.aliyuncs.com", "*.dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
            *("dashscope-us.aliyuncs.com", "chat.qwen.ai", CHOSEN_PROVIDER),
        ),
        telemetry_hosts=("*.rum.aliyuncs.com",),
        dialect=Dialect(
            programs=("qwen", "qwen-code"),
            sandboxed_env={"QWEN_SANDBOX": "false"},
            folder_flag="--include-directories",
            model_flag="--model",
            counting="qwen",
            login_advice="Run `qwen` and use /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL",
        ),
    ),
    KnownAcpAgent(
        name="amp",
        command=("amp-acp",),
        install="Run `npm install -g @ampcode/cli`, and add the adapter amp-acp from the protocol's registry",
        folder=_DATA / "amp",
        login_files=("secrets.json",),
        other_folders=(_CONFIG / "amp", UserPath("HOME", default="", name=".amp")),
        key_files=(_CONFIG / "amp/settings.json",),
        instruction_files=("AGENT.md",),
        project_settings=(".amp/",),
        model_hosts=("ampcode.com", "*.ampcode.com", "*.ampworkers.com"),
        dialect=Dialect(programs=("amp-acp",), login_advice="Run `amp login`, or set AMP_API_KEY"),
    ),
    KnownAcpAgent(
        name="droid",
        command=("droid", "exec", "--output-format", "acp-daemon"),
        install="Run `npm install -g droid`",
        folder=_DROID_FOLDER,
        login_files=(
            "auth.v2.file",
            "auth.v2.key",
            "auth.encrypted",
            "mcp-oauth.v2.file",
            "mcp-oauth.v2.key",
        ),
        key_files=(_DROID_FOLDER / "settings.json", _DROID_FOLDER / "config.json"),
        project_settings=(".factory/",),
        model_hosts=("*.factory.ai", "api.workos.com"),
        dialect=Dialect(
            programs=("droid",),
            env={"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"},
            login_advice="Run `droid` and sign in, or set FACTORY_API_KEY",
        ),
    ),
    KnownAcpAgent(
        name="vibe",
        package="mistral-vibe",
        command=("vibe-acp",),
        install="Run `uv tool install mistral-vibe`",
        folder=_VIBE_FOLDER,
        login_files=(".env",),
        refreshes_logins=False,
        key_files=(_VIBE_FOLDER / "config.toml",),
        project_settings=(".vibe/",),
        model_hosts=("*.mistral.ai",),
        dialect=Dialect(programs=("vibe-acp",), login_advice="Run `vibe --setup`, or set MISTRAL_API_KEY"),
    ),
    KnownAcpAgent(
        name="cursor",
        has_ambiguous_name=True,
        package="cursor-agent",
        command=("cursor-agent", "acp"),
        install="Install it from https://cursor.com/cli",
        folder=_CONFIG / "cursor",
        login_files=("auth.json",),
        other_folders=(UserPath("CURSOR_CONFIG_DIR", ".cursor"),),
        key_files=(UserPath("HOME", default="", name=".cursor/mcp.json"),),
        project_settings=(".cursor/", ".cursorrules", ".cursorignore"),
        model_hosts=("*.cursor.sh",),
        dialect=Dialect(
            programs=("cursor-agent",), login_advice="Run `cursor-agent login`, or set CURSOR_API_KEY"
        ),
    ),
    KnownAcpAgent(
        name="goose",
        has_ambiguous_name=True,
        command=("goose", "acp"),
        install="Install it from https://github.com/aaif-goose/goose",
        folder=_CONFIG / "goose",
        login_files=("secrets.yaml",),
        other_folders=(_DATA / "goose", _STATE / "goose"),
        key_files=(_CONFIG / "goose/config.yaml",),
        instruction_files=(".goosehints",),
        project_settings=(".goose/", ".gooseignore"),
        model_hosts=(CHOSEN_PROVIDER,),
        dialect=Dialect(
            programs=("goose",),
            login_advice="Run `goose configure`. The sandbox hides the keyring, so set the provider's key as a variable",
        ),
    ),
    KnownAcpAgent(
        name="antigravity",
        package="agy",
        command=("agy_acp_server.par", *_ANTIGRAVITY_ARGS),
        install="Unpack antigravity-acp, from the protocol's registry, into a folder on PATH",
        folder=_ANTIGRAVITY_FOLDER / "antigravity-acp",
        login_files=("acp_token.json", "acp_business_token.json"),
        other_folders=(_ANTIGRAVITY_FOLDER,),
        instruction_files=("GEMINI.md",),
        project_settings=(".agent/",),
        model_hosts=(
            *("cloudcode-pa.googleapis.com", "daily-cloudcode-pa.googleapis.com"),
            *("generativelanguage.googleapis.com", "oauth2.googleapis.com"),
        ),
        dialect=Dialect(
            programs=("agy_acp_server.par", "agy_acp_server"),
            login_advice="Sign in to its ACP server once from an editor, such as Zed",
        ),
    ),
)
