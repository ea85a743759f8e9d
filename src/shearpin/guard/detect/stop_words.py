"""Whether an owner's message tells the bot to stop.

It does when it starts with a stop word as a command (`/stop`, `!stop`), or when a sentence starts or ends with a clause
that holds a stop word and otherwise only pleading and the bot's name. Quotations, code and sentences with a
condition never count.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

_STOP, _SHOUTED = "\ue000", "\ue001"  # stand for a stop word once it is found
_SPACED = (
    r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"  # a letter of a script that puts spaces between words
)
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
# What may be left of the clause. Only a shout takes a name that is not known here: "stop nginx" is a task.
_ORDER = re.compile(f"[{_STOP}{_SHOUTED} ]+|[{_STOP}{_SHOUTED} ]*{_SHOUTED} \\w+")


def is_stop(text: str, words: Sequence[str]) -> bool:
    """True when `text` is an order to stop, given in one of `words`, which may be phrases in any script."""
    patterns = [_pattern(word) for word in sorted(words, key=len, reverse=True) if word.strip()]
    if not patterns:
        return False
    # Not a part of "non-stop", "stop.sh" or "stop()".
    word = rf"(?<!{_SPACED})(?<!\w[_/-])(?:{'|'.join(patterns)})(?!{_SPACED}|[._/-]\w|\()"
    text = _MENTION.sub(" ", _QUOTED.sub(" quotation ", _plain(text)))
    if re.match(rf"\s*[/!]{word}", text, re.IGNORECASE):
        return True
    text = re.sub(
        word, lambda found: f" {_SHOUTED if found[0].isupper() else _STOP} ", text, flags=re.IGNORECASE
    )
    return any(map(_orders_a_stop, _SENTENCE_END.split(_PAUSE_AFTER_NEGATION.sub(r"\1 ", text))))


def _plain(text: str) -> str:
    """Without accents, which nobody types in a hurry, and with one kind of apostrophe."""
    text = re.sub(
        f"[{_STOP}{_SHOUTED}\u0300-\u0305\u0307-\u036f\u200b\ufe0f\ufeff]",
        "",
        unicodedata.normalize("NFKD", text),
    )
    return re.sub("[\u2018\u2019\u02bc]", "'", unicodedata.normalize("NFC", text))


def _pattern(word: str) -> str:
    """Matches the word with its letters drawn out, too: "stoooop"."""
    runs = groupby(" ".join(_plain(word).split()))
    return "".join(
        r"\s+" if letter == " " else f"{re.escape(letter)}{{{len(list(run))},}}+" for letter, run in runs
    )


def _orders_a_stop(sentence: str) -> bool:
    if (_STOP not in sentence and _SHOUTED not in sentence) or _CONDITION.search(sentence):
        return False
    clauses = [
        " ".join(re.findall(rf"[{_STOP}{_SHOUTED}]|[^\W_]+", _PLEADING.sub(" ", " ".join(clause.split()))))
        for clause in _CLAUSE_END.split(sentence)
    ]
    said = [clause for clause in clauses if clause]
    listed = len(said) > 2 and " " not in said[-2]  # as in "start, restart, stop"
    return any(_ORDER.fullmatch(clause) for clause in said[:1] + ([] if listed else said[-1:]))
