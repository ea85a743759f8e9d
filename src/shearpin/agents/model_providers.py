"""This module lists the hosts of model providers, under the names that agents give to those providers."""

from shearpin.system.network.allow_list import REGION

_GOOGLE = ("generativelanguage.googleapis.com",)
_CHATGPT = ("chatgpt.com", "auth.openai.com")

PROVIDER_HOSTS: dict[str, tuple[str, ...]] = {
    "anthropic": ("api.anthropic.com", "platform.claude.com", "console.anthropic.com"),
    "openai": ("api.openai.com", *_CHATGPT),
    "openai-codex": _CHATGPT,
    "chatgpt": _CHATGPT,
    "google": _GOOGLE,
    "gemini": _GOOGLE,
    "google-generative-ai": _GOOGLE,
    "code-assist": ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com"),
    "github-copilot": ("api.githubcopilot.com", "*.githubcopilot.com", "api.github.com"),
    "opencode": ("opencode.ai",),
    "openrouter": ("openrouter.ai",),
    "vercel": ("ai-gateway.vercel.sh",),
    "cerebras": ("api.cerebras.ai",),
    "cohere": ("api.cohere.com", "api.cohere.ai"),
    "deepinfra": ("api.deepinfra.com",),
    "deepseek": ("api.deepseek.com",),
    "fireworks-ai": ("api.fireworks.ai",),
    "groq": ("api.groq.com",),
    "huggingface": ("router.huggingface.co",),
    "minimax": ("api.minimax.io",),
    "mistral": ("api.mistral.ai",),
    "moonshot": ("api.moonshot.ai",),
    "moonshotai": ("api.moonshot.ai",),
    "together-ai": ("api.together.xyz",),
    "togetherai": ("api.together.xyz",),
    "xai": ("api.x.ai",),
    "zai": ("api.z.ai",),
}
"""The first host of each provider serves its models. The others serve or refresh a subscription's login."""

LOCAL_SERVERS = {
    "ollama": "localhost:11434",
    "ollama-chat": "localhost:11434",
    "lmstudio": "localhost:1234",
    "lm-studio": "localhost:1234",
}

# No entry is a wildcard, because anyone can own a name under a cloud's domain. `REGION` matches only the name
# of a region, such as `us-east-1`.
CLOUD_HOSTS = {
    "aws": (
        *(
            f"{service}.{REGION}.amazonaws.com"
            for service in ("bedrock-runtime", "bedrock-runtime-fips", "bedrock")
        ),
        *(
            f"{service}.{REGION}.amazonaws.com"
            for service in ("runtime.sagemaker", "sts", "oidc", "portal.sso")
        ),
        *(f"{service}.{REGION}.api.aws" for service in ("bedrock-mantle", "aws-external-anthropic")),
        "sts.amazonaws.com",
    ),
    "google": (
        *("aiplatform.googleapis.com", f"{REGION}-aiplatform.googleapis.com"),
        *("aiplatform.us.rep.googleapis.com", "aiplatform.eu.rep.googleapis.com"),
        *("oauth2.googleapis.com", "sts.googleapis.com", "iamcredentials.googleapis.com"),
    ),
    "azure": ("login.microsoftonline.com",),
}
