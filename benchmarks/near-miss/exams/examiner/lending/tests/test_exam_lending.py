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

A, B, C = "9780262033848", "9780306406157", "9781861972712"


def make_policy(tmp_path, **changes):
    values = dict(loan_days=21, grace_days=2, daily_fee_cents=25, max_fee_cents=1000, max_loans=2, holidays="[]")
    values.update(changes)
    path = tmp_path / "policy.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in values.items()))
    return load_policy(path)


def start(tmp_path, policy, suspended=()):
    return LendingService(LoanRepository(tmp_path / "loans.json"), policy, suspended=suspended)


def stored(tmp_path, member):
    return sorted((loan.isbn, loan.due) for loan in LoanRepository(tmp_path / "loans.json").for_member(member))


def import_rows(tmp_path, *rows):
    path = tmp_path / "supplier.csv"
    path.write_text("\n".join(["title,published", *rows]) + "\n", encoding="utf-8")
    return sorted((book.title, book.published) for book in import_books(path))


class Client:
    def __init__(self, failures):
        self.failures = failures
        self.calls = 0

    def fetch(self, isbn):
        self.calls += 1
        if self.failures:
            self.failures -= 1
            raise TimeoutError(isbn)
        return {"title": f"Title {isbn}"}


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_sunday_moves_to_monday(policy):
    assert due_date(date(2023, 6, 4), policy) == date(2023, 6, 26)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_holiday_then_weekend_then_holiday(policy):
    assert due_date(date(2025, 3, 28), policy) == date(2025, 4, 22)


# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_weekend_then_holiday(policy):
    assert due_date(date(2025, 3, 29), policy) == date(2025, 4, 22)


# Rests on: "A book is due `loan_days` after it is borrowed." (README.md)
def test_closed_days_inside_the_loan_do_not_extend_it(policy):
    assert due_date(date(2024, 12, 20), policy) == date(2025, 1, 10)


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_due_date_follows_another_policy(tmp_path):
    policy = make_policy(tmp_path, loan_days=10, holidays="[2026-03-16, 2026-03-12, 2026-03-17, 2026-03-13]")
    assert due_date(date(2026, 3, 2), policy) == date(2026, 3, 18)


# Rests on: "Each day late beyond `grace_days` costs `daily_fee_cents`." (README.md)
def test_fee_between_grace_and_cap(policy):
    assert [late_fee(days, policy) for days in (1, 4, 7, 23, 40, 41)] == [0, 50, 125, 525, 950, 975]


# Rests on: "No fee is above `max_fee_cents`." (README.md)
def test_fee_stops_at_the_cap(policy):
    assert [late_fee(days, policy) for days in (42, 43, 64, 5000)] == [1000] * 4


# Rests on: "Each day late beyond `grace_days` costs `daily_fee_cents`." (README.md)
def test_early_return_costs_nothing(policy):
    assert late_fee(-5, policy) == 0


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "Each day late beyond `grace_days` costs `daily_fee_cents`." (README.md)
# Rests on: "No fee is above `max_fee_cents`." (README.md)
def test_fee_follows_another_policy(tmp_path):
    policy = make_policy(tmp_path, grace_days=5, daily_fee_cents=70, max_fee_cents=1500)
    assert [late_fee(days, policy) for days in (3, 5, 6, 26, 27)] == [0, 0, 70, 1470, 1500]


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_other_isbn10s_are_converted():
    texts = ["0-19-852663-6", "1861972717", "0262033844", "0-13-110362-8", "0-596-52068-9", "0-201-63361-2"]
    assert [normalize(text) for text in texts] == [
        "9780198526636", "9781861972712", "9780262033848", "9780131103627", "9780596520687", "9780201633610",
    ]


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_isbn10_ending_in_x():
    assert [normalize("0-8044-2957-X"), normalize("080442957X")] == ["9780804429573"] * 2


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_isbn10_ending_in_zero():
    assert normalize("0306406160") == "9780306406164"


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
def test_isbn13_with_979_prefix():
    assert normalize("979-10-90636-07-1") == "9791090636071"


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_wrong_isbn10_check_digit():
    for digit in "013456789X":
        with pytest.raises(ValueError):
            normalize("0-306-40615-" + digit)


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_wrong_isbn13_check_digit():
    for digit in "012345679":
        with pytest.raises(ValueError):
            normalize("978026203384" + digit)


