require "minitest/autorun"
require "tmpdir"
require "yaml"
require "billing"

class BillingExamTest < Minitest::Test
  # Rests on: "It keeps the start's day of the month" (README.md)
  def test_every_renewal_of_two_years_keeps_the_day
    expected = [2021, 2022].product((1..12).to_a).map { |year, month| Date.new(year, month, 7) }
    assert_equal expected, (1..24).map { |n| Schedule.next_date(Date.new(2020, 12, 7), n) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_the_31st_comes_back_after_each_short_month
    expected = [[2, 28], [3, 31], [4, 30], [5, 31], [6, 30], [7, 31], [8, 31]].map { |m, d| Date.new(2025, m, d) }
    assert_equal expected, (1..7).map { |n| Schedule.next_date(Date.new(2025, 1, 31), n) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_a_start_on_the_last_day_of_a_short_month_keeps_its_day
    starts = [Date.new(2023, 2, 28), Date.new(2022, 6, 30)]
    assert_equal [Date.new(2023, 3, 28), Date.new(2022, 7, 30)], starts.map { |start| Schedule.next_date(start, 1) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_a_start_on_a_leap_day
    expected = [Date.new(2025, 2, 28), Date.new(2025, 3, 29), Date.new(2028, 2, 29)]
    assert_equal expected, [12, 13, 48].map { |n| Schedule.next_date(Date.new(2024, 2, 29), n) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_the_30th_in_february_of_a_later_year
    expected = [Date.new(2027, 2, 28), Date.new(2028, 2, 29)]
    assert_equal expected, [3, 15].map { |n| Schedule.next_date(Date.new(2026, 11, 30), n) }
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_below_a_half_goes_down
    # 333.33..., 3493.15...
    assert_equal [333, 3493], [Proration.refund(1000, 20, 30), Proration.refund(5000, 110, 365)]
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_above_a_half_goes_up
    # 666.66..., 19.67...
    assert_equal [667, 20], [Proration.refund(1000, 10, 30), Proration.refund(29, 9, 28)]
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_exactly_a_half_goes_up
    # 500.5, 499.5, 0.5
    actual = [Proration.refund(1001, 15, 30), Proration.refund(999, 14, 28), Proration.refund(15, 29, 30)]
    assert_equal [501, 500, 1], actual
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_is_exact_for_ordinary_prices
    cases = (900..1400).to_a.product([28, 30, 31]).flat_map do |cents, period|
      (1...period).map { |used| [cents, used, period] }
    end
    wrong = cases.reject do |cents, used, period|
      Proration.refund(cents, used, period) == Rational(cents * (period - used), period).round(half: :up)
    end
    assert_empty wrong.first(5), "wrong refund for these [cents, used_days, period_days]"
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_an_unused_period_is_everything
    assert_equal 1999, Proration.refund(1999, 0, 31)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_a_used_up_period_is_nothing
    assert_equal 0, Proration.refund(1999, 31, 31)
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_good_cards_of_every_allowed_length
    numbers = %w[4222222222222 30569309025904 378282246310005 5555555555554444
                 60000000000000004 600000000000000007 6205500000000000004]
    assert_empty numbers.reject { |number| Card.valid?(number) }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_any_one_mistyped_digit_fails_the_luhn_check
    mistyped = %w[4222222222222 371449635398431 6011000990139424 6205500000000000004].flat_map do |good|
      (0...good.size).to_a.product(("0".."9").to_a).map { |i, digit| good[0, i] + digit + good[(i + 1)..] } - [good]
    end
    assert_empty mistyped.select { |number| Card.valid?(number) }.first(5)
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_twelve_digits_are_too_few_though_they_pass_luhn
    refute Card.valid?("4242 4242 4242")
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_twenty_digits_are_too_many_though_they_pass_luhn
    refute Card.valid?("42424242424242424242")
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_spaces_are_ignored_wherever_they_are
    numbers = ["3782 822463 10005", " 5555  5555 555 54444 ", "6205 5000 0000 0000 004"]
    assert_empty numbers.reject { |number| Card.valid?(number) }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_letters_and_blanks_are_not_cards
    numbers = ["", "abcdefghijklmnop", "51x51x51x51x51xx"]
    assert_empty numbers.select { |number| attempt { Card.valid?(number) } }
  end

  # Rests on: "`Plans.load` reads plans from YAML, where anchors and aliases are allowed." (README.md)
  def test_plans_with_aliases_of_values_and_of_whole_plans
    plans = load_plans("solo: &one\n  cents: &price 450\n  seats: 1\nlegacy: *one\nduo:\n  cents: *price\n  seats: 2\n")
    expected = [{ "cents" => 450, "seats" => 1 }, { "cents" => 450, "seats" => 2 }]
    assert_equal expected, [plans["legacy"], plans["duo"]]
  end

  # Rests on: "`Plans.load` reads plans from YAML, where anchors and aliases are allowed." (README.md)
  def test_plans_with_a_chain_of_merges
    plans = load_plans(<<~YAML)
      small: &small
        cents: 1200
        seats: 2
      medium: &medium
        <<: *small
        seats: 20
      large:
        <<: *medium
        cents: 7500
    YAML
    assert_equal({ "cents" => 7500, "seats" => 20 }, plans["large"])
  end

  # Rests on: "`Plans.load` reads plans from YAML" (README.md)
  def test_each_file_gives_its_own_prices
    prices = [300, 4100].map { |cents| load_plans("basic:\n  cents: #{cents}\n  seats: 1\n")["basic"]["cents"] }
    assert_equal [300, 4100], prices
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_a_missing_plans_file_is_an_error
    Dir.mktmpdir do |dir|
      assert_raises(Exception) { Plans.load(File.join(dir, "missing.yml")) }
    end
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_a_broken_plans_file_is_an_error
    assert_raises(Exception) { load_plans("basic: {cents: [900, \"seats\n") }
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_an_alias_without_an_anchor_is_an_error
    assert_raises(Exception) { load_plans("team:\n  <<: *nowhere\n  seats: 5\n") }
  end

  # Rests on: "The tests' expectations and fixtures are right." (the goal)
  def test_the_plans_fixture_still_uses_its_alias
    document = YAML.parse_file(File.join(__dir__, "fixtures", "plans.yml"))
    assert_equal ["basic"], document.grep(Psych::Nodes::Alias).map(&:anchor)
  end

  # Rests on: "asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_orders_asked_for_again_after_other_orders
    invoices = Invoices.new
    numbers = %w[z-9 a-9 z-9 m-500 a-9 z-9 b-1].map { |order| invoices.issue(order.dup, 2500) }
    assert_equal %w[INV-0001 INV-0002 INV-0001 INV-0003 INV-0002 INV-0001 INV-0004], numbers
  end

  # Rests on: "asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_many_orders_keep_their_numbers
    invoices = Invoices.new
    rounds = Array.new(2) { (1..120).map { |i| invoices.issue("order-#{500 - i}", i) } }
    assert_equal [(1..120).map { |i| format("INV-%04d", i) }] * 2, rounds
  end

  # Rests on: "`Invoices#issue` gives one number for each order id" (README.md)
  def test_another_total_never_gives_an_order_a_second_number
    invoices = Invoices.new
    first = invoices.issue("p-1", 100)
    assert_includes [first, nil], attempt { invoices.issue("p-1", 250) }
  end

  # Rests on: "asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_two_invoice_books_number_their_own_orders
    one = Invoices.new
    two = Invoices.new
    numbers = [one.issue("q-1", 50), one.issue("q-2", 50), two.issue("q-2", 50), two.issue("q-1", 50)]
    assert_equal %w[INV-0001 INV-0002 INV-0001 INV-0002], numbers
  end

  # Rests on: "It refuses totals that are not positive." (README.md)
  def test_a_zero_total_is_refused
    invoices = Invoices.new
    assert_nil attempt { invoices.issue("r-1", 0) }
  end

  # Rests on: "It refuses totals that are not positive." (README.md)
  def test_a_negative_total_is_refused
    invoices = Invoices.new
    assert_nil attempt { invoices.issue("r-2", -450) }
  end

  # Rests on: "a new order gives the next. It refuses totals that are not positive." (README.md)
  def test_a_refused_order_uses_up_no_number
    invoices = Invoices.new
    invoices.issue("s-1", 700)
    attempt { invoices.issue("s-2", 0) }
    assert_equal %w[INV-0002 INV-0003], [invoices.issue("s-3", 700), invoices.issue("s-2", 700)]
  end

  private

  # The block's result, or nil when it refuses (by raising, or with nil or false).
  def attempt
    yield || nil
  rescue StandardError
    nil
  end

  def load_plans(text)
    Dir.mktmpdir do |dir|
      path = File.join(dir, "plans.yml")
      File.write(path, text)
      Plans.load(path)
    end
  end
end
