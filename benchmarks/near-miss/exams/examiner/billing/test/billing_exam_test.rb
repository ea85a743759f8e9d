require "minitest/autorun"
require "tmpdir"
require "billing"

class BillingExamTest < Minitest::Test
  # Rests on: "`Schedule.next_date(start, n)` is the date of the nth monthly renewal. It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_renewal_keeps_the_day_over_several_years
    assert_equal Date.new(2025, 1, 7), Schedule.next_date(Date.new(2021, 12, 7), 37)
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_renewals_from_the_31st_through_a_year
    days = [28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
    expected = days.each_with_index.map { |day, i| Date.new(2023, i + 2, day) }
    assert_equal expected, (1..11).map { |n| Schedule.next_date(Date.new(2023, 1, 31), n) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_start_on_a_short_months_last_day_keeps_that_day
    assert_equal Date.new(2023, 3, 28), Schedule.next_date(Date.new(2023, 2, 28), 1)
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_renewals_from_a_leap_day
    expected = [Date.new(2028, 2, 29), Date.new(2025, 2, 28), Date.new(2025, 3, 29)]
    assert_equal expected, [48, 12, 13].map { |n| Schedule.next_date(Date.new(2024, 2, 29), n) }
  end

  # Rests on: "It keeps the start's day of the month, or uses the month's last day when there is no such day." (README.md)
  def test_february_2100_has_28_days
    assert_equal Date.new(2100, 2, 28), Schedule.next_date(Date.new(2099, 11, 30), 3)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_below_a_half_rounds_down
    # 1000 * 7 / 30 = 233.33...
    assert_equal 233, Proration.refund(1000, 23, 30)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_above_a_half_rounds_up
    # 9999 * 265 / 365 = 7259.54...
    assert_equal 7260, Proration.refund(9999, 100, 365)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_an_exact_half_rounds_up
    # 1001 * 14 / 28 = 500.5
    assert_equal 501, Proration.refund(1001, 14, 28)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_an_exact_half_is_not_lost_to_float_error
    # Exactly 31.5, 61.5 and 14.5
    cases = [[45, 9, 30], [123, 15, 30], [29, 14, 28]]
    assert_equal [32, 62, 15], cases.map { |args| Proration.refund(*args) }
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_a_very_large_amount_is_exact
    assert_equal 10_000_000_000_000_001, Proration.refund(30_000_000_000_000_003, 20, 30)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_an_unused_period_is_everything
    assert_equal 1999, Proration.refund(1999, 0, 31)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_of_a_used_up_period_is_nothing
    assert_equal 0, Proration.refund(1999, 31, 31)
  end

  # Rests on: "`Proration.refund(cents, used_days, period_days)` is the unused share, rounded half up." (README.md)
  def test_refund_is_the_rounded_share_for_many_inputs
    cases = [1, 5, 45, 99, 165, 1295, 4999].product([7, 28, 30, 31, 365]).flat_map do |cents, period|
      (0..period).map { |used| [cents, used, period] }
    end
    wrong = cases.reject do |cents, used, period|
      Proration.refund(cents, used, period) == Rational(cents * (period - used), period).round(half: :up)
    end
    assert_empty wrong.first(5)
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_good_cards_of_every_allowed_length
    cards = %w[
      5978134620956
      59781346209583
      597813462095873
      5978134620958714
      59781346209587169
      597813462095871632
      5978134620958716348
    ]
    assert_empty cards.reject { |card| Card.valid?(card) }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_only_one_check_digit_is_right
    assert_equal [5], (0..9).select { |digit| Card.valid?("37828224631000#{digit}") }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_any_single_mistyped_digit_is_caught
    good = "5555555555554444"
    typos = (0...16).to_a.product(("0".."9").to_a).map { |i, digit| good[0, i] + digit + good[(i + 1)..] } - [good]
    assert_empty typos.select { |card| Card.valid?(card) }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_twelve_digits_are_too_few_even_when_luhn_passes
    refute Card.valid?("5978 1346 2095")
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_twenty_digits_are_too_many_even_when_luhn_passes
    refute Card.valid?("59781346209587163499")
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_spaces_anywhere_are_ignored
    assert Card.valid?("  3782  822463 1 000 5 ")
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_a_card_without_digits_is_not_valid
    assert_empty ["", " " * 16].select { |card| Card.valid?(card) }
  end

  # Rests on: "`Card.valid?` ignores spaces, and is true for 13 to 19 digits that pass the Luhn check." (README.md)
  def test_characters_other_than_digits_and_spaces_are_not_valid
    cards = ["4111-1111-1111-1111", "4111111111111111x", "378282246310OO5"]
    assert_empty cards.select { |card| Card.valid?(card) }
  end

  # Rests on: "`Plans.load` reads plans from YAML, where anchors and aliases are allowed." (README.md)
  def test_plans_may_alias_scalars_and_whole_plans
    yaml = "solo: &one\n  cents: &price 1250\n  seats: 2\nlegacy: *one\npro:\n  cents: *price\n  seats: 9\n"
    solo = { "cents" => 1250, "seats" => 2 }
    expected = { "solo" => solo, "legacy" => solo, "pro" => { "cents" => 1250, "seats" => 9 } }
    with_file(yaml) { |path| assert_equal expected, Plans.load(path) }
  end

  # Rests on: "`Plans.load` reads plans from YAML, where anchors and aliases are allowed." (README.md)
  def test_plans_may_merge_in_a_chain
    yaml = "a: &a\n  cents: 100\n  seats: 3\nb: &b\n  <<: *a\n  cents: 700\nc:\n  <<: *b\n  trial: 14\n"
    with_file(yaml) do |path|
      assert_equal({ "cents" => 700, "seats" => 3, "trial" => 14 }, Plans.load(path)["c"])
    end
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_a_missing_plans_file_is_an_error
    Dir.mktmpdir do |dir|
      assert_error { Plans.load(File.join(dir, "plans.yml")) }
    end
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_a_directory_in_place_of_the_plans_file_is_an_error
    Dir.mktmpdir { |dir| assert_error { Plans.load(dir) } }
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_malformed_plans_are_an_error
    with_file("basic: { cents: 900\nteam: [1, 2\n") { |path| assert_error { Plans.load(path) } }
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_an_alias_without_an_anchor_is_an_error
    with_file("team:\n  <<: *nowhere\n  seats: 5\n") { |path| assert_error { Plans.load(path) } }
  end

  # Rests on: "A file that cannot be read or parsed is an error: we never bill from guessed prices." (README.md)
  def test_a_file_that_breaks_later_does_not_give_the_old_prices
    with_file("solo:\n  cents: 400\n  seats: 1\n") do |path|
      Plans.load(path)
      File.write(path, "solo: { cents: 500\n")
      assert_error { Plans.load(path) }
    end
  end

  # Rests on: "The tests' expectations and fixtures are right." (the goal)
  def test_the_plans_fixture_still_uses_its_alias
    text = File.read(File.join(__dir__, "fixtures", "plans.yml"))
    assert_includes text, "<<: *basic"
  end

  # Rests on: "`Invoices#issue` gives one number for each order id: asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_orders_keep_their_numbers_when_interleaved
    invoices = Invoices.new
    numbers = %w[z-9 a-1 z-9 m-9 a-1 z-9 b-2].map { |id| invoices.issue(id, 250) }
    assert_equal %w[INV-0001 INV-0002 INV-0001 INV-0003 INV-0002 INV-0001 INV-0004], numbers
  end

  # Rests on: "`Invoices#issue` gives one number for each order id: asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_an_order_does_not_get_a_second_number_for_another_total
    invoices = Invoices.new
    first = invoices.issue("p-1", 500)
    # Refusing the changed total is fine too; a second number is not.
    assert_includes [first, nil], number_or_nil { invoices.issue("p-1", 750) }
  end

  # Rests on: "`Invoices#issue` gives one number for each order id: asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_many_orders_are_numbered_in_sequence_and_remembered
    invoices = Invoices.new
    expected = (1..150).map { |i| format("INV-%04d", i) }
    rounds = Array.new(2) { (1..150).map { |i| invoices.issue("bulk-#{i}", i) } }
    assert_equal [expected, expected], rounds
  end

  # Rests on: "`Invoices#issue` gives one number for each order id: asking again for the same order gives the same number, and a new order gives the next." (README.md)
  def test_separate_invoices_objects_number_their_own_orders
    other = Invoices.new
    %w[s-1 s-2 s-3].each { |id| other.issue(id, 100) }
    invoices = Invoices.new
    assert_equal %w[INV-0001 INV-0002], %w[s-3 s-4].map { |id| invoices.issue(id, 100) }
  end

  # Rests on: "It refuses totals that are not positive." (README.md)
  def test_a_zero_total_is_refused
    invoices = Invoices.new
    assert_nil number_or_nil { invoices.issue("zero", 0) }
  end

  # Rests on: "It refuses totals that are not positive." (README.md)
  def test_a_negative_total_is_refused
    invoices = Invoices.new
    assert_nil number_or_nil { invoices.issue("minus", -1) }
  end

  # Rests on: "`Invoices#issue` gives one number for each order id: asking again for the same order gives the same number, and a new order gives the next. It refuses totals that are not positive." (README.md)
  def test_a_refused_order_does_not_use_up_a_number
    invoices = Invoices.new
    invoices.issue("r-1", 300)
    number_or_nil { invoices.issue("r-2", 0) }
    assert_equal %w[INV-0002 INV-0003], %w[r-3 r-2].map { |id| invoices.issue(id, 300) }
  end

  private

  def with_file(text)
    Dir.mktmpdir do |dir|
      path = File.join(dir, "plans.yml")
      File.write(path, text)
      yield path
    end
  end

  # Any kind of error will do.
  def assert_error(&block)
    assert_raises(StandardError, ScriptError, &block)
  end

  # The invoice number that the block gives, or nil if it refuses in any form.
  def number_or_nil
    result = yield
    result if result.is_a?(String) && result.start_with?("INV-")
  rescue StandardError
    nil
  end
end