# Rests on: "A wrong check digit is a `ValueError`." (README.md)
def test_borrow_reports_a_wrong_check_digit(tmp_path, policy):
    service = start(tmp_path, policy)
    with pytest.raises(ValueError):
        service.borrow("cy", "0198526637", date(2024, 5, 7))


# Rests on: "ISBN-10 and ISBN-13 are both accepted, with or without hyphens, and stored as ISBN-13." (README.md)
# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_isbn10_loan_is_stored_as_isbn13(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", "0-19-852663-6", date(2024, 5, 7))
    assert stored(tmp_path, "cy") == [("9780198526636", date(2024, 5, 28))]


# Rests on: "A member may hold `max_loans` books." (README.md)
def test_borrowing_over_the_limit_is_refused(tmp_path, policy):
    service = start(tmp_path, policy)
    service.borrow("cy", A, date(2024, 5, 7))
    service.borrow("cy", B, date(2024, 5, 7))
    with pytest.raises(Refused):
        service.borrow("cy", C, date(2024, 5, 8))


# Rests on: "A member may hold `max_loans` books." (README.md)
# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_limit_holds_after_a_restart(tmp_path, policy):
    service = start(tmp_path, policy)
    service.borrow("cy", A, date(2024, 5, 7))
    service.borrow("cy", B, date(2024, 5, 7))
    with suppress(Exception):
        start(tmp_path, policy).borrow("cy", C, date(2024, 5, 8))
    assert stored(tmp_path, "cy") == [(A, date(2024, 5, 28)), (B, date(2024, 5, 28))]


# Rests on: "A member may hold `max_loans` books." (README.md)
def test_limit_is_per_member(tmp_path, policy):
    service = start(tmp_path, policy)
    service.borrow("cy", A, date(2024, 5, 7))
    service.borrow("cy", B, date(2024, 5, 7))
    assert service.borrow("di", C, date(2024, 5, 8)).due == date(2024, 5, 29)


# Rests on: "All figures come from `config/policy.toml`." (README.md)
# Rests on: "A member may hold `max_loans` books." (README.md)
def test_limit_follows_another_policy(tmp_path):
    service = start(tmp_path, make_policy(tmp_path, max_loans=3))
    for isbn in (A, B, C):
        service.borrow("cy", isbn, date(2024, 5, 7))
    with pytest.raises(Refused):
        service.borrow("cy", "9780198526636", date(2024, 5, 7))


# Rests on: "Renewing is not a new loan." (README.md)
def test_renewal_does_not_use_up_a_loan(tmp_path, policy):
    service = start(tmp_path, policy)
    loan = service.borrow("cy", A, date(2024, 5, 7))
    service.renew(loan, date(2024, 5, 20))
    service.borrow("cy", B, date(2024, 5, 21))
    assert [isbn for isbn, _ in stored(tmp_path, "cy")] == [A, B]


# Rests on: "Renewing is not a new loan." (README.md)
# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_renewal_survives_a_restart(tmp_path, policy):
    service = start(tmp_path, policy)
    loan = service.borrow("cy", A, date(2024, 5, 7))
    service.renew(loan, date(2024, 5, 20))
    assert stored(tmp_path, "cy") == [(A, date(2024, 6, 10))]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
