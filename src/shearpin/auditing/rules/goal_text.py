"""These rules review the wording of the goal. The patterns are English, so a goal in another language passes."""

import re
from collections.abc import Iterator

from shearpin.auditing.context import AuditContext
from shearpin.auditing.results import Fault
from shearpin.core.regex import compile_lazily
from shearpin.core.text import one_line

_NEGATION_LOOKBACK = 60
"""How many characters before a question are searched for a negation."""
_QUOTED = compile_lazily(r"""(?s:```.*?```)|`[^`\n]*`|"[^"\n]*"|“[^”\n]*”|(?<!\w)'[^'\n]*'(?!\w)""")
"""Matches a code block, or text in backticks or quotes. An apostrophe inside a word does not open a quotation."""
_MATTERS_OF_TASTE = (
    r"better|nicer?|(?<=make it )good|(?<=feel )more \w+"
    r"|(?<=look )good|(?<=looks )good|(?<=feel )good|(?<=feels )good|awesome"
    r"|perfect|cleaner|pretty|prettier|beautiful|elegant|delightful|polished|modern"
    r"|professional|intuitive|readable|maintainable|idiomatic|user[- ]friendly|production[- ]ready|world[- ]class"
    r"|high[- ]quality|pleasant|appealing|engaging|snappier|pop"
)
_VAGUE_SUBJECTS = (
    r"code ?base|code( quality)?|quality|things|everything|it|app|project|repo(sitory)?|design"
    r"|architecture|u[ix]|user experience|readability|maintainability"
)
_VAGUE = compile_lazily(
    # "Make the code cleaner."
    rf"\b((make|keep|looks?|feels?|until|be|is|are)( [\w'-]+){{0,6}}? ({_MATTERS_OF_TASTE})"
    r"(?=\s*([.,;!]|$)| (and|to|for|than)\b)"
    # "Improve the codebase."
    rf"|(improve|polish|enhance|optimi[sz]e|moderni[sz]e|beautify|tidy( up)?|clean up|refactor)"
    rf"( (the|this|our|my|overall))* ({_VAGUE_SUBJECTS})"
    r"(?=\s*([.,;!]|$)| (and|a bit|as|where|in general|overall)\b)"
    # Stock phrases.
    r"|as (good|well|nice|clean) as (possible|you can)|until (you are|you're|i am|i'm) (happy|satisfied)|do your best)",
    re.IGNORECASE,
)
_MEASURABLE = compile_lazily(
    r"\d|\b(test|pass|fail|green|lint|error|warning|cover|check|build|compil|match|exit|typ(e|ing)|bench|diagnos|fix)",
    re.IGNORECASE,
)
"""Matches a number or a word which suggests that a check can decide the goal. Such a goal is never called vague."""
_BEFORE_AN_INSTRUCTION = (
    r"(?:^|[.!?:;,(\n*-]"
    r"|\b(?:and|then|or|but|please|just|always|first|you (?:can|may|should|must)|feel free to))\s{0,9}"
)
"""Matches what precedes an instruction, as in "then ask me", but not a description, as in "the form should ask me"."""
_PERSON = r"(?:the |a |your )?(?:user|human|person|maintainer|owner|operator|team|reviewer)s?"
_ASK = r"(?:ask|consult|ping|(?:check(?: in| back)?|confirm|clarify) with)"
_QUESTION = compile_lazily(
    # An instruction: "ask me", "wait for my approval", "let me decide", "I'll tell you".
    rf"{_BEFORE_AN_INSTRUCTION}({_ASK} (?:me|us)\b|(?:wait for|get|ask for|request) (?:my|our) "
    r"(?:approval|confirmation|answer|reply|input|go-ahead|ok|decision|feedback|sign-off)"
    r"|ask (?:for clarification|(?:any )?clarifying questions|questions|before \w+ing)|let me (?:decide|choose|pick)"
    r"|let me know (?:which|whether)|wait for (?:approval|confirmation) before (?:continuing|proceeding)"
    r"|i(?:'ll| will) (?:tell you|let you know|decide|answer))"
    # A condition: "if you are unsure, ask the user".
    rf"|\b(?:if|when|whenever) (?:you(?:'re| are) |(?:anything|something|it) is )?"
    r"(?:unsure|not sure|uncertain|in doubt|unclear|ambiguous|stuck)"
    rf"[^.\n]{{0,60}}?(?<!not )(?<!n't )(?<!never )\b({_ASK}(?: {_PERSON}\b|(?=\s*(?:[.;!]|$)| first)))"
    # The start of a sentence: "Ask the user which one you should use", "Check with the team".
    rf"|(?:^|[.!?;\n])\s{{0,9}}({_ASK} {_PERSON} (?:which|what|whether|how) [^.\n]{{0,60}}\byou\b"
    rf"|{_ASK} {_PERSON} (?:if|when) (?:you|unsure|in doubt)|check with {_PERSON}"
    # A question that ends the goal: "Which format should we use?"
    r"|(?:(?:which|what|where|how)\b[^.?\n]{0,60}?)?\b(?:should|shall) (?:i|we)\b[^.?\n]{0,80}\?(?=\s*$))",
    re.IGNORECASE,
)
"""Matches wording that expects a person to answer during the run.

Each of the three alternatives has one group, which captures the words to quote in the fault.
"""
_ENDS_IN_NEGATION = compile_lazily(
    r"\b(not|never|without|no need to)\b[^.,;\n]{0,40}$|n't\b[^.,;\n]{0,40}$", re.IGNORECASE
)
"""Matches text whose last clause has "not", "never" or the like."""
_PLACEHOLDER_NAME = (
    r"module|name|feature|file|path|package|version|service|target|thing|something|goal|task|number"
    r"|folder|directory|function|library|bug|issue|component|x|n"
)
_BLANK = compile_lazily(
    # "TBD" or "TBC", unless the goal is about such marks, as in "remove every TBD".
    r"\b(?<!every )(?<!each )(?<!the )(?<!all )(?<!no )(?<!any )TB[DC]\b(?! (?:comment|marker|entr|note|placeholder))"
    # "TODO:" at the start of a sentence, or "[TODO ...]".
    r"|(?:^|(?<=[.!?] )|(?<=\n))(?:TODO|FIXME|XXX)(?=:|\W*$)|[\[(<](?:TODO|FIXME|XXX)\b[^\n\])>]{0,60}[\])>]"
    # A missing value, as in "raise coverage to XXX%".
    r"|(?:(?<= to )|(?<= is )|(?<=: )|(?<= in )|(?<= by ))(?:TODO|FIXME|XXX+)(?=[.,%]?(?:\s*$|\n| and )|[.,] )"
    # "TODO: fill in", or "[FEATURE]" if it is not a Markdown link.
    r"|TODO: fill\b|\[(?:FEATURE|MODULE|NAME|PACKAGE|VERSION|GOAL)\](?!\()"
    # "???", "___" or "[insert name here]".
    r"|(?<!\S)\?{3,}|(?<![\w.])_{3,}(?!\w)|(?i:\[(?:insert|fill in|your|describe|placeholder)\b[^\]\n]{0,60}\](?!\())"
)
_PLACEHOLDER = compile_lazily(
    # `<module>` or `<old-module>`.
    rf"(?<![\w/:=])<(?:(?:{_PLACEHOLDER_NAME})|[a-z]+(?:[_-][a-z]+)*[_-](?:{_PLACEHOLDER_NAME})"
    # `<NAME>`, `<several words>` or `<...>`.
    r"|[A-Z][A-Z_]{2,}|[A-Za-z]+(?: [A-Za-z]+)+|\.\.\.)>"
    # `{{ name }}`, but not GitHub's `${{ name }}`.
    r"|(?<!\$)\{\{ ?[\w .-]{1,40}\}\}"
)
_ABOUT_MARKUP = compile_lazily(
    r"templat|placeholder|render|\btags?\b|element|html|xml|svg|jsx|usage|syntax|command|pars|interpolat|--\w",
    re.I,
)


