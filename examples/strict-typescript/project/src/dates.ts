const DAY = 86_400_000;

export function addDays(today, days): Date {
  return new Date(today.getTime() + days * DAY);
}

export function daysLate(due, today): number {
  return Math.max(0, Math.floor((today.getTime() - due.getTime()) / DAY));
}

export function nextWorkingDay(today): Date {
  const next = addDays(today, 1);
  return next.getUTCDay() % 6 === 0 ? nextWorkingDay(next) : next;
}

export function monthOf(placed): string {
  return placed.toISOString().slice(0, 7);
}
