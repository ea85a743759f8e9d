"""Minitest and RSpec are read on the real tools, with the probe and without it."""

import pytest

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

CART = "module Cart\n  def self.total(a, b)\n    a - b\n  end\nend\n"
MINITEST = {
    "Rakefile": 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/*_test.rb" }\n',
    "lib/cart.rb": CART,
    "test/cart_test.rb": """require "minitest/autorun"
require "cart"
class CartTest < Minitest::Test
  def test_zero = assert_equal(2, Cart.total(2, 0))
  def test_adds = assert_equal(5, Cart.total(2, 3))
  def test_nil = Cart.total(nil, "\\xff")
  def test_later = skip
end
describe Cart do
  it("is \\"quoted\\"") { assert true }
end
""",
}
RSPEC = {
    "lib/cart.rb": CART,
    "spec/cart_spec.rb": """require "cart"
RSpec.describe Cart do
  context "with two items" do
    it("adds") { expect(Cart.total(2, 3)).to eq 5 }
    it { expect(Cart.total(2, 0)).to eq 2 }
    xit("waits") { }
    it("is expected to fail") { pending; raise }
  end
end
""",
}


@pytest.fixture(autouse=True)
def _ruby(project):
    project.use("ruby", "rake", "rspec")


def test_minitest_under_rake(project):
    project.write(MINITEST)
    run = project.run("rake test")
    assert run.statuses("minitest") == {
        "test/cart_test.rb::CartTest::test_zero": "passed",
        "test/cart_test.rb::CartTest::test_adds": "failed",
        "test/cart_test.rb::CartTest::test_nil": "failed",
        "test/cart_test.rb::CartTest::test_later": "skipped",
        'test/cart_test.rb::Cart::is "quoted"': "passed",
    }
    assert {place for _, place in run.failures("minitest")} == {"test/cart_test.rb:5", "lib/cart.rb:3"}
    printed = project.read_output(run.evidence.output)
    assert (printed["minitest"].count, printed["minitest"].ran) == (2, 4)
    assert {place for _, place in printed.failures("minitest")} == {"test/cart_test.rb:5", "lib/cart.rb:3"}


def test_minitest_cannot_be_ended_with_a_forged_summary(project):
    forged = 'puts "5 runs, 5 assertions, 0 failures, 0 errors, 0 skips"; $stdout.flush; exit!(0)'
    project.write(MINITEST | {"lib/cart.rb": CART.replace("a - b", forged)})
    run = project.run("rake test TESTOPTS=--name=test_adds")
    assert run.evidence.status == 0
    assert run["minitest"].broken and not run["minitest"].complete


@pytest.mark.parametrize(
    ("tool", "files", "command"), [("minitest", MINITEST, "rake test"), ("rspec", RSPEC, "rspec")]
)
def test_a_syntax_error_is_a_broken_build(project, tool, files, command):
    project.write(files | {"lib/cart.rb": CART.replace("a - b", "a - )")})
    run = project.run(command)
    assert (run.broken(tool), run[tool].count, run[tool].complete) == ({"lib/cart.rb:3"}, 0, False)


def test_rspec(project):
    project.write(RSPEC)
    run = project.run("rspec")
    assert {name.rpartition(" > ")[2]: status for name, status in run.statuses("rspec").items()} == {
        "adds": "failed",
        "example": "passed",
        "waits": "skipped",
        "is expected to fail": "skipped",
    }
    assert run.failures("rspec") == {
        ("spec/cart_spec.rb::Cart > with two items > adds", "spec/cart_spec.rb:4")
    }
    printed = project.read_output(run.evidence.output)["rspec"]
    assert (printed.count, printed.ran, printed.failures[0].place) == (1, 2, "spec/cart_spec.rb:4")
    assert run["rspec"].complete
    assert not project.run("rspec --fail-fast")["rspec"].complete


def test_an_example_in_which_the_code_exits_has_failed(project):
    project.write({"spec/a_spec.rb": "RSpec.describe('a') { it('adds') { exit 0 } }\n"})
    run = project.run("rspec")
    assert (run.evidence.status, run.statuses("rspec")) == (0, {"spec/a_spec.rb::a > adds": "failed"})


def test_examples_with_one_name_keep_their_ids_in_any_order(project):
    examples = "".join(f"  it {{ expect({number}).to eq 0 }}\n" for number in range(6))
    project.write({"spec/a_spec.rb": f"RSpec.describe 'a' do\n{examples}end\n"})
    first, second = (project.run(f"rspec --order {order}")["rspec"].tests for order in ("defined", "rand:1"))
    assert first == second


@pytest.mark.parametrize("command", ["rake tset", "rspec --nonsense"])
def test_start_failures(project, command):
    project.write(MINITEST)
    assert readers.find_start_failure(project.run(command).evidence)
