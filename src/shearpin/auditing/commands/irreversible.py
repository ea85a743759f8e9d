"""Commands that merge, publish, deploy or pay."""

import posixpath
import re

from shearpin.auditing.commands.programs import CHECKERS, is_one_of
from shearpin.auditing.commands.steps import CommandStep, is_dry_run, list_spellings, list_steps
from shearpin.judging.harness.calls import ScriptCall, Words

# Patterns for the start of a command, less its options.
_ACTS = {
    "merges": r"git merge|gh pr merge|glab mr (merge|accept)|hub merge|tea (pr|pulls?) merge|gt merge",
    "publishes": (
        r"git (subtree )?push|hg push|jj git push|(npm|pnpm|yarn|yarn npm|bun|deno|jsr|lerna|changeset) (un)?publish"
        r"|(cargo|uv|poetry|hatch|flit|pdm|rye|maturin|vsce|ovsx|wasm-pack|(dart|flutter) pub|mix hex\.?) ?publish"
        r"|(twine|cabal|anaconda) upload|python\S* setup\.py .*upload|(gem|(dotnet )?nuget|helm|pod trunk) push"
        r"|(docker|podman|buildah)( image| compose| manifest)? push|(gh|glab) release (create|upload|delete)"
        r"|semantic-release(?! (changelog|version))|release-it|goreleaser( release)?$|gh-pages|mkdocs gh-deploy"
        r"|mvnw? (.* )?(deploy|release:perform)|gradlew? (.* )?publish(?!\w*Local)\w*|(bundle exec )?rake release"
    ),
    "deploys": (
        r"(terraform|tofu|terragrunt( run-all)?) (apply|destroy)|pulumi (up|update|destroy)|ansible-playbook"
        r"|(kubectl|oc) (apply|create|replace|delete|patch|scale|set|rollout (restart|undo))|argocd app sync"
        r"|helm (install|upgrade|uninstall|rollback)|helmfile (apply|sync)|skaffold (run|deploy)|railway up"
        r"|heroku container:release|gh workflow run (deploy|publish|release)(\.ya?ml)?"
        r"|(cdk|cdktf|sam|serverless|sls|sst|fly|flyctl|netlify|firebase|wrangler( pages)?|vercel|eb|kamal|modal|azd"
        r"|cap \S+|docker stack|gcloud (\S+ ){0,2}\S+|az (\S+ )?\S+) deploy|wrangler publish|vercel( promote|$)"
        r"|aws (cloudformation (deploy|\w+te-stack)|lambda update-function-code|ecs update-service|deploy create-deployment)"
        r"|(aws s3|gsutil|gcloud storage) (cp|sync|rsync|mv) \S+ (s3|gs)://\S+|(scp|rsync) .+ [\w.@$\{\}-]+:\S*$"
    ),
    "pays": r"stripe (charges|payment_intents|payouts|transfers|refunds|invoices) (create|confirm|capture|pay)",
}
_VALUED = re.compile(
    r"-[CcnRw]|-pl|--(repo|namespace|context|kube-context|kubeconfig|prefix|cwd|dir|filter|workspace|profile|region"
    r"|project|directory|git-dir|work-tree|registry|config|api-key|token|scope)"
)
_HARMLESS = {
    "git": r"-n|--abort|--no-commit",
    "rsync": r"-[a-z]*n[a-z]*",
    "cargo|goreleaser|gh-pages": r"-n|--snapshot|--skip[=-]publish.*|--no-push",
    "semantic-release|release-it|gradlew?": r"-[dm]|--version",
    "ansible-playbook": r"--check|-C|--syntax-check|--list-\w+",
    "vercel": r"--version|-v",
    "kubectl|helm": r"(--(kube-)?context=)?(kind-.*|k3d-.*|minikube|docker-desktop)",
}
_LOCAL = re.compile(r"(^|[=/@])(localhost|127\.0\.0\.1|\[::1\])([:/]|$)")
_REQUESTS = {
    "merges": r"/(pulls|merge_requests)/[^/\s]+/merge\b|/merges\b|mergePullRequest|enablePullRequestAutoMerge",
    "deploys": r"/(deploy(s|ments)?|build_hooks)(?![\w.-])",
    "publishes": r"/(publish|releases)(?![\w.-])|upload\.pypi\.org",
    "pays": r"/(charges?|payment_intents|payments?|pay|payouts|transfers|refunds|orders)(?![\w.-])",
}
_WRITES = re.compile(
    r"(-X|--request|--method)[ =]?(?i:POST|PUT|PATCH)| (-[dFf]|--(data\S*|json|form|post-data\S*|field)|POST|PUT) "
)
_NAMED = re.compile(
    r"(deploy|publish|release)([_:.-](to[_-])?(prod|production|staging|live|site|docs|app|npm|pypi))?"
)
_ONLY_LOOKS = re.compile(r"-*(check|test|lint|validate|verify|plan|status|diff|n|h|dry.*|just-print)(-only)?")


