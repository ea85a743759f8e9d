"""These are the agents that have a preset, in order of preference. `agents/presets/NAME.py` starts each one."""

from shearpin.system.known_agents.record import CHOSEN_PROVIDER, KnownAgent, UserPath

OPENCODE_CONFIG = UserPath("XDG_CONFIG_HOME", ".config", "opencode")
_PI_FOLDER = UserPath("PI_CODING_AGENT_DIR", ".pi/agent")
_COPILOT_FOLDER = UserPath("COPILOT_HOME", ".copilot")

PRESET_AGENTS = (
    KnownAgent(
        name="claude",
        package="claude-code",
        folder=UserPath("CLAUDE_CONFIG_DIR", ".claude"),
        login_files=(".credentials.json",),
        # ~/.claude.json is not made writable. Claude Code saves it by a rename, which fails on a mounted
        # file, and it works without saving.
        key_files=(
            UserPath("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            UserPath("CLAUDE_CONFIG_DIR", default="", name=".claude.json"),
        ),
        managed_folders=("/etc/claude-code", "/Library/Application Support/ClaudeCode"),
        instruction_files=("CLAUDE.md",),
        personal_instruction_files=("CLAUDE.local.md",),
        project_settings=(".claude/", ".mcp.json"),
        model_hosts=("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"),
        telemetry_hosts=("http-intake.logs.us5.datadoghq.com",),
    ),
    KnownAgent(
        name="codex",
        package="codex",
        folder=UserPath("CODEX_HOME", ".codex"),
        login_files=("auth.json", ".credentials.json"),
        managed_folders=("/etc/codex",),
        instruction_files=("AGENTS.md",),
        personal_instruction_files=("AGENTS.override.md",),
        project_settings=(".codex/",),
        model_hosts=("api.openai.com", "auth.openai.com", "chatgpt.com"),
        telemetry_hosts=("ab.chatgpt.com",),
    ),
    KnownAgent(
        name="gemini",
        package="gemini-cli",
        folder=UserPath("GEMINI_CLI_HOME", default="", name=".gemini"),
        login_files=("oauth_creds.json", "mcp-oauth-tokens.json"),
        key_files=(UserPath("GEMINI_CLI_HOME", default="", name=".gemini/.env"),),
        settings_variable="GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        managed_folders=("/etc/gemini-cli", "/Library/Application Support/GeminiCli"),
        reads_env_files=True,
        instruction_files=("GEMINI.md",),
        project_settings=(".gemini/",),
        model_hosts=(
            "generativelanguage.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "oauth2.googleapis.com",
        ),
        telemetry_hosts=("play.googleapis.com",),
    ),
    KnownAgent(
        name="opencode",
        package="opencode-ai",
        folder=UserPath("XDG_DATA_HOME", ".local/share", "opencode"),
        login_files=("auth.json", "mcp-auth.json"),
        other_folders=(
            UserPath("XDG_STATE_HOME", ".local/state", "opencode"),
            UserPath("XDG_CACHE_HOME", ".cache", "opencode"),
            OPENCODE_CONFIG,
        ),
        key_files=(OPENCODE_CONFIG / "opencode.json",),
        settings_files=("opencode.json", "opencode.jsonc"),
        settings_variable="OPENCODE_CONFIG",
        instruction_files=("AGENTS.md",),
        project_settings=(".opencode/", "opencode.json*"),
        model_hosts=("opencode.ai", "models.opencode.ai", "models.dev", CHOSEN_PROVIDER),
    ),
    KnownAgent(
        name="aider",
        package="aider-chat",
        folder=UserPath("HOME", default="", name=".aider"),
        login_files=("oauth-keys.env",),
        refreshes_logins=False,
        key_files=(UserPath("HOME", default="", name=".aider.conf.yml"),),
        reads_env_files=True,
        project_settings=(".aider.conf.yml",),
        model_hosts=(CHOSEN_PROVIDER,),
        run_tests_flags=("--auto-test", "--test"),
        test_command_flags=("--auto-test", "--test-cmd"),
    ),
    KnownAgent(
        name="pi",
        package="pi-coding-agent",
        folder=_PI_FOLDER,
        login_files=("auth.json", "mcp-auth.json"),
        key_files=(_PI_FOLDER / "models.json", _PI_FOLDER / "mcp.json"),
        instruction_files=("AGENTS.md", "CLAUDE.md"),
        project_settings=(".pi/", "AGENTS.MD", "CLAUDE.MD"),
        model_hosts=(CHOSEN_PROVIDER,),
    ),
    KnownAgent(
        name="copilot",
        package="copilot",
        folder=_COPILOT_FOLDER,
        login_files=("config.json", "mcp-oauth-config"),
        refreshes_logins=False,
        key_files=(_COPILOT_FOLDER / "mcp-config.json",),
        instruction_files=("AGENTS.md",),
        project_settings=(
            *("/.github/copilot-instructions.md", "/.github/instructions/", "/.github/hooks/"),
            *("/.github/copilot/", "/.github/agents/", "/.github/skills/", "/.github/extensions/"),
            *("/.github/mcp.json", "/.github/lsp.json"),
        ),
        # Copilot CLI checks its login at GitHub's API before each session.
        model_hosts=("*.githubcopilot.com", "api.github.com"),
    ),
)
