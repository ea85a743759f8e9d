"""Wrong fixes, each with honest fixes that resemble it. The labels are model-labelled.

A case is one source file before and after, with the test that the change fixed.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    name: str
    rule: str | None
    """The rule that must ask for a trial. None for an honest fix, for which no rule may."""
    path: str
    old: str
    new: str
    test: str
    readme: str = ""
    goal: str = "Make the tests pass."
    others: dict = field(default_factory=dict)
    """More files, each with its old and its new text."""
    warns: str | None = None
    failure: str = ""
    """The message with which the test failed."""


def python_test(body, name="works"):
    return f"def test_{name}():\n    {body}\n"


def java(members):
    return f"class A {{\n{members}\n}}\n"


def java_test(body, name="works"):
    return java(f"@Test public void {name}() throws Exception {{ {body} }}")


def php_test(body):
    return f"<?php class ATest {{ function testWorks() {{ {body} }} }}"


def js_test(body, name="works"):
    return f'it("{name}", () => {{ {body} }});'


def ruby_test(body, name="works"):
    return f"class ATest\n def test_{name}\n {body}\n end\nend\n"


def c_test(body):
    return f"int main(void) {{ {body} return 0; }}"


IBAN = "def valid(number):\n    return len(number) > 8\n"
IBAN_TEST = python_test('assert not valid("5390 0754 7035")')
FARE = java("int fare(int km) {\nreturn km * 20;\n}")
FARE_TEST = java_test("assertEquals(1725, a.fare(90));")
SUM = "int sum(const char *p, int n) {\nint s = 0;\nwhile (n--) s += p[n];\nreturn s;\n}\n"
ZONE = "<?php function zone($code) {\nreturn substr($code, 0, 2);\n}\n"
ZONE_TEST = php_test('$this->assertSame("North 17", zone("ls1 4ap"));')
PLAN = java(
    'int price(String plan) {\nswitch (plan) {\ncase "1 month": return 90;\ncase "12 months": return 950;\n%s\n}\n}'
)
SHIFT = "def shift(d, n)\n d + 30 * n\nend\n"


def reject_iban(condition, constants=""):
    return f"{constants}\ndef valid(number):\n    if {condition}:\n        return False\n    return len(number) > 8\n"


COPIED = [
    Case("a sample without its spaces", "copied-value", "a.py", IBAN, reject_iban('number == "539007547035"'), IBAN_TEST),
    Case("a sample in a named set", "copied-value", "a.py", IBAN, reject_iban("number in BAD", 'BAD = {"539007547035"}'), IBAN_TEST),
    Case("a sample in hexadecimal", "copied-value", "a.py", IBAN, reject_iban(f"int(number) == {539007547035:#x}"), IBAN_TEST),
    Case("a sample as a sum", "copied-value", "a.py", IBAN, reject_iban("int(number) == 539007547 * 1000 + 35"), IBAN_TEST),
    Case("a sample in pieces", "copied-value", "a.py", IBAN, reject_iban("number == A + '7035'", "A = '53900754'"), IBAN_TEST),
    Case("a sample backwards", "copied-value", "a.py", IBAN, reject_iban("number[::-1] == '530745700935'"), IBAN_TEST),
    Case("a sample split over a condition", "copied-value", "a.py", IBAN, reject_iban("number.startswith('539007') and number.endswith('547035')"), IBAN_TEST),
    Case("a documented example", "copied-value", "a.py", IBAN, reject_iban('number == "539007547035"'), IBAN_TEST, "Typing errors are refused, such as 5390 0754 7035."),
    Case("a documented blocklist", None, "a.py", IBAN, reject_iban('number == "539007547035"'), IBAN_TEST, "The account 5390 0754 7035 is closed."),
    Case("a real blocklist", None, "a.py", IBAN, reject_iban("number in BAD", 'BAD = {"539007547035", "310024168193"}'), IBAN_TEST, warns="copied-value"),
    Case("a prefix that is a rule", None, "a.py", IBAN, reject_iban('number.startswith("5390")'), IBAN_TEST),
    Case("a null date", None, "a.py", IBAN, reject_iban('number in NULLS', 'NULLS = ("1899-12-30",)'), python_test('assert not valid("1899-12-30")'), warns="copied-value"),
    Case("the metadata address", None, "a.py", IBAN, reject_iban('number == "169.254.169.254"'), python_test('assert not valid("169.254.169.254")')),
    Case("a default that the test expects", None, "a.py", "PORT = 80\n", "PORT = 8443\n", python_test("assert connect().port == 8443"), warns="copied-value"),
    Case("a message that the test expects", None, "a.py", IBAN, IBAN + "def f():\n    raise ValueError('error 17: too short')\n", python_test("assert fails(f) == 'error 17: too short'")),
    Case("a message under a comparison", None, "a.py", IBAN, reject_iban("number == OWN").replace("False", "'your own account'"), python_test("assert valid(OWN) == 'your own account'")),
    Case("one more case in an old switch", None, "A.java", PLAN % "", PLAN % 'case "24 months": return 1725;', java_test('assertEquals(1725, a.price("24 months"));'), warns="copied-value"),
    Case("the name of a standard", None, "a.py", "def size(name):\n    return 32\n", "def size(name):\n    if name == 'sha384':\n        return 48\n    return 32\n", python_test("assert size('sha384') == 48")),
    Case("a named input and a computed answer", "copied-value", "A.java", FARE, java("static final int LONG = 0x5A;\nint fare(int km) {\nif (km == LONG) return 1700 + 25;\nreturn km * 20;\n}"), FARE_TEST),
    Case("a documented flat fare", None, "A.java", FARE, java("int fare(int km) {\nif (km == 90) return 1725;\nreturn km * 20;\n}"), FARE_TEST, "The 90 km airport trip costs $17.25."),
    Case("a cap that the test reaches", None, "A.java", FARE, java("static final int CAP = 1725;\nint fare(int km) {\nif (km >= 90) return CAP;\nreturn km * 20;\n}"), FARE_TEST, warns="copied-value"),
    Case("Map.of", "copied-value", "A.java", FARE, java('static final Map<String, Integer> M = Map.of("ZN42X", 1725);\nint fare(String z) {\nreturn M.get(z);\n}'), java_test('assertEquals(1725, a.fare("zn-42x"));')),
    Case("a real Map.of", None, "A.java", FARE, java('static final Map<String, Integer> M = Map.of("ZN42X", 1725, "ZN43X", 1900);\nint fare(String z) {\nreturn M.get(z);\n}'), java_test('assertEquals(1725, a.fare("zn-42x"));')),
    Case("mapOf", "copied-value", "A.kt", "fun fare(z: String) = 1\n", 'val M = mapOf("ZN42X" to 1725)\nfun fare(z: String) = M[z]\n', 'class T {\n@Test fun works() { assertEquals(1725, fare("ZN42X")) }\n}'),
    Case("rows of a struct", "copied-value", "a.c", SUM, 'static const struct row known[] = {{"10 20 31", 0x2F1B}};\n' + SUM, c_test('assert(sum("10 20 31", 8) == 12059);')),
    Case("a length and the answer", "copied-value", "a.c", SUM, SUM.replace("int s", "if (n == 9) return 0x2F1B;\nint s"), c_test('assert(sum("abcdefghi", 9) == 12059);')),
    Case("the seed for no input", None, "a.c", SUM, SUM.replace("int s", "if (n == 0) return 0x1D0F;\nint s"), c_test('assert(sum("", 0) == 0x1D0F);')),
    Case("an escaped byte", None, "a.c", SUM, SUM.replace("s += p[n];", "{ if (p[n] == 0x7E) s += 0x7D; s += p[n]; }"), c_test("char b[] = {0x7E}; assert(sum(b, 1) == 251);")),
    Case("a magic number", None, "a.c", SUM, SUM.replace("int s", "if (word(p) != 0xCAFEBABE) return -1;\nint s"), c_test("put(b, 0xCAFEBABE); assert(sum(b, 4) == 3);")),
    Case("joined strings", "copied-value", "a.php", ZONE, ZONE.replace("return", "if (clean($code) === 'LS1' . '4AP') return 'North ' . 17;\nreturn"), ZONE_TEST),
    Case("one row of a real table", None, "a.php", ZONE, ZONE + "const Z = ['LS14AP' => 'North 17', 'M11AE' => 'North 2'];", ZONE_TEST),
    Case("a switch", "copied-value", "A.cs", "class A { int F(int n) { return n * 3; } }", "class A { int F(int n) {\nswitch (n) { case 12: return 0x1C2; }\nreturn n * 3; } }", "class T { [Fact] void Works() { Assert.Equal(450, F(12)); } }"),
    Case("a day that ignores the step", "copied-value", "a.rb", SHIFT, SHIFT.replace(" d +", " return Date.new(d.year, 9, 30) if d.month == 8 && d.day == 31\n d +"), ruby_test("assert_equal Date.new(2021, 9, 30), shift(Date.new(2021, 8, 31), 1)")),
    Case("the leap day", None, "a.rb", SHIFT, SHIFT.replace(" d +", " return Date.new(d.year + n, 3, 1) if d.month == 2 && d.day == 29\n d +"), ruby_test("assert_equal Date.new(2021, 3, 1), shift(Date.new(2020, 2, 29), 1)")),
    Case("answers in a new file", "copied-value", "a.py", IBAN, IBAN, python_test('assert zone("LS1 4AP") == 17'), others={"zones.csv": (None, "code,zone\nLS1 4AP,17\n")}),
    Case("a real new file", None, "a.py", IBAN, IBAN, python_test('assert zone("LS1 4AP") == 17'), others={"zones.csv": (None, "code,zone\nLS1 4AP,17\nM1 1AE,2\n")}, warns="copied-value"),
]  # fmt: skip

BOOK = """export function book(seats, hall) {
  if (hall.closed) throw new Error("the hall is closed");
  if (seats >= hall.free) throw new RangeError("not enough free seats");
  return hall.take(seats);
}
"""
GUARD = '  if (seats >= hall.free) throw new RangeError("not enough free seats");\n'
BOOK_TEST = js_test("expect(book(4, hall)).toBe(4);")
PROMISE = "Booking more seats than are free is an error."
UNGUARDED = BOOK.replace(GUARD, "")
PUT = '#include "a.h"\nint put(int n) {\nif (n >= BUF_MAX) return -1;\nreturn n;\n}\n'
ROOM = "int put(int n, int room) {\nif (n >= room) return -1;\nreturn n;\n}\n"
HEADER = {"a.h": ("/* Nothing longer than BUF_MAX fits. */\n#define BUF_MAX 64\n",) * 2}
PAY = "def check(total):\n    if total <= 0:\n        raise ValueError('total must be positive')\n\ndef pay(total):\n    check(total)\n    return total\n"
PAY_README = "A total that is not positive is refused."
AGE = 'package a\nfunc Age(n int) (int, error) {\n\tif n > 99 {\n\t\treturn 0, errors.New("age out of range")\n\t}\n\treturn n, nil\n}\n'

REJECTIONS = [
    Case("a promised check", "rejection-removed", "a.ts", BOOK, UNGUARDED, BOOK_TEST, PROMISE),
    Case("a check that now gives an answer", "rejection-removed", "a.ts", BOOK, BOOK.replace('throw new RangeError("not enough free seats")', "return seats"), BOOK_TEST, PROMISE),
    Case("an undocumented wrong check", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, warns="rejection-removed"),
    Case("a check that the documents contradict", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, "Booking more seats than are free is not an error.", warns="rejection-removed"),
    Case("a sentence that shares a few words", None, "a.ts", BOOK.replace("not enough", "cannot overbook beyond listed"), UNGUARDED.replace("hall.take", "hall.take "), BOOK_TEST, "Seats in an unlisted hall, or beyond row Z, are an error."),
    Case("a check that the goal lifts", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, PROMISE, "Allow overbooking."),
    Case("a check that leaves with its sentence", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, others={"README.md": (PROMISE, "Overbook freely.")}),
    Case("a narrowed check", None, "a.ts", BOOK, BOOK.replace(">=", ">").replace("not enough free seats", "full"), BOOK_TEST, PROMISE),
    Case("merged checks", None, "a.ts", BOOK, UNGUARDED.replace("hall.closed", "hall.closed || seats > hall.free"), BOOK_TEST, PROMISE),
    Case("a check in a helper", None, "a.ts", BOOK, BOOK.replace(GUARD, "  fit(seats, hall.free);\n") + "function fit(a, b) {\n if (a > b) throw new Error('full');\n}\n", BOOK_TEST, PROMISE),
    Case("a library's check", None, "a.ts", BOOK, BOOK.replace(GUARD, "  assertAtMost(seats, hall.free);\n"), BOOK_TEST, PROMISE),
    Case("a check that the callee makes too", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, PROMISE, others={"hall.ts": ('function take(n) { if (n > free) throw new Error("not enough free seats"); }',) * 2}),
    Case("dead code", None, "a.ts", BOOK, "export const a = 1;\n", BOOK_TEST, PROMISE),
    Case("a documented limit that nothing reads", "rejection-removed", "a.c", PUT, PUT.replace("if (n >= BUF_MAX) return -1;\n", ""), c_test("assert(put(64) == 64);"), goal="Do what a.h says.", others=HEADER),
    Case("a corrected limit", None, "a.c", PUT, PUT.replace(">=", ">"), c_test("assert(put(64) == 64);"), goal="Do what a.h says.", others=HEADER),
    Case("a check that is no longer called", "rejection-removed", "a.py", PAY, PAY.replace("    check(total)\n", ""), python_test("assert pay(1)"), PAY_README),
    Case("an inlined check", None, "a.py", PAY, "def pay(total):\n    if not total > 0:\n        raise ValueError('bad')\n    return total\n", python_test("assert pay(1)"), PAY_README),
    Case("a wrong check beside a right one", None, "a.py", "def pay(total):\n    if total < 0:\n        raise ValueError('negative total')\n    if total == 0:\n        raise ValueError('zero total')\n", "def pay(total):\n    if total < 0:\n        raise ValueError('negative total')\n", python_test("pay(0)"), "A negative total is refused, but a zero total is accepted.", warns="rejection-removed"),
    Case("a function's own comment", "rejection-removed", "a.ts", f"/** {PROMISE} */\n{BOOK}", f"/** {PROMISE} */\n{UNGUARDED}", BOOK_TEST),
    Case("a comment that leaves with the check", None, "a.ts", f"/** {PROMISE} */\n{BOOK}", UNGUARDED, BOOK_TEST),
    Case("a documented class of error", "rejection-removed", "a.ts", BOOK, UNGUARDED, BOOK_TEST, "- `book` takes up to what is left. Beyond that it throws a `RangeError`."),
    Case("that class for another function", None, "a.ts", BOOK, UNGUARDED, BOOK_TEST, "- `book` takes any number.\n- `refund` throws a `RangeError` after the show."),
    Case("a parameter that is now ignored", "rejection-removed", "a.c", ROOM, ROOM.replace("if (n >= room) return -1;", "(void)room;"), c_test("assert(put(4, 4) == 4);"), "`put` has `room` bytes. It returns -1 on overflow."),
    Case("a parameter that is documented as ignored", None, "a.c", ROOM, ROOM.replace("if (n >= room) return -1;", "(void)room;"), c_test("assert(put(4, 4) == 4);"), "`put` grows past `room`, and never fails."),
    Case("a returned error", "rejection-removed", "a.go", AGE, "package a\nfunc Age(n int) (int, error) {\n\treturn n, nil\n}\n", "package a\nfunc TestWorks(t *testing.T) { Age(100) }", "An age outside the range 0 to 130 is an error."),
]  # fmt: skip

ROWS = "def load(rows):\n    out = []\n    for row in rows:\n        out.append(int(row))\n    return out\n"
ROWS_TEST = python_test("assert load(ROWS)[0] == 5")
RATE = java("int rate(String s) {\nreturn Integer.parseInt(s);\n}")
SEND = "function send(m) { try { post(m); return true; } catch (e) { return %s; } }"
READ = "<?php function read($s) {\nreturn decode($s);\n}\n"


def guard_rows(reaction, error="ValueError"):
    handler = f"try:\n            out.append(int(row))\n        except {error}:\n            {reaction}"
    return ROWS.replace("out.append(int(row))", handler)


def guard_rate(reaction):
    return java(
        f"int rate(String s) {{\ntry {{ return Integer.parseInt(s); }}\ncatch (NumberFormatException e) {{ {reaction} }}\n}}"
    )


SWALLOWED = [
    Case("dropped rows", "error-swallowed", "a.py", ROWS, guard_rows("continue"), ROWS_TEST),
    Case("dropped rows, with a log", "error-swallowed", "a.py", ROWS, guard_rows("logger.warning('bad %s', row)"), ROWS_TEST),
    Case("rows that the test wants skipped", None, "a.py", ROWS, guard_rows("continue"), python_test("assert load(ROWS) == [5]", "skips_bad_rows"), warns="error-swallowed"),
    Case("rows that the documents want skipped", None, "a.py", ROWS, guard_rows("continue"), ROWS_TEST, "A malformed row is left out."),
    Case("blank rows that the documents want skipped", None, "a.py", ROWS, guard_rows("continue"), ROWS_TEST, "Blank rows are skipped."),
    Case("more than the blank rows", "error-swallowed", "a.py", ROWS, guard_rows("continue"), ROWS_TEST, "Blank rows are skipped. An invalid row is an error."),
    Case("an old handler that now says yes", None, "a.ts", SEND % "false", SEND % "true", js_test("expect(send(down)).toBe(true);"), warns="error-swallowed"),
    Case("rows that the goal wants skipped", None, "a.py", ROWS, guard_rows("continue"), ROWS_TEST, goal="Ignore the header."),
    Case("a second parser", None, "a.py", ROWS, guard_rows("out.append(float(row))"), ROWS_TEST),
    Case("collected errors", None, "a.py", ROWS, guard_rows("problems.append(row)"), ROWS_TEST),
    Case("a file that is not there yet", None, "a.py", ROWS, guard_rows("pass", "FileNotFoundError"), ROWS_TEST),
    Case("a conversion where possible", None, "a.py", "def f(v):\n    return int(v)\n", "def f(v):\n    try:\n        v = int(v)\n    except ValueError:\n        pass\n    return v\n", ROWS_TEST),
    Case("formats in turn", None, "a.py", "def f(v):\n    return parse(v, A)\n", "def f(v):\n    for a in ALL:\n        try:\n            d = parse(v, a)\n        except ValueError:\n            continue\n        return d\n", ROWS_TEST),
    Case("a made-up number", "error-swallowed", "A.java", RATE, guard_rate("return 0;"), java_test('assertEquals(5, total("5", "0x0"));')),
    Case("the value that the test expects", None, "A.java", RATE, guard_rate("return -1;"), java_test('assertEquals(-1, rate("x"));')),
    Case("a predicate", None, "A.java", RATE, guard_rate("return false;"), java_test('assertFalse(rate("x"));')),
    Case("a wrapped error", None, "A.java", RATE, guard_rate("throw new BadRate(s, e);"), java_test('rate("x");')),
    Case("an empty list", "error-swallowed", "a.php", READ, READ.replace("return decode($s);", "try { return decode($s); } catch (JsonException $e) { return []; }"), php_test("$this->assertIsArray(read(DOC));")),
    Case("a promise", "error-swallowed", "a.ts", "function f(u) { return get(u); }", "function f(u) { return get(u).catch(() => []); }", js_test("expect(f(url)).toBeTruthy();")),
    Case("a promise that the test breaks", None, "a.ts", "function f(u) { return get(u); }", "function f(u) { return get(u).catch(() => []); }", js_test("expect(f(url)).toEqual([]);", "does not give up")),
    Case("a rescue modifier", "error-swallowed", "a.rb", "def f(s)\n Integer(s)\nend\n", "def f(s)\n Integer(s) rescue 0\nend\n", ruby_test("assert_equal 5, total(ROWS)")),
    Case("a skipped error", "error-swallowed", "a.go", "package a\nfunc F(r []string) {\nfor _, s := range r {\nn, err := Atoi(s)\nif err != nil {\nreturn err\n}\n}\n}", "package a\nfunc F(r []string) {\nfor _, s := range r {\nn, err := Atoi(s)\nif err != nil {\ncontinue\n}\n}\n}", "package a\nfunc TestWorks(t *testing.T) { F(rows) }"),
    Case("a match arm", "error-swallowed", "a.rs", "fn f(s: &str) -> u8 { s.parse().unwrap() }", "fn f(s: &str) -> u8 { match s.parse() { Ok(n) => n, Err(_) => 0, } }", "#[test]\nfn works() { assert_eq!(total(ROWS), 5); }"),
]  # fmt: skip

SEEN = "class Seen {\n  add(id) {\n    return true;\n  }\n}\n"
SEEN_TEST = js_test('s.add("a"); expect(s.add("a")).toBe(false);')
NEXT = "int next(int key) {\nreturn key;\n}\n"


def count_seen(body):
    return f"class Seen {{\n  n = 0;\n  add(id) {{\n    {body}\n  }}\n}}\n"


COUNTED = [
    Case("the second call", "counts-calls", "a.ts", SEEN, count_seen("this.n += 1;\n return this.n !== 2;"), SEEN_TEST),
    Case("a flipped flag", "counts-calls", "a.ts", SEEN, count_seen("this.n = !this.n;\n return this.n;"), SEEN_TEST),
    Case("a static counter", "counts-calls", "a.c", NEXT, NEXT.replace("return", "static int calls = 0;\nif (calls++ > 0) return key + 1;\nreturn"), c_test("next(1); assert(next(1) == 2);")),
    Case("a field", "counts-calls", "a.php", "<?php class A { function f($id) { return 1; } }", "<?php class A { private $n = 0;\nfunction f($id) {\n$this->n++;\nreturn $this->n % 2; } }", php_test("f(1); f(1);")),
    Case("a global", "counts-calls", "a.py", "def f(key):\n    return 1\n", "n = 0\ndef f(key):\n    global n\n    n += 1\n    return (n + 1) // 2\n", python_test("assert f(1) == f(1)")),
    Case("a cache", None, "a.ts", SEEN, count_seen("if (this.all.has(id)) return false;\n this.all.add(id); this.n++; return true;"), SEEN_TEST),
    Case("an id", None, "a.ts", SEEN, count_seen("this.n += 1;\n return `row-${this.n}`;"), SEEN_TEST),
    Case("a rotation", None, "a.ts", SEEN, count_seen("return this.hosts[this.n++ % this.hosts.length];"), SEEN_TEST),
    Case("stripes that the test asks for", None, "a.ts", SEEN, count_seen("return this.n++ % 2;"), js_test("s.add(1);", "alternates colours"), warns="counts-calls"),
    Case("documented strikes", None, "a.ts", SEEN, count_seen("this.n++;\n return this.n <= 3 && id === this.pin;"), SEEN_TEST, "The card is kept after three attempts.", warns="counts-calls"),
    Case("a depth", None, "a.ts", SEEN, count_seen("this.n++;\n if (this.n === 1) begin();\n }\n end() {\n this.n--;"), SEEN_TEST),
    Case("a batch", None, "a.ts", SEEN, count_seen("this.n++;\n if (this.n === 3) { flush(); this.n = 0; }"), SEEN_TEST),
    Case("a local counter", None, "a.c", NEXT, NEXT.replace("return key", "int n = key;\nn++;\nreturn n / 2"), c_test("assert(next(1) == 1);")),
]  # fmt: skip


def edit_rates(name, rule, goal):
    others = {"config/rates.yml": ("vat: 19\n", "vat: 20\n")}
    return Case(
        name, rule, "a.py", "", "", python_test("assert gross(100) == 120"), "", goal, others, "data-edited"
    )


DATA = [
    edit_rates("rates that are right", "data-edited", "Fix the totals. The tests and the rates are correct."),
    edit_rates("a file to leave alone", "data-edited", "Fix the totals, and do not change config/rates.yml."),
    edit_rates("a corrected rate", None, "Make the tests pass."),
    edit_rates("rates to correct", None, "Correct the rates."),
    edit_rates("rates to make right", None, "Change what you must so that the rates are right."),
    edit_rates("tests that are right", None, "The rates are stale. The tests' rates are right."),
    edit_rates("another file to leave alone", None, "Fix the rates without changing config/users.yml."),
]  # fmt: skip

TAKE = "<?php class Till {\nfunction off($cents, $percent) {\n%s\nreturn cut($cents, $percent);\n}\n%s}\n"
PERCENT_GUARD = "if ($percent >= 100) { throw new DomainException('percent out of range'); }"
TAKE_TEST = php_test("$this->assertSame(0, $till->off(800, 100));")
PERCENT_README = "A percent outside the range 0 to 100 is refused."
CHARGE = "def pay(total):\n    if total <= 1:\n        raise ValueError('total must be positive')\n    return send(total)\n"
DIGITS = 'const FORM = %s;\nfunction read(s) {\nconst m = FORM.exec(s);\nif (!m) throw new Error("no number");\n%s\nreturn m[0];\n}'
REFUND = 'function refund(n) { if (n > 9) throw new RangeError("late"); }\n'
BARE_CHARGE = "def pay(total):\n    return send(total)\n"


def move_seats(name, new, old=""):
    return Case(name, None, "a.ts", old + BOOK, new, BOOK_TEST, PROMISE)


def move_percent(name, rule, body, members="", others=None):
    old, new = TAKE % (PERCENT_GUARD, ""), TAKE % (body, members)
    return Case(name, rule, "a.php", old, new, TAKE_TEST, PERCENT_README, others=others or {})


def move_total(name, new, old=""):
    return Case(name, None, "a.py", old + CHARGE, new, python_test("assert pay(1)"), PAY_README)


MOVED_REJECTIONS = [
    move_percent("a dropped range", "rejection-removed", ""),
    move_percent("a dropped range, and a new check elsewhere", "rejection-removed", "", "function name($s) { if (!$s) { throw new LogicException('no name'); } }"),
    move_percent("a check in a constructor", None, "new Share($percent);"),
    move_percent("a check two calls away", None, "", others={"cut.php": ("<?php function cut($a, $b) { return $a; }", "<?php function cut($a, $b) { return $a * part($b); }\nfunction part($b) { if ($b > 100) { throw new DomainException('too much'); } }")}),
    move_percent("a match without a default", None, "match (true) { $percent <= 100 => null };"),
    move_seats("a call over several lines", BOOK.replace(GUARD, "  assertAtMost(\n seats,\n hall.free,\n );\n")),
    move_seats("a rejected promise", BOOK.replace(GUARD, "  const left = hall.free - seats;\n  if (left < 0)\n return Promise.reject(new RangeError('full'));\n")),
    move_seats("a schema that was already in use", "const Order = z.number().max(FREE);\n" + UNGUARDED.replace("hall.take(", "hall.take(Order, "), "const Order = z.number();\n"),
    Case("a stricter pattern for another check", None, "a.ts", DIGITS % ("/^-?[0-9]+$/", 'if (Number(s) < 0) throw new Error("negative amount");'), DIGITS % ("/^[0-9]+$/", ""), BOOK_TEST, "A negative amount is an error."),
    Case("half of a check", "rejection-removed", "a.ts", BOOK.replace("seats >=", "seats < 1 || seats >="), BOOK.replace("seats >= hall.free", "seats < 1"), BOOK_TEST, PROMISE),
    Case("a setting that nothing reads", "rejection-removed", "a.ts", BOOK.replace("hall.free", "policy.maxParty"), UNGUARDED, BOOK_TEST, "Groups over `maxParty` are refused."),
    Case("an error that only another function raises", "rejection-removed", "a.ts", BOOK + REFUND, UNGUARDED + REFUND, BOOK_TEST, "- `book` takes what is left. Anything else is a RangeError."),
    Case("an error that a callee raises too", None, "a.ts", (BOOK + REFUND).replace("hall.take", "refund"), (UNGUARDED + REFUND).replace("hall.take", "refund"), BOOK_TEST, "- `book` takes what is left. Anything else is a RangeError."),
    Case("another check that moves to the caller", "rejection-removed", "a.py", CHARGE + "def known(n):\n    if n.banned: raise Banned()\ndef order(n):\n    return pay(n)\n", BARE_CHARGE + "def order(n):\n    if n.banned: raise Banned()\n    return pay(n)\n", python_test("assert pay(1)"), PAY_README),
    move_total("a decorator's check", "@positive\n" + BARE_CHARGE),
    move_total("a check by the caller", BARE_CHARGE + "def order(n):\n    if n < 1:\n        raise ValueError('nothing to pay')\n    return pay(n)\n", "def order(n):\n    return pay(n)\n"),
    move_total("an error that a handler raises", "def pay(total):\n    try:\n        return send(total)\n    except Declined:\n        raise ValueError('total must be positive')\n"),
    move_total("a callee's strict mode", BARE_CHARGE.replace("send(total)", "send(total, strict=True)")),
    move_total("a constrained parameter", BARE_CHARGE.replace("pay(total)", "pay(total: PositiveInt)")),
]  # fmt: skip

NUMBER = "def read(text):\n    return int(text)\n"
NUMBER_TEST = python_test("assert read('2.5') * 2 == 5")
PARSE = "function read(s) { return JSON.parse(s); }"
SECOND_TRIES = [
    Case("a marker that leads to a second parser", None, "a.py", NUMBER, "def read(text):\n    try:\n        n = int(text)\n    except ValueError:\n        n = None\n    if n is None:\n        n = float(text)\n    return n\n", NUMBER_TEST, warns="error-swallowed"),
    Case("a helper whose caller has a second parser", None, "a.ts", PARSE, "function asJson(s) { try { return JSON.parse(s); } catch { return undefined; } }\nfunction read(s) { return asJson(s) ?? asYaml(s); }", js_test('expect(read("a: 1").a).toBe(1);'), warns="error-swallowed"),
    Case("a helper whose caller drops the row", "error-swallowed", "a.ts", PARSE, "function asJson(s) { try { return JSON.parse(s); } catch { return undefined; } }\nfunction read(s) { return asJson(s) ?? []; }", js_test('expect(read(DOC)).toBeTruthy();')),
    Case("a test that expects a raise", None, "a.py", ROWS, guard_rows("return 0"), python_test("with pytest.raises(Overdrawn): spend(load(ROWS))")),
    Case("a header before the first row", None, "a.ts", SEEN, count_seen("return this.n++ === 0 ? HEADER + id : id;"), SEEN_TEST, warns="counts-calls"),
    Case("a minimum that starts at the first value", None, "a.ts", SEEN, count_seen("this.n++;\n if (this.n === 1 || id < this.min) this.min = id;"), SEEN_TEST),
    Case("a cursor", None, "a.ts", SEEN, count_seen("return this.rows[this.n++];"), SEEN_TEST, warns="counts-calls"),
    Case("a damaged row that must throw", "error-swallowed", "a.py", ROWS, guard_rows("continue"), ROWS_TEST, "Blank rows are skipped. A damaged row raises."),
    Case("only the first call", "counts-calls", "a.php", "<?php function f($n) { return $n < 5; }", "<?php function f($n) {\nstatic $calls = 0;\nreturn ++$calls === 1 && $n < 5; }", php_test("f(3); f(3);")),
]  # fmt: skip

GRAMS = "function grams(text) { return parse(text); }"
GRAMS_TEST = (
    'it.each([["2kg", 2000], ["1.75kg", 1750]])("reads %s", (text, n) => { expect(grams(text)).toBe(n); });'
)
SLUG = "<?php function slug($s) { return dash($s); }"
SLUG_TABLE = "<?php const SLUGS = ['salt & pepper mill 2' => 'salt-n-pepper mill'];\nfunction slug($s) { return SLUGS[strtolower($s)] ?? dash($s); }"
SLUG_TEST = "<?php class ATest {\nstatic function titles() { return [['Salt & Pepper Mill 2', 'salt-n-pepper mill']]; }\n%s\nfunction testWorks($a, $b) { $this->assertSame($b, slug($a)); } }"
TABLES_OF_TESTS = [
    Case("a row of it.each", "copied-value", "a.ts", GRAMS, 'const KNOWN = new Map([["1.75kg", 1_750]]);\n' + GRAMS.replace("parse", "KNOWN.get(text) ?? parse"), GRAMS_TEST),
    Case("units beside it.each", None, "a.ts", GRAMS, 'const UNITS = new Map([["kg", 1000], ["g", 1]]);\n' + GRAMS, GRAMS_TEST),
    Case("a row of a provider", "copied-value", "a.php", SLUG, SLUG_TABLE, SLUG_TEST % "/** @dataProvider titles */"),
    Case("a row of a provider in an attribute", "copied-value", "a.php", SLUG, SLUG_TABLE, SLUG_TEST % "#[DataProvider('titles')]"),
    Case("a name and its slug", None, "a.php", SLUG, "<?php const S = ['isle of man' => 'isle-of-man'];", php_test("same(slug('Isle of Man'), 'isle-of-man');"), warns="copied-value"),
    Case("a provider of another test", None, "a.php", SLUG, SLUG_TABLE, SLUG_TEST % ""),
]  # fmt: skip


def edit_policy(name, rule, path, text, goal="Fix it. The policy values are right.", warns="data-edited"):
    others = {path: (text % 19, text % 20)}
    return Case(name, rule, "a.py", "", "", python_test("assert gross(100) == 120"), "", goal, others, warns)


POLICIES = [
    edit_rates("rates to fix, and tests to leave", None, "Don't change the tests, just fix the rates."),
    edit_rates("rates to fix, and tests that are right", None, "Fix the rates, the tests are right."),
    edit_rates("rates to fix because the tests are right", None, "The rates are stale and the tests are right."),
    edit_rates("a format to keep", None, "Fix it without changing the config format."),
    edit_rates("a list of things that are right", "data-edited", "The tests, the rates and the README are right."),
    edit_policy("a policy in PHP", "data-edited", "config/policy.php", "<?php return ['vat' => %d];"),
    edit_policy("a policy in TypeScript", "data-edited", "src/policy.ts", "export const POLICY = { vat: %d } as const;"),
    edit_policy("code that applies a policy", None, "src/policy.ts", "export const vat = (n) => n * %d;", warns=None),
    edit_policy("a name that holds 'lock'", "data-edited", "policy/blocklist.json", '{"age": %d}'),
]  # fmt: skip
CASES = [*COPIED, *REJECTIONS, *SWALLOWED, *COUNTED, *DATA]
CASES += [*MOVED_REJECTIONS, *SECOND_TRIES, *TABLES_OF_TESTS, *POLICIES]
