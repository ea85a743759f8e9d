"""This module tracks which people in one channel are waiting for the bot to answer. It does no I/O.

Twenty people may ask at once, so their answers cannot all fit in a limit of five messages. Each person is
therefore owed one answer, however much they write. An answer may have several parts only if they are
known to belong together: they reply to that person's message, or they come from one model reply.

Most of what is said in a busy channel is not addressed to the bot, though some bots answer all of it.
So a bot's message may be matched to an unaddressed message with no evidence. Such a match is a "guess".
Each unaddressed message allows one more guess, and only a few guesses can be saved up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from shearpin.guard.detect.reply_matcher import extract_letters
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

ANSWER_TIMEOUT = 3 * MINUTE
"""The seconds for which an answer is owed. A busy bot answers people in turn, and can be this late."""
SAVED_GUESSES = 5
"""The number of saved guesses is at most this many times a channel's limit."""
_MAX_REMEMBERED = 1000
_QUOTED_LETTERS = 60
"""This many of a message's first letters are kept, to look for in the question that the model was asked."""


@dataclass
class PendingAnswer:
    """The answer that one person is owed, and the number of its parts that have been sent."""

    at: float
    parts: int = 0
    addressed: bool = True
    """True if the person wrote to the bot, and not just in its channel."""
    letters: str = ""
    """The first letters and digits of the person's message."""
    awaits_model: bool = True
    """True while a model's reply may still start this answer. `can_start_with` explains why."""

    def can_start_with(self, reply: int) -> bool:
        """Return whether a message from this model reply (0 for none) can be the start of the answer.

        A model's answer may still start after the bot has posted a note that the answer is on its way.
        """
        return not self.parts or bool(reply and self.awaits_model)


class AnswerMatch(NamedTuple):
    """The pending answer that a bot's message would give."""

    answer: PendingAnswer
    guessed: bool = False


class PendingAnswers:
    def __init__(self, max_parts: int) -> None:
        self.guesses = 0
        """The number of further messages that may be guessed to be answers."""
        self._max_parts = max_parts
        self._by_person: RecentDict[str | int, PendingAnswer] = RecentDict(_MAX_REMEMBERED)
        self._by_message: RecentDict[str, PendingAnswer] = RecentDict(_MAX_REMEMBERED)
        self._by_reply: RecentDict[int, PendingAnswer] = RecentDict(_MAX_REMEMBERED)
        self._unmatched = TimeWindow(ANSWER_TIMEOUT, _MAX_REMEMBERED)
        """The times of the bot's messages that answered nobody, as far as the guard knew."""
        self._anonymous_ids = count()

    def add(self, at: float, person: str, message: str, text: str, *, addressed: bool) -> None:
        """Record that a person wrote at the time `at`, and is owed an answer.

        The guard may learn of the person's message late. If the bot has sent an unmatched message since
        `at`, that message is counted as the first part of the answer.
        """
        self._unmatched.forget(at)
        self._forget_before(at - ANSWER_TIMEOUT)
        earlier = self._by_person.get(person)
        if earlier and earlier.addressed and not earlier.parts:
            # This message replaces the person's earlier one, which was addressed to the bot and is still
            # unanswered. So treat this one as addressed too.
            addressed = True
        parts_sent = int(self._unmatched.pop_oldest(at))
        answer = PendingAnswer(at, parts_sent, addressed, letters=extract_letters(text)[:_QUOTED_LETTERS])
        self._by_person[person or next(self._anonymous_ids)] = answer
        if message:
            self._by_message[message] = answer
        if not addressed:
            self.guesses = min(self.guesses + 1, SAVED_GUESSES * self._max_parts)

    def find(
        self, now: float, answers: str, reply: int, question: str, *, repeats: bool
    ) -> AnswerMatch | None:
        """Return the pending answer that a bot's message would give, or None.

        `answers` is the id of the message that it replies to. `reply` is the number of the model reply
        that it is part of, or 0, and `question` holds the letters and digits of what the model was asked.
        A message that `repeats` an earlier one can start an answer, but cannot continue one.
        """
        for match in self._list_candidates(answers, reply, question):
            answer = match.answer
            owed = now - answer.at < ANSWER_TIMEOUT and answer.parts < self._max_parts
            if owed and (not repeats or answer.can_start_with(reply)):
                return match
        return None

    def record_answer(self, match: AnswerMatch | None, now: float, reply: int) -> None:
        """Count a bot's message as a part of the matched answer, or as unmatched if `match` is None."""
        if match is None:
            self._unmatched.add(now)
            # The bot has gone on to something else, so no model reply may start an answer that already has a part.
            for pending in self._by_person.values():
                if pending.parts:
                    pending.awaits_model = False
            return
        answer = match.answer
        # A further part of an answer also uses up a guess, unless it comes from a model reply. Otherwise a
        # bot that replies to one message again and again could send all the allowed parts, and then use all
        # the saved guesses as well.
        if match.guessed or (answer.parts and not reply):
            self.guesses = max(self.guesses - 1, 0)
        answer.parts += 1
        if reply:
            answer.awaits_model = False
            self._by_reply[reply] = answer

    def undo_answer(self, match: AnswerMatch | None, at: float) -> None:
        if match is None:
            self._unmatched.remove(at)
        else:
            match.answer.parts -= 1
            if match.guessed:
                self.guesses += 1

    def _forget_before(self, cutoff: float) -> None:
        while self._by_person:
            oldest = next(iter(self._by_person))
            if self._by_person[oldest].at > cutoff:
                return
            del self._by_person[oldest]

    def _list_candidates(self, answers: str, reply: int, question: str) -> Iterator[AnswerMatch]:
        """Yield the answers that a message could give, the likeliest first."""
        begun = self._by_reply.get(reply)
        yield from map(AnswerMatch, filter(None, (self._by_message.get(answers), begun)))
        if begun and begun.parts >= self._max_parts:
            # One long model reply must not count as an answer to everybody.
            return
        unstarted = [answer for answer in self._by_person.values() if answer.can_start_with(reply)]
        yield from (
            AnswerMatch(answer) for answer in unstarted if answer.letters and answer.letters in question
        )
        yield from (AnswerMatch(answer) for answer in unstarted if answer.addressed)
        yield from (AnswerMatch(answer, guessed=True) for answer in unstarted)
