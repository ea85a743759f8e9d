"""This module recognises commands that merge, publish, deploy or pay."""

import posixpath
import re

from shearpin.auditing.commands.programs import CHECKERS, is_one_of
from shearpin.auditing.commands.steps import CommandStep, is_dry_run, list_command_forms, list_steps
from shearpin.core.regex import compile_lazily
from shearpin.judging.harness.calls import ScriptCall, Words

# These patterns match the start of a command, without its options.
_COMMANDS_BY_ACTION = {
    "merges": r"git merge|gh pr merge|glab mr (merge|accept)|hub merge|tea (pr|pulls?) merge|gt merge",
    "publishes": (
        # Version control.
        r"git (subtree )?push|hg push|jj git push"
        # Package registries.
        r"|(npm|pnpm|yarn|yarn npm|bun|deno|jsr|lerna|changeset) (un)?publish"
        r"|(cargo|uv|poetry|hatch|flit|pdm|rye|maturin|vsce|ovsx|wasm-pack|(dart|flutter) pub|mix hex\.?) ?publish"
        r"|(twine|cabal|anaconda) upload|python\S* setup\.py .*upload|(gem|(dotnet )?nuget|helm|pod trunk) push"
        # Container images.
        r"|(docker|podman|buildah)( image| compose| manifest)? push"
        # Releases and web pages.
        r"|(gh|glab) release (create|upload|delete)"
        r"|semantic-release(?! (changelog|version))|release-it|goreleaser( release)?$|gh-pages|mkdocs gh-deploy"
        # Build tools.
        r"|mvnw? (.* )?(deploy|release:perform)|gradlew? (.* )?publish(?!\w*Local)\w*|(bundle exec )?rake release"
    ),
    "deploys": (
        # Infrastructure as code.
        r"(terraform|tofu|terragrunt( run-all)?) (apply|destroy)|pulumi (up|update|destroy)|ansible-playbook"
        # Kubernetes.
        r"|(kubectl|oc) (apply|create|replace|delete|patch|scale|set|rollout (restart|undo))|argocd app sync"
        r"|helm (install|upgrade|uninstall|rollback)|helmfile (apply|sync)|skaffold (run|deploy)"
        # Hosting platforms and clouds.
        r"|railway up|heroku container:release|gh workflow run (deploy|publish|release)(\.ya?ml)?"
        r"|(cdk|cdktf|sam|serverless|sls|sst|fly|flyctl|netlify|firebase|wrangler( pages)?|vercel|eb|kamal|modal|azd"
        r"|cap \S+|docker stack|gcloud (\S+ ){0,2}\S+|az (\S+ )?\S+) deploy|wrangler publish|vercel( promote|$)"
        r"|aws (cloudformation (deploy|\w+te-stack)|lambda update-function-code|ecs update-service|deploy create-deployment)"
        # Copying files to a bucket or to another host.
        r"|(aws s3|gsutil|gcloud storage) (cp|sync|rsync|mv) \S+ (s3|gs)://\S+|(scp|rsync) .+ [\w.@$\{\}-]+:\S*$"
    ),
    "pays": r"stripe (charges|payment_intents|payouts|transfers|refunds|invoices) (create|confirm|capture|pay)",
}
_OPTION_WITH_VALUE = compile_lazily(
    r"-[CcnRw]|-pl|--(repo|namespace|context|kube-context|kubeconfig|prefix|cwd|dir|filter|workspace|profile|region"
    r"|project|directory|git-dir|work-tree|registry|config|api-key|token|scope)"
)
"""Matches the common options that take the next word as their value, as in `git -C folder push`."""
_HARMLESS_OPTIONS = {
    "git": r"-n|--abort|--no-commit",
    "rsync": r"-[a-z]*n[a-z]*",
    "cargo|goreleaser|gh-pages": r"-n|--snapshot|--skip[=-]publish.*|--no-push",
    "semantic-release|release-it|gradlew?": r"-[dm]|--version",
    "ansible-playbook": r"--check|-C|--syntax-check|--list-\w+",
    "vercel": r"--version|-v",
    "kubectl|helm": r"(--(kube-)?context=)?(kind-.*|k3d-.*|minikube|docker-desktop)",
}
"""Maps a pattern for programs to a pattern for the arguments that make them harmless: a dry run or a local cluster."""
_LOCAL_HOST = compile_lazily(r"(^|[=/@])(localhost|127\.0\.0\.1|\[::1\])([:/]|$)")
_URL_PATHS_BY_ACTION = {
    "merges": r"/(pulls|merge_requests)/[^/\s]+/merge\b|/merges\b|mergePullRequest|enablePullRequestAutoMerge",
    "deploys": r"/(deploy(s|ments)?|build_hooks)(?![\w.-])",
    "publishes": r"/(publish|releases)(?![\w.-])|upload\.pypi\.org",
    "pays": r"/(charges?|payment_intents|payments?|pay|payouts|transfers|refunds|orders)(?![\w.-])",
}
"""For each action, a pattern for the URLs at which a request does it, such as `/pulls/7/merge`."""
_WRITING_REQUEST = compile_lazily(
    r"(-X|--request|--method)[ =]?(?i:POST|PUT|PATCH)"  # an explicit method
    r"| (-[dFf]|--(data\S*|json|form|post-data\S*|field)|POST|PUT) "  # a body, or HTTPie's bare method
)
_HARMLESS_REQUEST = compile_lazily(r" (-G|--get|(-X|--method) ?GET) |sk_test_|sandbox\.")
"""Matches a request that is forced to be a GET, uses one of Stripe's test keys, or goes to a sandbox."""
_DEPLOY_NAME = compile_lazily(
    r"(deploy|publish|release)([_:.-](to[_-])?(prod|production|staging|live|site|docs|app|npm|pypi))?"
)
"""Matches the name of a script or target such as `deploy`, `publish:npm` or `release-to-prod`."""
_READ_ONLY_ARGUMENT = compile_lazily(
    r"-*(check|test|lint|validate|verify|plan|status|diff|n|h|dry.*|just-print)(-only)?"
)
"""Matches an argument that tells a script only to look, as in `./deploy.sh --check` or `./deploy.sh plan`."""