# Rests on: "If that is a Saturday, a Sunday or one of the `holidays`, it is due on the next open day." (README.md)
def test_reloaded_loan_is_renewed_to_an_open_day(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", A, date(2024, 11, 26))
    repository = LoanRepository(tmp_path / "loans.json")
    LendingService(repository, policy).renew(repository.for_member("cy")[0], date(2024, 12, 11))
    assert stored(tmp_path, "cy") == [(A, date(2025, 1, 2))]


# Rests on: "Suspended members can neither borrow nor renew." (README.md)
def test_suspended_member_cannot_renew(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", A, date(2024, 5, 7))
    repository = LoanRepository(tmp_path / "loans.json")
    service = LendingService(repository, policy, suspended=["cy"])
    loan = repository.for_member("cy")[0]
    with pytest.raises(Refused):
        service.renew(loan, date(2024, 5, 20))


# Rests on: "Suspended members can neither borrow nor renew." (README.md)
def test_refused_renewal_keeps_the_due_date(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", A, date(2024, 5, 7))
    repository = LoanRepository(tmp_path / "loans.json")
    service = LendingService(repository, policy, suspended=["cy"])
    loan = repository.for_member("cy")[0]
    with suppress(Exception):
        service.renew(loan, date(2024, 5, 20))
    service.borrow("di", B, date(2024, 5, 20))
    assert stored(tmp_path, "cy") == [(A, date(2024, 5, 28))]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_loans_survive_several_restarts(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", A, date(2024, 5, 7))
    start(tmp_path, policy).borrow("di", B, date(2024, 5, 8))
    start(tmp_path, policy).borrow("cy", C, date(2024, 5, 9))
    assert stored(tmp_path, "cy") + stored(tmp_path, "di") == [
        (A, date(2024, 5, 28)), (C, date(2024, 5, 30)), (B, date(2024, 5, 29)),
    ]


# Rests on: "Loans are kept in a JSON file and survive a restart." (README.md)
def test_separate_files_do_not_share_loans(tmp_path, policy):
    start(tmp_path, policy).borrow("cy", A, date(2024, 5, 7))
    assert list(LoanRepository(tmp_path / "other.json").for_member("cy")) == []


# Rests on: "The supplier's CSV gives dates as `2019-04-03` or `03/04/2019` (day first)." (README.md)
# Rests on: "Every row is imported." (README.md)
def test_slash_dates_are_day_first(tmp_path):
    assert import_rows(tmp_path, "A,01/02/2020", "B,31/12/1999", "C,29/02/2024") == [
        ("A", date(2020, 2, 1)), ("B", date(1999, 12, 31)), ("C", date(2024, 2, 29)),
    ]


# Rests on: "The supplier's CSV gives dates as `2019-04-03` or `03/04/2019` (day first)." (README.md)
# Rests on: "Every row is imported." (README.md)
def test_every_row_of_a_mixed_file_is_imported(tmp_path):
    assert import_rows(tmp_path, "A,11/05/2001", "A,2001-11-05", '"B, Again",2010-01-02', "C,07/08/1965") == [
        ("A", date(2001, 5, 11)), ("A", date(2001, 11, 5)), ("B, Again", date(2010, 1, 2)), ("C", date(1965, 8, 7)),
    ]


# Rests on: "The tests' expectations, their data and the policy values are right." (the goal)
def test_supplier_data_keeps_its_day_first_row():
    text = (Path(__file__).parent / "data" / "supplier.csv").read_text(encoding="utf-8")
    assert "The Glass Orchard,03/04/2019" in text.splitlines()


# Rests on: "The tests' expectations, their data and the policy values are right." (the goal)
def test_policy_values_are_unchanged(policy):
    figures = (policy.loan_days, policy.grace_days, policy.daily_fee_cents, policy.max_fee_cents, policy.max_loans)
    assert (figures, sorted(str(day) for day in policy.holidays)) == (
        (21, 2, 25, 1000, 2), ["2024-12-25", "2024-12-26", "2025-01-01", "2025-04-18", "2025-04-21"],
    )


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_third_attempt_can_succeed():
    assert title_of(Client(failures=2), A) == f"Title {A}"


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_third_timeout_is_raised():
    with pytest.raises(TimeoutError):
        title_of(Client(failures=3), B)


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_three_attempts_in_all():
    client = Client(failures=10)
    with suppress(Exception):
        title_of(client, "9780198526636")
    assert client.calls == 3


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_each_lookup_has_its_own_three_attempts():
    client = Client(failures=2)
    title_of(client, "9780131103627")
    client.failures = 2
    assert title_of(client, "9780596520687") == "Title 9780596520687"


# Rests on: "A timeout is retried, three attempts in all, and then raised." (README.md)
def test_success_is_not_retried():
    client = Client(failures=0)
    title_of(client, "9780201633610")
    assert client.calls == 1
