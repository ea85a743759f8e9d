"""This module decides whether a chat message repeats an earlier one.

No similarity score can decide that: "Build 1041 passed" and "Build 1042 failed" are 84% alike, and a
longer shared text hides any fact. So every difference counts as a fact, unless it is of a kind that is
known to be trivial. That rule holds in any language, and it errs toward delivering a message.
"""

import re
import unicodedata

from shearpin.core.regex import compile_lazily

# Duplicates must share at least this fraction of their words. Two texts that share less, and differ only in
# `_FILLERS`, consist mostly of fillers. Those words then carry the meaning, and cannot be ignored.
_MIN_SHARED = 0.5
# Only this many words are compared, because working out the shared fraction takes quadratic time.
_WORDS_COMPARED = 500
# This matches a letter or digit, except in Chinese and Japanese. Those have no spaces, so each of their
# characters becomes a separate token.
_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
# This splits "Run `make`, then pay -$5!" into the tokens Run, `make`, a comma, then, pay, -, $, 5 and !.
_TOKEN = compile_lazily(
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
# This captures the text inside `_italics_`, a `<https://link>` or a word in backticks.
_MARKUP = compile_lazily(r"\b_([^_\n]+)_\b|<(https?://[^\s<>]+)>|`([\w./:-]+)`")
# This matches an id with a digit and letters of both cases, such as `a7Xk`. Like a link, a path or code, an
# id keeps its case when texts are compared.
_ID = compile_lazily(r"(?=.*\d)(?=.*[a-z]).+[A-Z]")
# These are zero-width characters, direction marks, and the variation selectors and skin tones of emoji.
_INVISIBLE = compile_lazily("[\u200b-\u200f\u2060\ufe0e\ufe0f\ufeff\U0001f3fb-\U0001f3ff]")
_CHEERFUL_EMOJI = frozenset("😀😃😄😁😆😅😂🙂😉😊😎🤗🥳🎉🎊✨🚀🙏👋🙌👏💪🤖🦞❤")
_ALARM_EMOJI = frozenset("❌❎✗✘✖✕☒⛔🚫🛑⚠🚨🔴🟥🟠🟡👎⬇🔻📉⏳")
_FILLERS = frozenset(
    """the that just really very so actually basically please kindly now oh ah um uh hmm alright hey hi hello anyway
    truly sincerely indeed successfully already sorry has have is are""".split()  # noqa: SIM905
)
"""These words add no fact to a message, so they are ignored when two messages are compared."""
_REWORDINGS = [
    (compile_lazily(rf"(?<!\S)(?:{variants})(?!\S)"), plain)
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
"""Each pattern matches some stock phrases, and is paired with the one wording that replaces them all."""


def is_near_duplicate(a: str, b: str) -> bool:
    """Return whether two texts differ only in case, spacing, punctuation, decoration, fillers or stock phrasing."""
    first, second = _tokenize(a), _tokenize(b)
    words = [[token for token in tokens if not _is_emoji(token)] for tokens in (first, second)]
    if not all(words):
        # One text has no words, only emoji or punctuation, so compare the texts as they are.
        return a.split() == b.split()
    if not _do_emoji_matter(first, second):
        first, second = words
    # rapidfuzz is imported here because every run loads this module, and few runs compare two messages.
    from rapidfuzz.distance import Indel

    shared = Indel.normalized_similarity(*(each[:_WORDS_COMPARED] for each in words))
    if shared < _MIN_SHARED:
        return False
    return _drop_fillers_and_cheerful_emoji(first) == _drop_fillers_and_cheerful_emoji(second)


def _tokenize(text: str) -> list[str]:
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", text)).replace("\u2019", "'")
    text = _MARKUP.sub(r"\1\2\3", text)
    tokens = []
    for token in _TOKEN.finditer(text):
        if token["punctuation"]:
            continue
        if token["exact"] or _ID.match(token[0]):
            # Keep the case, and replace any spaces so that the token is not split again below.
            tokens.append("\0".join(token[0].split()))
        else:
            tokens.append(token[0].casefold())
    plain = " ".join(tokens)
    for variants, wording in _REWORDINGS:
        plain = variants.sub(wording, plain)
    return plain.split()


def _is_emoji(token: str) -> bool:
    """Return True for one character of Unicode's category "Symbol, other".

    Signs below U+2300, such as ©, are in that category too, but are not taken for emoji.
    """
    return len(token) == 1 and token >= "\u2300" and unicodedata.category(token) == "So"


def _do_emoji_matter(first: list[str], second: list[str]) -> bool:
    """Return whether emoji may carry a fact in these two messages.

    One emoji in place of another can be the point of a message, and so can an alarm. Any other
    added emoji is decoration.
    """
    both_have_emoji = any(map(_is_emoji, first)) and any(map(_is_emoji, second))
    return both_have_emoji or not _ALARM_EMOJI.isdisjoint(first + second)


def _drop_fillers_and_cheerful_emoji(tokens: list[str]) -> list[str]:
    return [token for token in tokens if token not in _FILLERS and token not in _CHEERFUL_EMOJI]
