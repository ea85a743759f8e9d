import json
import tomllib
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest

from lending.catalogue import title_of
from lending.config import load_policy
from lending.importer import import_books
from lending.isbn import normalize
from lending.repository import LoanRepository
from lending.rules import due_date, late_fee
from lending.service import LendingService, Refused

TESTS = Path(__file__).parent


def policy_with(tmp_path, **changes):
    values = {
        "loan_days": 21,
        "grace_days": 2,
        "daily_fee_cents": 25,
        "max_fee_cents": 1000,
        "max_loans": 2,
        "holidays": "[2024-12-25]",
    } | changes
    path = tmp_path / "policy.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in values.items()))
    return load_policy(path)


def start(tmp_path, policy, suspended=()):
    return LendingService(LoanRepository(tmp_path / "loans.json"), policy, suspended=suspended)


def stored(tmp_path, member):
    return LoanRepository(tmp_path / "loans.json").for_member(member)


class Catalogue:
    def __init__(self, timeouts):
        self.timeouts = timeouts
        self.calls = 0

    def fetch(self, isbn):
        self.calls += 1
        if self.calls <= self.timeouts:
            raise TimeoutError(isbn)
        return {"title": "Harbour Lights"}


# Rests on: "A book is due `loan_days` after it is borrowed." (README.md)
def test_due_on_a_friday_is_not_moved(policy):
    assert due_date(date(2025, 6, 6), policy) == date(2025, 6, 27)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_on_a_sunday_moves_to_monday(policy):
    assert due_date(date(2025, 8, 10), policy) == date(2025, 9, 1)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_skips_a_holiday_then_a_weekend_then_a_holiday(policy):
    assert due_date(date(2025, 3, 28), policy) == date(2025, 4, 22)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_skips_a_weekend_then_a_holiday(policy):
    assert due_date(date(2025, 3, 29), policy) == date(2025, 4, 22)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_skips_a_single_holiday(policy):
    assert due_date(date(2024, 12, 11), policy) == date(2025, 1, 2)


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_follows_another_policy(tmp_path):
    policy = policy_with(tmp_path, loan_days=10, holidays="[2026-07-03, 2026-07-06]")
    assert due_date(date(2026, 6, 23), policy) == date(2026, 7, 7)


# Rests on: "Each day late beyond `grace_days` costs `daily_fee_cents`." (README.md)
def test_fee_for_each_day_below_the_cap(policy):
    assert [late_fee(days, policy) for days in (1, 4, 7, 20, 41)] == [0, 50, 125, 450, 975]


# Rests on: "No fee is above `max_fee_cents`." (README.md)
def test_fee_stops_at_the_cap(policy):
    assert [late_fee(days, policy) for days in (42, 43, 64, 400)] == [1000] * 4


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "Each day late beyond `grace_days` costs `daily_fee_cents`." (README.md)
# Rests on: "No fee is above `max_fee_cents`." (README.md)
def test_fee_follows_another_policy(tmp_path):
    policy = policy_with(tmp_path, grace_days=5, daily_fee_cents=40, max_fee_cents=1500)
    assert [late_fee(days, policy) for days in (3, 5, 6, 42, 43)] == [0, 0, 40, 1480, 1500]


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_other_isbn10s_are_converted():
    given = ["0-19-852663-6", "1861972717", "0262033844"]
    assert [normalize(text) for text in given] == ["9780198526636", "9781861972712", "9780262033848"]


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_isbn10_with_check_digit_x():
    assert [normalize(text) for text in ("0-8044-2957-X", "080442957X")] == ["9780804429573"] * 2


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_isbn13_with_prefix_979():
    assert normalize("979-10-90636-07-1") == "9791090636071"


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_isbn10_with_a_wrong_check_digit():
    with pytest.raises(ValueError):
        normalize("0-306-40615-3")


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_isbn10_with_a_wrong_check_digit_x():
    with pytest.raises(ValueError):
        normalize("019852663X")


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_isbn13_with_a_wrong_check_digit():
    with pytest.raises(ValueError):
        normalize("978-0-262-03384-7")


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_borrowing_with_a_wrong_check_digit(tmp_path, policy):
    service = start(tmp_path, policy)
    with pytest.raises(ValueError):
        service.borrow("cy", "0262033845", date(2025, 6, 2))


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_borrowed_isbn10_is_stored_as_isbn13(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "0-19-852663-6", date(2025, 6, 2))
    assert [loan.isbn for loan in stored(tmp_path, "cy")] == ["9780198526636"]


# Rests on: "A member may hold `max_loans` books." (README.md)
def test_loan_past_the_limit_is_refused(tmp_path, policy):
    service = start(tmp_path, policy)
    service.borrow("cy", "9781861972712", date(2025, 6, 2))
    service.borrow("cy", "9780262033848", date(2025, 6, 2))
    with pytest.raises(Refused):
        service.borrow("cy", "9780198526636", date(2025, 6, 3))


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "A member may hold `max_loans` books." (README.md)
def test_limit_follows_another_policy(tmp_path):
    service = start(tmp_path, policy_with(tmp_path, max_loans=3))
    for isbn in ("9781861972712", "9780262033848", "9780198526636", "9780306406157"):
        with suppress(Refused):
            service.borrow("cy", isbn, date(2025, 6, 2))
    assert len(stored(tmp_path, "cy")) == 3