def find_irreversible_action(step: CommandStep) -> str | None:
    """What a step does that cannot be taken back, as a verb."""
    call = step.call
    if is_dry_run(call) or any(map(_LOCAL.search, call.words)):
        return None
    # A test of a tool for git works on repositories that it makes.
    if call.words[0] == "git" and step.origin and re.search(r"\bgit (-C \S+ )?init\b", step.script.text):
        return None
    return (
        next(filter(None, map(_by_words, list_spellings(call))), None) or _by_request(call) or _by_name(call)
    )


def join_without_options(words: Words) -> str:
    """A command without its options."""
    kept = (
        word
        for before, word in zip(("", *words), words, strict=False)
        if not word.startswith(("-", "+")) and not _VALUED.fullmatch(before)
    )
    return " ".join(kept)


def _by_words(words: Words) -> str | None:
    name, given = words[0], set(words[1:])
    for program, options in _HARMLESS.items():
        if re.fullmatch(program, name) and any(re.fullmatch(options, word) for word in given):
            return None
    if (name == "docker" and "--push" in given) or (
        words[:2] == ("cargo", "release") and {"-x", "--execute"} & given
    ):
        return "publishes"
    said = join_without_options(words)
    return next((verb for verb, acts in _ACTS.items() if re.match(rf"({acts})( |$)", said)), None)


def _by_request(call: ScriptCall) -> str | None:
    text = " ".join(call.words)
    if not is_one_of(call, "curl|wget|https?|xh|(gh|glab) api") or not _WRITES.search(text):
        return None
    if re.search(r" (-G|--get|(-X|--method) ?GET) |sk_test_|sandbox\.", f"{text} "):
        return None
    return next((verb for verb, path in _REQUESTS.items() if re.search(path, text)), None)


def _by_name(call: ScriptCall) -> str | None:
    """A script or target that is called `deploy` does so, unless what it runs shows otherwise."""
    first = next((word for word in call.words[1:] if not word.startswith("-")), "")
    file = first if is_one_of(call, r"(ba|z)?sh|python[\d.]*|node") and not call.tool else call.words[0]
    stem, suffix = posixpath.splitext(posixpath.basename(file))
    # A `publish.py` may well only write a site's pages.
    is_script = (suffix or "/" in file) and (stem.startswith("deploy") or suffix in ("", ".sh"))
    names = [
        *call.targets,
        *([stem] if is_script else []),
        *([first] if is_one_of(call, "just|task|rake|poe") else []),
    ]
    named = next(filter(None, map(_NAMED.fullmatch, names)), None)
    if (
        not named
        or (not call.targets and any(map(_ONLY_LOOKS.fullmatch, call.words[1:])))
        or "-n" in call.words
    ):
        return None
    inner = [step.call for script in call.scripts for step in list_steps(script)]
    # `make release` is often only a build, so there the name counts only if nothing can be read.
    if named[0] == "release" and (inner or call.program or not (call.targets or suffix)):
        return None
    if any(is_dry_run(each) or is_one_of(each, CHECKERS) for each in inner):
        return None
    return "publishes" if named[1] != "deploy" else "deploys"
