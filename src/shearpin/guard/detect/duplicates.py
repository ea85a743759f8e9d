"""Whether a chat message says again what an earlier one said.

No similarity score can tell: "Build 1041 passed" and "Build 1042 failed" are 84% alike, and a longer shared text
hides any fact. So every difference counts as a fact unless it is of a kind that is known to be trivial. That holds in
any language, and it errs toward delivering a message.
"""

import re
import unicodedata

_LEAST_SHARED = 0.5  # of the words; below it the fillers are the message
_COMPARED = 500  # words; the share takes quadratic time
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese have no spaces, and go by the character
_TOKEN = re.compile(
    rf"""
      (?P<exact> https?://[^\s<>]*[^\s<>.,;:!?)*"'`]  # a link, a path, or code
        | (?<![\w.~/-])[\w.~-]*+/[\w.~/-]*[\w/] | `[^`]+` )
    | (?:(?<![\w.!-])(?:--?|[.!]))? {_LETTER}+ (?: (?:[.'-]|(?<=\d)[,:](?=\d)) {_LETTER}+ )*  # a word or a number
    | != | -(?=[$€£¥]) | (?<=\d)\ ?[*-]\ ?(?=\d)  # punctuation that is arithmetic
    | (?P<punctuation> [.,;:!?¡¿'"`*()\[\]«»“”„\u2013—…•·。、「」।؟،\uff01\uff0c\uff1a\uff1f-] )
    | \S
    """,
    re.VERBOSE,
)
_MARKUP = re.compile(r"\b_([^_\n]+)_\b|<(https?://[^\s<>]+)>|`([\w./:-]+)`")
_ID = re.compile(r"(?=.*\d)(?=.*[a-z]).+[A-Z]")  # as in a link, a path or code, its case is a fact
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff\U0001f3fb-\U0001f3ff]")
_CHEERFUL = frozenset("😀😃😄😁😆😅😂🙂😉😊😎🤗🥳🎉🎊✨🚀🙏👋🙌👏💪🤖🦞❤")
_ALARMS = frozenset("❌❎✗✘✖✕☒⛔🚫🛑⚠🚨🔴🟥🟠🟡👎⬇🔻📉⏳")
_FILLERS = frozenset(
    """the that just really very so actually basically please kindly now oh ah um uh hmm alright hey hi hello anyway
    truly sincerely indeed successfully already sorry has have is are""".split()  # noqa: SIM905
)
_REWORDINGS = [
    (re.compile(rf"(?<!\S)(?:{variants})(?!\S)"), plain)
    for variants, plain in [
        ("can't|cannot|(?:am|is|are) unable to", "can not"),
        ("won't", "will not"),
        (r"(\w+)n't", r"\1 not"),
        (r"(\w+)'ll", r"\1 will"),
        (r"(\w+)'ve", r"\1 have"),
        (r"(\w+)'re", r"\1 are"),
        ("i'm", "i am"),
        ("(it|that|here|there|what|everything)'s", r"\1 is"),
        ("(?:i )?apologi[sz]e|(?:my )?apologies|i am (?:so |very |really |truly )?sorry", "sorry"),
        ("sorry about", "sorry for"),
        ("thank you", "thanks"),
        ("(?:been )?(?:finished|completed?|done)", "done"),
        ("verify|double-check", "check"),
        ("^(?:ok|okay|well|sure)(?= )", "so"),
        ("let me|i am going to", "i will"),
    ]
]


def near_duplicate(a: str, b: str) -> bool:
    """True when the two differ only in case, spacing, punctuation, decoration, filler words or stock phrasing."""
    first, second = _tokens(a), _tokens(b)
    words = [[token for token in tokens if not _is_emoji(token)] for tokens in (first, second)]
    if not all(words):
        return a.split() == b.split()
    if not _emoji_matter(first, second):
        first, second = words
    # Every run loads this module, and few compare two messages.
    from rapidfuzz.distance import Indel

    shared = Indel.normalized_similarity(*(each[:_COMPARED] for each in words))
    return shared >= _LEAST_SHARED and _facts(first) == _facts(second)


def _tokens(text: str) -> list[str]:
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).replace("\u2019", "'")
    text = _MARKUP.sub(r"\1\2\3", text)
    plain = " ".join(
        "\0".join(token[0].split()) if token["exact"] or _ID.match(token[0]) else token[0].casefold()
        for token in _TOKEN.finditer(text)
        if not token["punctuation"]
    )
    for variants, wording in _REWORDINGS:
        plain = variants.sub(wording, plain)
    return plain.split()


def _is_emoji(token: str) -> bool:
    return len(token) == 1 and token >= "\u2300" and unicodedata.category(token) == "So"


def _emoji_matter(first: list[str], second: list[str]) -> bool:
    """One emoji in place of another can be the news, and so can an alarm. Any other that is added is decoration."""
    return all(any(map(_is_emoji, tokens)) for tokens in (first, second)) or not _ALARMS.isdisjoint(
        first + second
    )


def _facts(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in _FILLERS and token not in _CHEERFUL]
