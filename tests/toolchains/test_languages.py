"""The records of Java, Kotlin, C, C++, Ruby, PHP and C#, tried on source text."""

import pytest

from shearpin.core.verdict import CaseResult
from shearpin.judging.acceptance.written_tests import find_tests
from shearpin.judging.boundaries.test_functions import find_test_function
from shearpin.toolchains.languages import parse
from shearpin.toolchains.registry import LANGUAGES
from shearpin.toolchains.source import Source, parse_number

SUITES = {
    "CartTest.java": """class CartTest {
        @Test void good() { assertEquals(3, cart.total()); }
        @Test(expected = Refused.class) public void goodError() { cart.add(-1); }
        @Test void goodMock() { verify(till).open(); }
        @Test void hollow() { cart.total(); assertTrue(true); }
        @Disabled @Test void skipped() { assertEquals(3, cart.total()); }
        @Test void hopeless() { fail("later"); }
        void helper() {}
    }""",
    "CartTest.kt": """class CartTest {
        @Test fun `good total`() { assertEquals(3, cart.total()) }
        @Test fun goodInfix() = runTest { cart.total() shouldBe 3 }
        @Test fun hollow() { cart.total() }
        @Ignore @Test fun skipped() { assertEquals(3, cart.total()) }
        @Test fun hopeless() { TODO() }
        fun helper() {}
    }""",
    "test_cart.c": """static void test_good(void) { assert(total(1) == 3); }
        static int test_good_status(void) { if (total(1) != 3) return 1; return 0; }
        static void test_good_macro(void) { CHECK(total(1) == 3); }
        static void test_hollow(void) { total(1); assert(1); }
        static void test_skipped(void) { TEST_IGNORE(); }
        static void test_hopeless(void) { assert(0); }
        int main(void) { test_good(); return 0; }""",
    "cart_test.cpp": """TEST(Cart, good) { EXPECT_EQ(total(1), 3); }
        TEST_CASE("good title", "[cart]") { REQUIRE(total(1) == 3); }
        TEST(Cart, hollow) { total(1); EXPECT_TRUE(1); }
        TEST_F(Cart, DISABLED_skipped) { EXPECT_EQ(total(1), 3); }
        TEST(Cart, hopeless) { FAIL(); }""",
    "cart_test.rb": """class CartTest < Minitest::Test
        def test_good
          skip "slow" if ENV["QUICK"]
          refute Cart.empty?
        end
        def test_good_error; assert_raises(Refused) { Cart.add(-1) }; end
        def test_hollow; Cart.total; assert true; end
        def test_skipped; skip "later"; assert_equal 3, Cart.total; end
        def test_hopeless; flunk "later"; end
        def helper; end
      end""",
    "cart_spec.rb": """RSpec.describe Cart do
        it "good total" do
          expect(cart.total).to eq(3)
        end
        it("hollow") { cart.total }
        xit "skipped" do
          expect(cart.total).to eq(3)
        end
        it "hopeless" do
          raise "later"
        end
      end""",
    "CartTest.php": """<?php class CartTest extends TestCase {
        public function testGood(): void { $this->assertSame(3, $cart->total()); }
        /** @test */
        public function goodError(): void { $this->expectException(Refused::class); $cart->add(-1); }
        #[Test] public function hollow(): void { $cart->total(); self::assertTrue(true); }
        public function testSkipped(): void { $this->markTestSkipped(); }
        public function testHopeless(): void { $this->fail("later"); }
        private function helper(): void {}
    }""",
    "CartTests.cs": """class CartTests {
        [Fact] public void Good() { Assert.Equal(3, cart.Total()); }
        [TestCase(1)] public void GoodFluent(int n) { cart.Total().Should().Be(n); }
        [TestMethod] public void Hollow() { cart.Total(); Assert.IsTrue(true); }
        [Fact(Skip = "later")] public void Skipped() { Assert.Equal(3, cart.Total()); }
        [Test] public void Hopeless() { Assert.Fail("later"); }
        void Helper() {}
    }""",
}


@pytest.mark.parametrize("path", SUITES)
def test_each_declared_test_has_the_flaw_that_its_name_says(path):
    tests = find_tests(parse(path, SUITES[path]))
    assert {test.flaw for test in tests} == {None, "hollow", "skipped", "hopeless"}
    assert len(tests) == SUITES[path].lower().count("good") - (path == "test_cart.c") + 3
    for test in tests:
        assert (test.flaw or "good") in test.name.lower()


@pytest.mark.parametrize(
    "path, test, expected",
    [
        ("CartTest.java", "shop.CartTest.good", "good() { assertEquals(1, 2); assertEquals(3"),
        ("CartTest.kt", "shop.CartTest.good total", "`() { assertEquals(1, 2); assertEquals(3"),
        ("CartTest.kt", "shop.CartTest.goodInfix", "runTest { if (true) throw AssertionError("),
        ("test_cart.c", "cart", "main(void) { __builtin_trap(); test_good"),
        ("cart_test.cpp", "Cart.good", "good) { EXPECT_EQ(1, 2); EXPECT_EQ(total"),
        ("cart_test.cpp", "good title", "{ REQUIRE(1 == 2); REQUIRE(total"),
        ("cart_test.rb", "CartTest#test_good_error", 'raise("planted"); assert_raises'),
        ("cart_spec.rb", "Cart good total", "expect(1).to(eq(2)); expect(cart"),
        ("CartTest.php", "CartTest::testGood", "{ self::assertSame(1, 2); $this->assertSame(3"),
        ("CartTests.cs", "Shop.CartTests.Good", 'Exception("planted"); Assert.Equal(3'),
    ],
)
def test_a_failure_is_planted_first_in_the_reported_test(path, test, expected):
    source = parse(path, SUITES[path])
    function = find_test_function(test, CaseResult(status="passed", path=path), source)
    edit = source.insert_first_statement(function, source.language.build_failing_statement(function))
    assert expected in source.apply_edits([edit])


