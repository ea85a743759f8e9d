"""This module decides whether an owner's message tells the bot to stop.

There are two ways to give the order. A message may start with a stop word as a command (`/stop`, `!stop`).
Or the first or last clause of a sentence may consist of a stop word, with nothing else but pleading and
the bot's name ("please just stop, bot"). Quotations, code and sentences with a condition never count.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from shearpin.core.regex import compile_lazily

# Each stop word in the text is replaced by a private-use character: `_SHOUTED` if the word is in capitals,
# and otherwise `_STOP`.
_STOP, _SHOUTED = "\ue000", "\ue001"
# This matches a letter of a script that puts spaces between words.
_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
# This matches a code block, inline code, a line that starts with `>`, text in any quotation marks, or a link.
_QUOTED = compile_lazily(
    r"""```.*?(?:```|\Z) | `[^`]*` | ^[ ]*>[^\n]* | "[^"\n]*" | [“„«「][^“”„«»「」\n]*[”“»」]
    | (?<!\w)'[^'\n]*'(?!\w) | https?://\S+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
# This matches a mention, such as `<@123>` or `@name`, or an emoji's code, such as `:warning:`.
_MENTION = compile_lazily(r"<[@!][^<>\s]*>|(?<!\w)@[\w.-]*\w|(?<!\S):[a-z_]+:(?!\S)")
_SENTENCE_END = compile_lazily(r"[.!?](?!\w)|[\n。!]")
# The pause in "don't... stop" is removed, so that the dots do not make "stop" a sentence of its own.
_PAUSE_AFTER_NEGATION = compile_lazily(r"\b(don'?t|not|never)(?:\.{2,}|\s)+", re.IGNORECASE)
_CLAUSE_END = compile_lazily(r"[,;:、،—]| - ")
_CONDITION = compile_lazily(
    r"\b(?:if|when|whenever|once|unless|until|after|before|do not,|don'?t,|never,)(?!\w)", re.I
)
# These words may surround a stop word without changing the order, as in "can you PLEASE stop spamming me".
_PLEADING = compile_lazily(
    rf"""(?<!{_LETTER})(?:
      why\ (?:won'?t|don'?t|can'?t|wont)\ (?:you|u|it) | (?:can|could|will|would|won'?t)\ (?:you|u)
    | i\ (?:said|say|told\ you|(?:want|need|asked|beg)\ you) | i(?:'m|\ am)\ (?:begging|telling|asking)\ you
    | (?:you\ )?(?:need|have)\ to | you\ (?:must|can|should) | make\ (?:it|this) | (?<=you\ )to
    | for\ (?:\w+(?:'s?)?\ sakes?|the\ love\ of\ \w+|crying\ out\ loud) | (?:oh\ )?my\ god | the\ (?:hell|fuck)
    | right\ (?:now|there|away) | at\ once | this\ instant | all\ of | shut\ up | and(?=\ shut) | thank\ you
    | what(?:ever)?\ you(?:'re|\ are)\ doing | (?:the|these|this)\ (?:spam|messages|flood|loop|madness|nonsense|bot)
    | (?:spamm|talk|post|send|repeat|loop|typ|writ|reply|respond|messag|flood|apologi[sz]|do)ing
      (?:\ (?:me|us|yourself|the\ (?:channel|chat)))?(?:\ messages)?
    # Single words of urgency, and swearing
    | ple+a+se+ | pl[sz] | just | now | it | that(?:'?s)? | this | everything | already | immediately | asap | emergency
    | ok | okay | oh | hey | yo | no(?:\ no)+ | no(?=\ please) | wait | enough | seriously | thanks | you(?:'re|\ are)?
    | omg | ffs | wtf | god | jesus | christ | damn | dammit | fuck(?:ing)? | dude | man | bro | stupid | idiot
    # Names for a bot
    | \w{{0,20}}(?:bot|claw|gpt) | clawd | claude | codex | gemini | agent | assistant
    # "Please" and "now" in other languages
    | bitte | sofort | jetzt | por\ favor | ya | ahora | agora | s'il\ (?:te|vous)\ plait | stp | svp | maintenant
    | per\ favore | subito | пожалуйста | немедленно | 제발 | 请 | 請 | 快 | 马上 | 立即 | 吧 | ください | 今すぐ | お願い
    )(?!{_LETTER})""",
    re.VERBOSE | re.IGNORECASE,
)
# Once the pleading is removed, an order has only stop words left. One more word, such as an unknown name for
# the bot, may follow only a shouted stop word, because "stop nginx" is a task.
_ORDER = compile_lazily(f"[{_STOP}{_SHOUTED} ]+|[{_STOP}{_SHOUTED} ]*{_SHOUTED} \\w+")


def is_stop(text: str, words: Sequence[str]) -> bool:
    """Return whether `text` is an order to stop, given with one of `words`. These may be phrases in any script."""
    patterns = [_make_pattern(word) for word in sorted(words, key=len, reverse=True) if word.strip()]
    if not patterns:
        return False
    # The word must not be part of something longer, such as "non-stop", "stop.sh" or "stop()".
    word = rf"(?<!{_LETTER})(?<!\w[_/-])(?:{'|'.join(patterns)})(?!{_LETTER}|[._/-]\w|\()"
    # Replace a quotation with a word rather than remove it, so that `stop "nginx"` does not become "stop".
    text = _MENTION.sub(" ", _QUOTED.sub(" quotation ", _normalise(text)))
    if re.match(rf"\s*[/!]{word}", text, re.IGNORECASE):
        return True
    text = re.sub(
        word, lambda match: f" {_SHOUTED if match[0].isupper() else _STOP} ", text, flags=re.IGNORECASE
    )
    return any(map(_orders_a_stop, _SENTENCE_END.split(_PAUSE_AFTER_NEGATION.sub(r"\1 ", text))))


def _normalise(text: str) -> str:
    """Return the text without accents, which nobody types in a hurry, and with one kind of apostrophe.

    Invisible characters and this module's two private-use characters are removed too. The breve (U+0306)
    stays, so that "й" does not become "и".
    """
    text = re.sub(
        f"[{_STOP}{_SHOUTED}\u0300-\u0305\u0307-\u036f\u200b\ufe0f\ufeff]",
        "",
        unicodedata.normalize("NFKD", text),
    )
    return re.sub("[\u2018\u2019\u02bc]", "'", unicodedata.normalize("NFC", text))


def _make_pattern(word: str) -> str:
    """Return a pattern that also matches the word with its letters drawn out, as in "stoooop"."""
    pattern = ""
    for letter, run in groupby(" ".join(_normalise(word).split())):
        if letter == " ":
            pattern += r"\s+"
        else:
            # The "tt" in "attention" becomes `t{2,}+`, which matches two or more.
            pattern += f"{re.escape(letter)}{{{len(list(run))},}}+"
    return pattern


def _remove_pleading(clause: str) -> str:
    """Return the words of a clause, without pleading or punctuation."""
    remainder = _PLEADING.sub(" ", " ".join(clause.split()))
    return " ".join(re.findall(rf"[{_STOP}{_SHOUTED}]|[^\W_]+", remainder))


def _orders_a_stop(sentence: str) -> bool:
    if (_STOP not in sentence and _SHOUTED not in sentence) or _CONDITION.search(sentence):
        return False
    clauses = [_remove_pleading(clause) for clause in _CLAUSE_END.split(sentence)]
    clauses = [clause for clause in clauses if clause]
    candidates = clauses[:1]
    # The last item of a list, as in "start, restart, stop", is not an order.
    is_list = len(clauses) > 2 and " " not in clauses[-2]
    if not is_list:
        candidates += clauses[-1:]
    return any(_ORDER.fullmatch(clause) for clause in candidates)
