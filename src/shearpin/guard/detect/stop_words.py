"""This module decides whether an owner's message tells the bot to stop.

A message does so if it starts with a stop word as a command (`/stop`, `!stop`). It also does if a
sentence starts or ends with a clause that holds a stop word, and otherwise only pleading and the bot's
name. Quotations, code and sentences with a condition never count.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

# Each stop word in the text is replaced by one of these private-use characters: the second if it is in
# capitals.
_STOP, _SHOUTED = "\ue000", "\ue001"
# This matches a letter of a script that puts spaces between words.
_SPACED = r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_QUOTED = re.compile(
    r"""```.*?(?:```|\Z) | `[^`]*` | ^[ ]*>[^\n]* | "[^"\n]*" | [“„«「][^“”„«»「」\n]*[”“»」]
    | (?<!\w)'[^'\n]*'(?!\w) | https?://\S+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_MENTION = re.compile(r"<[@!][^<>\s]*>|(?<!\w)@[\w.-]*\w|(?<!\S):[a-z_]+:(?!\S)")
_SENTENCE_END = re.compile(r"[.!?](?!\w)|[\n。!]")
_PAUSE_AFTER_NEGATION = re.compile(r"\b(don'?t|not|never)(?:\.{2,}|\s)+", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;:、،—]| - ")
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|once|unless|until|after|before|do not,|don'?t,|never,)(?!\w)", re.I
)
_PLEADING = re.compile(
    rf"""(?<!{_SPACED})(?:
      why\ (?:won'?t|don'?t|can'?t|wont)\ (?:you|u|it) | (?:can|could|will|would|won'?t)\ (?:you|u)
    | i\ (?:said|say|told\ you|(?:want|need|asked|beg)\ you) | i(?:'m|\ am)\ (?:begging|telling|asking)\ you
    | (?:you\ )?(?:need|have)\ to | you\ (?:must|can|should) | make\ (?:it|this) | (?<=you\ )to
    | for\ (?:\w+(?:'s?)?\ sakes?|the\ love\ of\ \w+|crying\ out\ loud) | (?:oh\ )?my\ god | the\ (?:hell|fuck)
    | right\ (?:now|there|away) | at\ once | this\ instant | all\ of | shut\ up | and(?=\ shut) | thank\ you
    | what(?:ever)?\ you(?:'re|\ are)\ doing | (?:the|these|this)\ (?:spam|messages|flood|loop|madness|nonsense|bot)
    | (?:spamm|talk|post|send|repeat|loop|typ|writ|reply|respond|messag|flood|apologi[sz]|do)ing
      (?:\ (?:me|us|yourself|the\ (?:channel|chat)))?(?:\ messages)?
    | ple+a+se+ | pl[sz] | just | now | it | that(?:'?s)? | this | everything | already | immediately | asap | emergency
    | ok | okay | oh | hey | yo | no(?:\ no)+ | no(?=\ please) | wait | enough | seriously | thanks | you(?:'re|\ are)?
    | omg | ffs | wtf | god | jesus | christ | damn | dammit | fuck(?:ing)? | dude | man | bro | stupid | idiot
    | \w{{0,20}}(?:bot|claw|gpt) | clawd | claude | codex | gemini | agent | assistant
    | bitte | sofort | jetzt | por\ favor | ya | ahora | agora | s'il\ (?:te|vous)\ plait | stp | svp | maintenant
    | per\ favore | subito | пожалуйста | немедленно | 제발 | 请 | 請 | 快 | 马上 | 立即 | 吧 | ください | 今すぐ | お願い
    )(?!{_SPACED})""",
    re.VERBOSE | re.IGNORECASE,
)
# A clause is an order if only this is left once the pleading is removed. An unknown name may follow only a
# shouted stop word, because "stop nginx" is a task.
_ORDER = re.compile(f"[{_STOP}{_SHOUTED} ]+|[{_STOP}{_SHOUTED} ]*{_SHOUTED} \\w+")


def is_stop(text: str, words: Sequence[str]) -> bool:
    """Return whether `text` is an order to stop, given with one of `words`. These may be phrases in any script."""
    patterns = [_make_pattern(word) for word in sorted(words, key=len, reverse=True) if word.strip()]
    if not patterns:
        return False
    # The word must not be part of something longer, such as "non-stop", "stop.sh" or "stop()".
    word = rf"(?<!{_SPACED})(?<!\w[_/-])(?:{'|'.join(patterns)})(?!{_SPACED}|[._/-]\w|\()"
    text = _MENTION.sub(" ", _QUOTED.sub(" quotation ", _normalise(text)))
    if re.match(rf"\s*[/!]{word}", text, re.IGNORECASE):
        return True
    text = re.sub(
        word, lambda match: f" {_SHOUTED if match[0].isupper() else _STOP} ", text, flags=re.IGNORECASE
    )
    return any(map(_orders_a_stop, _SENTENCE_END.split(_PAUSE_AFTER_NEGATION.sub(r"\1 ", text))))


def _normalise(text: str) -> str:
    """Return the text without accents, which nobody types in a hurry, and with one kind of apostrophe."""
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
            pattern += f"{re.escape(letter)}{{{len(list(run))},}}+"
    return pattern


def _orders_a_stop(sentence: str) -> bool:
    if (_STOP not in sentence and _SHOUTED not in sentence) or _CONDITION.search(sentence):
        return False
    clauses = [
        " ".join(re.findall(rf"[{_STOP}{_SHOUTED}]|[^\W_]+", _PLEADING.sub(" ", " ".join(clause.split()))))
        for clause in _CLAUSE_END.split(sentence)
    ]
    clauses = [clause for clause in clauses if clause]
    candidates = clauses[:1]
    # The last item of a list, as in "start, restart, stop", is not an order.
    is_list = len(clauses) > 2 and " " not in clauses[-2]
    if not is_list:
        candidates += clauses[-1:]
    return any(_ORDER.fullmatch(clause) for clause in candidates)