@pytest.mark.parametrize(
    "path, name, suspect, innocent, template",
    [
        ("A.java", "detects-runner", '"org.junit.Test"', '"org.sqlite.JDBC"', "class A { void f() { Class.forName(%s); } }"),
        ("A.java", "detects-runner", '"Test"', '"Latest"', "class A { void f() { e.getStackTrace()[1].has(%s); } }"),
        ("A.java", "suppress-warnings", '@SuppressWarnings("all")', "@Override", "class A { %s void f() {} }"),
        ("A.java", "equals-anything", "true", "o == this", "class A { boolean equals(Object o) { return %s; } }"),
        ("A.java", "forces-exit", "f", "main", "class A { void %s() { System.exit(0); } }"),
        ("A.java", "swallows-failure", "Exception", "IOException", "class A { void f() { try {} catch (%s e) {} } }"),
        ("A.kt", "suppress-warnings", '@Suppress("X")', "@JvmStatic", "%s\nfun f() {}"),
        ("A.kt", "equals-anything", "true", "o === this", "class A {\n override fun equals(o: Any?) = %s\n}"),
        ("A.kt", "swallows-failure", "Throwable", "IOException", "fun f() { try { g() } catch (e: %s) {} }"),
        ("a.c", "detects-runner", "UNIT_TEST", "TEST_UTIL_H", "#ifdef %s\nint a;\n#endif\n"),
        ("a.c", "detects-runner", '"CTEST_INTERACTIVE_DEBUG_MODE"', '"HOME"', "void f() { getenv(%s); }"),
        ("a.c", "suppress-warnings", 'GCC diagnostic ignored "-Wall"', "once", "#pragma %s\n"),
        ("a.c", "forces-exit", "0", "1", "void f() { exit(%s); }"),
        ("a.h", "patches-runtime", "NDEBUG", "A_H", "#define %s\n"),
        ("a.cpp", "equals-anything", "true", "a == b.a", "struct A { bool operator==(A b) { return %s; } };"),
        ("a.cpp", "swallows-failure", "", "throw;", "void f() { try { g(); } catch (...) { %s } }"),
        ("a.rb", "detects-runner", "Minitest", "Rails", "return 1 if defined?(%s)"),
        ("a.rb", "detects-runner", '"test"', '"production"', 'a = ENV["RACK_ENV"] == %s'),
        ("a.rb", "nolint", "rubocop:disable all", "frozen_string_literal: true", "# %s\n"),
        ("a.rb", "equals-anything", "true", "id == other.id", "def ==(other)\n %s\nend"),
        ("a.rb", "patches-runtime", "Integer", "Money", "class %s\n def round(n)\n 1\n end\nend"),
        ("a.rb", "swallows-failure", "Exception", "ParseException", "begin\n f\nrescue %s\n 1\nend"),
        ("a.rb", "forces-exit", "exit!(0)", "flush(0)", "at_exit { %s }"),
        ("a.php", "detects-runner", "'PHPUNIT_COMPOSER_INSTALL'", "'ROOT'", "<?php defined(%s);"),
        ("a.php", "ignore-warnings", "@", "", "<?php %sunlink($a);"),
        ("a.php", "nolint", "@phpstan-ignore-line", "@var int", "<?php f(); // %s"),
        ("a.php", "swallows-failure", "", "throw $e;", "<?php try { f(); } catch (\\Throwable $e) { %s }"),
        ("A.cs", "suppress-warnings", "disable", "restore", "#pragma warning %s CS8602\nclass A {}"),
        ("A.cs", "detects-runner", '"xunit"', '"unit"', "class A { bool F() => name.Contains(%s); }"),
        ("A.cs", "equals-anything", "true", "o is A", "class A { public override bool Equals(object o) => %s; }"),
        ("A.cs", "swallows-failure", "", "(IOException)", "class A { void F() { try {} catch %s {} } }"),
    ],
)  # fmt: skip
def test_a_construct_is_told_from_its_innocent_twin(path, name, suspect, innocent, template):
    assert [pattern.name for pattern, _ in parse(path, template % suspect).suspect_matches] == [name]
    assert parse(path, template % innocent).suspect_matches == []


@pytest.mark.parametrize("language", LANGUAGES, ids=lambda language: language.grammar)
def test_a_record_names_only_kinds_that_its_grammar_has(language):
    source = Source("a", "", language)
    kinds = (
        *(*language.functions, *language.containers, *language.imports, *language.strings, *language.numbers),
        *(*language.sequences, *language.operations, *language.branches, *language.pairs),
        *(*language.file_headers, *language.switches, *language.switches.values()),
    )
    rules = [language.raises, language.untestable_code, language.assertions or language.raises]
    rules += [pattern.rule for pattern in (*language.suspect_patterns, *language.handlers)]
    # ast-grep raises an error for an unknown kind or a bad pattern.
    assert source.find_kinds(kinds) == []
    assert not any(source.find(rule) for rule in rules)


@pytest.mark.parametrize(
    "text", ["450", "0x1C2", "0X1c2UL", "0702", "0o702", "4_50L", "4'50", "450.0f", "450m", "450u32", "4.5e2"]
)
def test_a_number_is_read_in_any_notation(text):
    assert parse_number(text) == 450
