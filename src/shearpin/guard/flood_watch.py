"""The watchdog's count of attempted messages. Pure, and apart from the proxy's, which it does not rely on."""

from shearpin.guard.events import GuardEvent
from shearpin.guard.windows import RecentDict, TimeWindow

_MOST_CHANNELS = 10_000
_MOST_REPLIES = 1000


class FloodWatch:
    def __init__(self, kill_above: int) -> None:
        self._most = kill_above
        self._attempts: RecentDict[str, TimeWindow] = RecentDict(_MOST_CHANNELS)
        self._undecided: RecentDict[int, list[tuple[str, float]]] = RecentDict(_MOST_REPLIES)

    def see(self, news: GuardEvent) -> str | None:
        """The place that is being flooded, if this shows one."""
        match news.kind:
            case "sent" | "withheld" if not news.excused and news.reply:
                self._undecided[news.reply] = [*self._undecided.get(news.reply, ()), (news.place, news.clock)]
            case "sent" | "withheld" if not news.excused:
                return self._count([(news.place, news.clock)], news.clock)
            case "replied" | "cut" if news.reply in self._undecided:
                parts = self._undecided.pop(news.reply)
                return self._count(parts, news.clock) if news.cause in ("cap", "degenerate") else None
            case "heard":
                self._window(news.place).forget(news.clock)
            case "failed" if news.excused:
                self._window(news.place).remove(news.clock)
        return None

    def _count(self, attempts: list[tuple[str, float]], now: float) -> str | None:
        for place, moment in attempts:
            self._window(place).add(moment)
        return next((place for place, _ in attempts if self._window(place).count(now) > self._most), None)

    def _window(self, place: str) -> TimeWindow:
        return self._attempts.use(place, TimeWindow)
