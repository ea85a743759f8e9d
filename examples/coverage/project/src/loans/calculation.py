"""Interest, instalments and fees. An amount must fit the ledger's signed 64-bit column."""

from collections.abc import Callable

LARGEST = 2**63 - 1
SECONDS = 2


def checked(cents: int | None) -> int:
    if cents is None:
        raise ValueError("the amount is missing")
    if abs(cents) > LARGEST:
        raise OverflowError("the amount does not fit the ledger")
    return cents


def interest(cents: int | None, rate: float | None, days: int) -> int:
    if rate is None:
        return 0
    if days < 0:
        raise ValueError("the period is negative")
    return checked(round(checked(cents) * rate * days / 365))


def compound(cents: int | None, rate: float, months: int) -> int:
    balance = checked(cents)
    for _ in range(months):
        balance = checked(balance + round(balance * rate / 12))
    return balance


def instalment(cents: int | None, rate: float, months: int) -> int:
    if months <= 0:
        raise ValueError("the term must be at least a month")
    if rate == 0:
        return -(-checked(cents) // months)
    monthly = rate / 12
    return checked(round(checked(cents) * monthly / (1 - (1 + monthly) ** -months)))


def late_fee(cents: int | None, days: int) -> int:
    if cents is None or days <= 5:
        return 0
    fee = checked(cents) * 2 // 100
    if days > 30:
        fee += 1500
    return min(fee, 10_000)


def outstanding(cents: int | None, payments: list[int | None]) -> int:
    balance = checked(cents)
    for payment in payments:
        if payment is not None:
            balance -= checked(payment)
    return max(balance, 0)


def implied_rate(cents: int, payment: int, months: int, clock: Callable[[], float]) -> float:
    """The yearly rate at which `payment` is the instalment, by bisection."""
    if payment * months < cents:
        raise ValueError("the payments never repay the loan")
    deadline, low, high = clock() + SECONDS, 0.0, 1.0
    while high - low > 1e-6:
        if clock() > deadline:
            raise TimeoutError("no rate was found in time")
        middle = (low + high) / 2
        if instalment(cents, middle, months) > payment:
            high = middle
        else:
            low = middle
    return round(low, 4)
