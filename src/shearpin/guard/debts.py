"""The answers that a bot owes to the people in one channel. Pure.

Twenty people may ask at once, so their answers cannot all fit in five. But most of what is said in a busy channel is
not for the bot, so a person is owed one answer however much they write. It may have several parts only where they are
known to belong together: they reply to that person's message, or come from one model reply.
"""

from dataclasses import dataclass
from itertools import count

from shearpin.guard.windows import MINUTE, Recent, Window

PATIENCE = 3 * MINUTE
"""How long an answer is owed. A busy bot answers in turn, and can be that late."""
_MOST = 100


@dataclass
class Debt:
    at: float
    parts: int = 0
    awaits_model: bool = True

    def starts_with(self, reply: int) -> bool:
        """A model's answer may follow a word from the bot that it is on its way."""
        return not self.parts or bool(reply and self.awaits_model)


class Debts:
    def __init__(self, most_parts: int) -> None:
        self._most_parts = most_parts
        self._by_person: Recent[str | int, Debt] = Recent(_MOST)
        self._by_message: Recent[str, Debt] = Recent(_MOST)
        self._by_reply: Recent[int, Debt] = Recent(_MOST)
        self._unasked = Window(PATIENCE, _MOST)
        self._strangers = count()

    def add(self, at: float, person: str, message: str) -> None:
        """It may be told late. The first message that went unasked since `at` was then the answer."""
        self._unasked.forget(at)
        debt = self._by_person[person or next(self._strangers)] = Debt(at, int(self._unasked.take(at)))
        if message:
            self._by_message[message] = debt

    def find(self, now: float, answers: str, reply: int, *, repeats: bool) -> Debt | None:
        """The one that a message would pay. A repeat can only start an answer."""
        known = filter(None, (self._by_message.get(answers), self._by_reply.get(reply)))
        fresh = (debt for debt in self._by_person.values() if debt.starts_with(reply))
        owed = (
            debt for debt in (*known, *fresh) if now - debt.at < PATIENCE and debt.parts < self._most_parts
        )
        return next((debt for debt in owed if not repeats or debt.starts_with(reply)), None)

    def pay(self, debt: Debt | None, now: float, reply: int) -> None:
        if debt is None:
            self._unasked.add(now)
            for each in self._by_person.values():
                each.awaits_model &= not each.parts
            return
        debt.parts += 1
        if reply:
            debt.awaits_model, self._by_reply[reply] = False, debt

    def unpay(self, debt: Debt | None, at: float) -> None:
        if debt is None:
            self._unasked.remove(at)
        else:
            debt.parts -= 1