def find_goal_faults(context: AuditContext) -> Iterator[Fault]:
    if not context.has_agent:
        return
    goal = context.spec.goal

    def make_fault(rule: str, problem: str, words: str, fix: str = "") -> Fault:
        message = f'the goal {problem}: "{one_line(words, 80)}"'
        value = words if words in goal else goal
        return context.make_fault(rule, ("goal",), value, message, context.unattended_severity, fix)

    # Leave out quoted text, because a quotation, such as an error message, is not an instruction to the agent.
    text = re.sub(r"[^\S\n]+", " ", _QUOTED.sub("…", goal)).replace("\u2019", "'")
    is_measurable = context.spec.measure or _MEASURABLE.search(goal) or _names_check(context)
    if not is_measurable and (vague := _VAGUE.search(text)):
        yield make_fault("undecidable-goal", "asks for what no check can decide", vague[0])
    if question := _find_question(text):
        yield make_fault("runtime-question", "counts on an answer while it runs", question)
    if blank := _find_blank(text):
        fix = "Fill it in. If it is meant as it stands, put it in backticks."
        yield make_fault("runtime-question", "still has a blank", blank[0], fix)


def _find_question(text: str) -> str | None:
    """Return the first words that tell the agent to ask someone, unless "not" or "never" comes before them."""
    for match in _QUESTION.finditer(text):
        group = match.lastindex or 0
        if not _ENDS_IN_NEGATION.search(
            text[max(match.start() - _NEGATION_LOOKBACK, 0) : match.start(group)]
        ):
            return match[group]
    return None


def _find_blank(text: str) -> re.Match[str] | None:
    if blank := _BLANK.search(text):
        return blank
    # Skip a goal about templates or markup, where `<name>` and `{{ name }}` may be meant literally.
    if _ABOUT_MARKUP.search(text):
        return None
    return _PLACEHOLDER.search(text)


def _names_check(context: AuditContext) -> bool:
    """Return whether the goal names a program that one of the checks runs."""
    # Ignore the programs whose names are also everyday words.
    words = set(re.findall(r"[\w.-]+\w", context.spec.goal.lower())) - {"make", "go", "just"}
    return any(
        step.call.words[0].rpartition("/")[2] in words
        for command in context.get_commands("done")
        for step in command.steps
    )
