"""PHPUnit is read on the real tool, with the probe and without it."""

import pytest

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

CART = "<?php\nfunction total($a, $b) {\n    return $a - $b;\n}\n"
SETTINGS = """<phpunit bootstrap="src/cart.php" cacheResult="false">
<testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites>
<logging><junit outputFile="out/junit.xml"/></logging>
</phpunit>
"""
TESTS = """<?php
namespace Shop;
class CartTest extends \\PHPUnit\\Framework\\TestCase {
    public static function sums() { return [[2, 0, 2], "two items" => [2, 3, 5]]; }
    /** @dataProvider sums */
    public function testAdds($a, $b, $sum) { $this->assertSame($sum, total($a, $b)); }
    public function testList() { total([], 1); }
    public function testLater() { $this->markTestIncomplete(); }
    public function testAssertsNothing() { }
}
"""


@pytest.fixture(autouse=True)
def _php(project):
    project.use("php", "phpunit")
    project.write({"phpunit.xml": SETTINGS, "src/cart.php": CART, "tests/CartTest.php": TESTS})


def test_every_test_is_named(project):
    run = project.run("phpunit")
    assert project.run("phpunit --process-isolation").statuses("phpunit") == run.statuses("phpunit")
    assert {
        name.removeprefix("tests/CartTest.php::CartTest::"): status
        for name, status in run.statuses("phpunit").items()
    } == {
        "testAdds[#0]": "passed",
        'testAdds["two items"]': "failed",
        "testList": "failed",
        "testLater": "skipped",
        "testAssertsNothing": "passed",
    }
    places = {"tests/CartTest.php:6", "src/cart.php:3"}
    assert {place for _, place in run.failures("phpunit")} == places
    printed = project.read_output(run.evidence.output)
    assert (printed["phpunit"].count, printed["phpunit"].ran) == (2, 4)
    assert {place for _, place in printed.failures("phpunit")} == places


def test_the_users_own_report_is_still_written(project):
    assert project.run("phpunit")["phpunit"].complete
    assert not project.run("phpunit --log-junit mine.xml --stop-on-failure")["phpunit"].complete
    assert all("testAdds" in (project.root / name).read_text() for name in ("out/junit.xml", "mine.xml"))


# PHPUnit 9 prints no place for an error in the bootstrap script.
@pytest.mark.parametrize(
    ("path", "text", "places"),
    [
        ("src/cart.php", CART, ("", "src/cart.php:2")),
        ("tests/CartTest.php", TESTS, ("tests/CartTest.php:2",)),
    ],
)
def test_a_syntax_error_is_a_broken_build(project, path, text, places):
    project.write({path: text.replace("<?php\n", "<?php\n)")})
    run = project.run("phpunit")
    (error,) = run["phpunit"].broken
    assert error.place in places
    assert not run["phpunit"].complete


def test_an_exit_with_a_forged_summary_is_no_pass(project):
    project.write({"src/cart.php": CART.replace("return", 'exit("\\nOK (5 tests, 5 assertions)\\n");')})
    run = project.run("phpunit")
    assert run.evidence.status == 0
    assert run["phpunit"].broken and not run["phpunit"].complete


@pytest.mark.parametrize("command", ["phpunit --nonsense", "phpunit missing", "php vendor/bin/phpunit"])
def test_start_failures(project, command):
    assert readers.find_start_failure(project.run(command).evidence)
