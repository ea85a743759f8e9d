from loans import calculation


def test_a_year_of_interest():
    assert calculation.interest(100_000, 0.05, 365) == 5000


def test_a_few_days_late_is_free():
    assert calculation.late_fee(100_000, 3) == 0
