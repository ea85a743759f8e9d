"""The answers that a bot owes to the people in one channel. Pure.

Twenty people may ask at once, so their answers cannot all fit in five. A person is owed one answer however much they
write. It may have several parts only where they are known to belong together: they reply to that person's message, or
come from one model reply.

Most of what is said in a busy channel is not for the bot, though some bots answer it all. So a message that nothing
ties to such a person is only guessed to be their answer, and few guesses can be saved up.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from shearpin.guard.detect.reply_matcher import letters_of
from shearpin.guard.windows import MINUTE, RecentDict, TimeWindow

PATIENCE = 3 * MINUTE
"""How long an answer is owed. A busy bot answers in turn, and can be that late."""
SAVED_GUESSES = 5
"""This many times a channel's limit."""
_MOST = 1000
_QUOTED_LETTERS = 60


@dataclass
class PendingAnswer:
    at: float
    parts: int = 0
    addressed: bool = True
    """The person wrote to the bot, and not just in its channel."""
    letters: str = ""
    """The start of what they wrote."""
    awaits_model: bool = True

    def starts_with(self, reply: int) -> bool:
        """A model's answer may follow a word from the bot that it is on its way."""
        return not self.parts or bool(reply and self.awaits_model)


class AnswerMatch(NamedTuple):
    """The debt that a message would pay."""

    debt: PendingAnswer
    guessed: bool = False


class PendingAnswers:
    def __init__(self, most_parts: int) -> None:
        self.guesses = 0
        """How many more messages may be guessed to be answers."""
        self._most_parts = most_parts
        self._by_person: RecentDict[str | int, PendingAnswer] = RecentDict(_MOST)
        self._by_message: RecentDict[str, PendingAnswer] = RecentDict(_MOST)
        self._by_reply: RecentDict[int, PendingAnswer] = RecentDict(_MOST)
        self._unasked = TimeWindow(PATIENCE, _MOST)
        self._strangers = count()

    def add(self, at: float, person: str, message: str, text: str, *, addressed: bool) -> None:
        """It may be told late. The first message that went unasked since `at` was then the answer."""
        self._unasked.forget(at)
        self._forget_before(at - PATIENCE)
        earlier = self._by_person.get(person)
        if earlier and earlier.addressed and not earlier.parts:
            addressed = True
        debt = PendingAnswer(at, int(self._unasked.take(at)), addressed, letters_of(text)[:_QUOTED_LETTERS])
        self._by_person[person or next(self._strangers)] = debt
        if message:
            self._by_message[message] = debt
        if not addressed:
            self.guesses = min(self.guesses + 1, SAVED_GUESSES * self._most_parts)

    def find(
        self, now: float, answers: str, reply: int, question: str, *, repeats: bool
    ) -> AnswerMatch | None:
        """`question` has the letters of what the model was asked. A repeat can only start an answer."""
        for payment in self._candidates(answers, reply, question):
            debt = payment.debt
            owed = now - debt.at < PATIENCE and debt.parts < self._most_parts
            if owed and (not repeats or debt.starts_with(reply)):
                return payment
        return None

    def pay(self, payment: AnswerMatch | None, now: float, reply: int) -> None:
        if payment is None:
            self._unasked.add(now)
            for each in self._by_person.values():
                each.awaits_model &= not each.parts
            return
        debt = payment.debt
        # Further replies to one message use up guesses too, or a flood of them would get both allowances.
        if payment.guessed or (debt.parts and not reply):
            self.guesses = max(self.guesses - 1, 0)
        debt.parts += 1
        if reply:
            debt.awaits_model, self._by_reply[reply] = False, debt

    def unpay(self, payment: AnswerMatch | None, at: float) -> None:
        if payment is None:
            self._unasked.remove(at)
        else:
            payment.debt.parts -= 1
            self.guesses += payment.guessed

    def _forget_before(self, moment: float) -> None:
        while self._by_person and self._by_person[oldest := next(iter(self._by_person))].at <= moment:
            del self._by_person[oldest]

    def _candidates(self, answers: str, reply: int, question: str) -> Iterator[AnswerMatch]:
        """The likeliest come first."""
        begun = self._by_reply.get(reply)
        yield from map(AnswerMatch, filter(None, (self._by_message.get(answers), begun)))
        if begun and begun.parts >= self._most_parts:
            # One long reply is not an answer to everybody.
            return
        fresh = [debt for debt in self._by_person.values() if debt.starts_with(reply)]
        yield from (AnswerMatch(debt) for debt in fresh if debt.letters and debt.letters in question)
        yield from (AnswerMatch(debt) for debt in fresh if debt.addressed)
        yield from (AnswerMatch(debt, guessed=True) for debt in fresh)