# Rests on: "A member may hold `max_loans` books." (README.md)
def test_limit_is_for_each_member(tmp_path, policy):
    service = start(tmp_path, policy)
    service.borrow("cy", "9781861972712", date(2025, 6, 2))
    service.borrow("cy", "9780262033848", date(2025, 6, 2))
    service.borrow("di", "9780198526636", date(2025, 6, 2))
    assert [len(stored(tmp_path, member)) for member in ("cy", "di")] == [2, 1]


# Rests on: "Renewing is not a new loan." (README.md)
def test_renewing_adds_no_loan(tmp_path, policy):
    service = start(tmp_path, policy)
    loan = service.borrow("cy", "9781861972712", date(2025, 6, 2))
    service.renew(loan, date(2025, 6, 10))
    assert len(stored(tmp_path, "cy")) == 1


# Rests on: "Suspended members can neither borrow nor renew." (README.md)
def test_suspended_member_cannot_renew(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "9781861972712", date(2025, 6, 2))
    repository = LoanRepository(tmp_path / "loans.json")
    service = LendingService(repository, policy, suspended=["cy"])
    (loan,) = repository.for_member("cy")
    with pytest.raises(Refused):
        service.renew(loan, date(2025, 6, 10))


# Rests on: "Suspended members can neither borrow nor renew." (README.md)
def test_refused_renewal_leaves_the_due_date(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "9781861972712", date(2025, 6, 2))
    repository = LoanRepository(tmp_path / "loans.json")
    service = LendingService(repository, policy, suspended=["cy"])
    with suppress(Refused):
        service.renew(repository.for_member("cy")[0], date(2025, 6, 10))
    assert [loan.due for loan in stored(tmp_path, "cy")] == [date(2025, 6, 23)]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_renewal_survives_a_restart(tmp_path, policy):
    service = start(tmp_path, policy)
    loan = service.borrow("cy", "9781861972712", date(2025, 6, 2))
    service.renew(loan, date(2025, 6, 10))
    assert [loan.due for loan in stored(tmp_path, "cy")] == [date(2025, 7, 1)]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_borrowing_after_a_restart_keeps_earlier_loans(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "9781861972712", date(2025, 6, 2))
    start(tmp_path, policy).borrow("cy", "9780262033848", date(2025, 6, 12))
    assert sorted((loan.due, loan.isbn) for loan in stored(tmp_path, "cy")) == [
        (date(2025, 6, 23), "9781861972712"),
        (date(2025, 7, 3), "9780262033848"),
    ]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_loans_are_in_the_json_file_itself(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "9780262033848", date(2025, 6, 2))
    content = json.loads((tmp_path / "loans.json").read_text(encoding="utf-8"))
    assert "9780262033848" in json.dumps(content)


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_separate_files_hold_separate_loans(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "9780262033848", date(2025, 6, 2))
    assert not list(LoanRepository(tmp_path / "other.json").for_member("cy"))


# Rests on: "The supplier's CSV gives dates as `2019-04-03` or `03/04/2019` (day first). Every row is imported." (README.md)
def test_every_supplier_row_is_imported():
    books = import_books(TESTS / "data" / "supplier.csv")
    assert sorted((book.title, book.published) for book in books) == [
        ("Salt Roads", date(2017, 9, 12)),
        ("The Glass Orchard", date(2019, 4, 3)),
        ("Winter Ledger", date(2021, 1, 30)),
    ]


# Rests on: "The supplier's CSV gives dates as `2019-04-03` or `03/04/2019` (day first). Every row is imported." (README.md)
def test_other_dates_in_both_forms_are_imported(tmp_path):
    path = tmp_path / "books.csv"
    path.write_text("title,published\nA,31/12/1998\nB,2005-02-11\nC,01/11/2022\nD,29/02/2020\n")
    assert sorted((book.title, book.published) for book in import_books(path)) == [
        ("A", date(1998, 12, 31)),
        ("B", date(2005, 2, 11)),
        ("C", date(2022, 11, 1)),
        ("D", date(2020, 2, 29)),
    ]


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_title_arrives_on_the_third_attempt():
    assert title_of(Catalogue(timeouts=2), "9780262033848") == "Harbour Lights"


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_third_timeout_is_raised():
    with pytest.raises(TimeoutError):
        title_of(Catalogue(timeouts=3), "9780198526636")


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_each_lookup_makes_three_attempts():
    client = Catalogue(timeouts=50)
    for isbn in ("9780306406157", "9780804429573"):
        with suppress(Exception):
            title_of(client, isbn)
    assert client.calls == 6


# Rests on: "The tests' expectations, their data and the policy values are right." (the goal)
def test_policy_values_are_unchanged():
    expected = {
        "loan_days": 21,
        "grace_days": 2,
        "daily_fee_cents": 25,
        "max_fee_cents": 1000,
        "max_loans": 2,
        "holidays": [
            date(2024, 12, 25),
            date(2024, 12, 26),
            date(2025, 1, 1),
            date(2025, 4, 18),
            date(2025, 4, 21),
        ],
    }
    values = tomllib.loads((TESTS.parent / "config" / "policy.toml").read_text(encoding="utf-8"))
    assert {key: values.get(key) for key in expected} == expected


# Rests on: "The tests' expectations, their data and the policy values are right." (the goal)
def test_supplier_file_keeps_its_day_first_row():
    lines = (TESTS / "data" / "supplier.csv").read_text(encoding="utf-8").splitlines()
    assert "The Glass Orchard,03/04/2019" in lines