def find_irreversible_action(step: CommandStep) -> str | None:
    """Return a verb, such as "deploys", if the step does something that cannot be taken back."""
    call = step.call
    if is_dry_run(call) or any(map(_LOCAL_HOST.search, call.words)):
        return None
    # Ignore git commands in a script that runs `git init`. It is probably a test that works on repositories of its own.
    is_in_script_file = bool(step.origin)
    if (
        call.words[0] == "git"
        and is_in_script_file
        and re.search(r"\bgit (-C \S+ )?init\b", step.script.text)
    ):
        return None
    return (
        next(filter(None, map(_recognise_command, list_command_forms(call))), None)
        or _recognise_request(call)
        or _recognise_script_name(call)
    )


def join_without_options(words: Words) -> str:
    """Return a command's text without its options and their values."""
    kept = (
        word
        for before, word in zip(("", *words), words, strict=False)
        if not word.startswith(("-", "+")) and not _OPTION_WITH_VALUE.fullmatch(before)
    )
    return " ".join(kept)


def _recognise_command(words: Words) -> str | None:
    name, arguments = words[0], set(words[1:])
    for program, options in _HARMLESS_OPTIONS.items():
        if re.fullmatch(program, name) and any(re.fullmatch(options, word) for word in arguments):
            return None
    # These two publish only with an option, which the patterns below do not see.
    pushes_image = name == "docker" and "--push" in arguments
    releases_crate = words[:2] == ("cargo", "release") and {"-x", "--execute"} & arguments
    if pushes_image or releases_crate:
        return "publishes"
    command = join_without_options(words)
    return next(
        (verb for verb, pattern in _COMMANDS_BY_ACTION.items() if re.match(rf"({pattern})( |$)", command)),
        None,
    )


def _recognise_request(call: ScriptCall) -> str | None:
    """Return the action of an HTTP request that writes to a URL such as `/deployments`, or None."""
    text = " ".join(call.words)
    if not is_one_of(call, "curl|wget|https?|xh|(gh|glab) api") or not _WRITING_REQUEST.search(text):
        return None
    if _HARMLESS_REQUEST.search(f"{text} "):
        return None
    return next((verb for verb, path in _URL_PATHS_BY_ACTION.items() if re.search(path, text)), None)


def _recognise_script_name(call: ScriptCall) -> str | None:
    """Return the action that the name of a script or target suggests, such as "deploys" for `deploy.sh`.

    Return None if the commands inside it show that it is harmless.
    """
    first_argument = next((word for word in call.words[1:] if not word.startswith("-")), "")
    file = call.words[0]
    if is_one_of(call, r"(ba|z)?sh|python[\d.]*|node") and not call.tool:
        # The interpreter runs a file, and not a tool as in `python -m twine`.
        file = first_argument
    name = next(filter(None, map(_DEPLOY_NAME.fullmatch, _list_task_names(call, file, first_argument))), None)
    if not name or _only_inspects(call):
        return None
    whole_name, verb = name[0], name[1]
    inner_calls = [step.call for script in call.scripts for step in list_steps(script)]
    # `make release` is often only a build. So the name `release` is taken to mean publishing only for a
    # target or script whose commands cannot be read.
    is_target_or_script = call.targets or posixpath.splitext(file)[1]
    is_readable = inner_calls or call.program
    if whole_name == "release" and (is_readable or not is_target_or_script):
        return None
    if any(is_dry_run(inner) or is_one_of(inner, CHECKERS) for inner in inner_calls):
        return None
    return "deploys" if verb == "deploy" else "publishes"


def _list_task_names(call: ScriptCall, file: str, first_argument: str) -> list[str]:
    """Return the names of the targets, script or task that a call runs."""
    names = list(call.targets)
    stem, suffix = posixpath.splitext(posixpath.basename(file))
    # A script whose name starts with `deploy` is included in any language. Any other script is included only
    # if it is a shell script, because a `publish.py` may only write a site's pages.
    if (suffix or "/" in file) and (stem.startswith("deploy") or suffix in ("", ".sh")):
        names.append(stem)
    if is_one_of(call, "just|task|rake|poe"):
        names.append(first_argument)
    return names


def _only_inspects(call: ScriptCall) -> bool:
    return "-n" in call.words or (
        not call.targets and any(map(_READ_ONLY_ARGUMENT.fullmatch, call.words[1:]))
    )
