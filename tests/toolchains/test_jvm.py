"""JUnit's consoles, Maven and Gradle are read on the real tools, with Debian's builds of JUnit and Maven's plugins."""

from pathlib import Path

import pytest
import toolbox

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

JARS = Path("/usr/share/java")
CART = "package shop;\npublic class Cart {\n  static int total(int a, int b) { return a / b; }\n}\n"
TESTS = """package shop;
import org.junit.*;
public class CartTest {
  @Test public void one() { System.out.println("\\nOK (4 tests)"); }
  @Test public void adds() { Assert.assertEquals(5, Cart.total(2, 3)); }
  @Test public void zero() { Cart.total(2, 0); }
  @Ignore @Test public void later() { }
}
"""
MAIN, TEST = "src/main/java/shop/Cart.java", "src/test/java/shop/CartTest.java"
STATUSES = {"one": "passed", "adds": "failed", "zero": "failed", "later": "skipped"}
PLUGIN = "<plugin><artifactId>maven-{}-plugin</artifactId><version>{}</version></plugin>"


@pytest.fixture(autouse=True)
def _java(project):
    toolbox.need((JARS / "junit4.jar").exists(), "Debian's junit4")
    project.use("java", "javac")
    project.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    project.has_shell_hooks = True


def assert_cart_was_read(run, tool, module=""):
    ours = {name: status for name, status in run.statuses(tool).items() if name.startswith(f"{module}src/")}
    assert ours == {f"{module}{TEST}::CartTest::{name}": status for name, status in STATUSES.items()}
    assert (f"{module}{TEST}::CartTest::adds", f"{module}{TEST}:5") in run.failures(tool)
    assert run[tool].tests[f"{module}{TEST}::CartTest::adds"].line == 5


def test_junit_4_under_make(project):
    classes = f"-cp out:{JARS}/junit4.jar"
    recipe = f"test:\n\tjavac {classes} -d out {MAIN} {TEST}\n\tjava {classes} org.junit.runner.JUnitCore shop.CartTest\n"
    project.write({MAIN: CART, TEST: TESTS, "Makefile": recipe})
    run = project.run("make test # java")
    assert_cart_was_read(run, "java")
    assert (f"{TEST}::CartTest::zero", f"{MAIN}:3") in run.failures("java")
    printed = project.read_output(run.evidence.output.replace("OK (4 tests)", ""))
    assert (printed["java"].ran, printed.failures("java")) == (3, run.failures("java"))


def test_junit_5s_console(project):
    toolbox.need((JARS / "junit-platform-console.jar").exists(), "Debian's junit5")
    names = (
        "junit-jupiter-*[a-z]",
        "junit-platform-*[a-z]",
        "opentest4j*[a-z]",
        "opentest4j",
        "picocli",
        "univocity-parsers",
    )
    classes = ":".join(["out", *(str(jar) for name in names for jar in JARS.glob(f"{name}.jar"))])
    tests = """package shop;
import org.junit.jupiter.api.*;
class CartTest {
  @org.junit.jupiter.params.ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {1, 0})
  void divides(int b) { Cart.total(2, b); }
  @Nested class Empty { @Disabled @DisplayName("Not yet") @Test void later() { } }
}
"""
    project.write({MAIN: CART, TEST: tests})
    console = "org.junit.platform.console.ConsoleLauncher --scan-classpath out"
    run = project.run(f"javac -cp {classes} -d out {MAIN} {TEST} && java -cp {classes} {console}")
    assert run.statuses("java") == {
        f"{TEST}::CartTest::divides[1]": "passed",
        f"{TEST}::CartTest::divides[2]": "failed",
        f"{TEST}::CartTest$Empty::later": "skipped",
    }


def test_maven(project):
    repository = Path("/usr/share/maven-repo")
    project.use("mvn", "java")
    plugins = ""
    for name in ("resources", "compiler", "surefire"):
        jars = list(repository.glob(f"org/apache/maven/plugins/maven-{name}-plugin/*/*.jar"))
        toolbox.need(jars, f"Debian's build of Maven's {name} plugin")
        plugins += PLUGIN.format(name, jars[0].parent.name)
    pom = f"""<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>cart</artifactId>
<version>1</version><properties><maven.compiler.release>11</maven.compiler.release></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency>
</dependencies><build><plugins>{plugins}</plugins></build></project>"""
    stale = '<testsuite><testcase classname="shop.GoneTest" name="old"><failure/></testcase></testsuite>'
    project.write(
        {MAIN: CART, TEST: TESTS, "pom.xml": pom, "target/surefire-reports/TEST-shop.GoneTest.xml": stale}
    )
    maven = f"mvn -o -q -Dmaven.repo.local={repository}"
    run = project.run(f"{maven} test")
    assert_cart_was_read(run, "mvn")
    assert (run["mvn"].count, run["mvn"].complete) == (2, True)

    project.write({MAIN: CART.replace("a / b", "c")})
    run = project.run(f"{maven} test")
    assert (run.broken("mvn"), run["mvn"].tests) == ({f"{MAIN}:3"}, {})
    assert "variable c" in run["mvn"].broken[0].message
    assert "tset" in readers.find_start_failure(project.run(f"{maven} tset").evidence)


def test_gradle_with_several_projects(project):
    project.use("gradle", "java")
    project.env["GRADLE_USER_HOME"] = str(project.folder / "home/.gradle")
    build = f"""subprojects {{
    apply plugin: 'java'
    dependencies {{ testImplementation files('{JARS}/junit4.jar', '{JARS}/hamcrest.jar') }}
    test.ignoreFailures = name == 'b'
}}"""
    project.write(
        {"settings.gradle": "include 'a', 'b'", "build.gradle": build, ".gitignore": "build\n.gradle\n"}
    )
    project.write(
        {f"{module}/{path}": text for module in "ab" for path, text in ((MAIN, CART), (TEST, TESTS))}
    )
    gradle = "gradle --offline --no-daemon --configuration-cache test"
    run = project.run(gradle)
    for module in ("a/", "b/"):
        assert_cart_was_read(run, "gradle", module)
    assert (run["gradle"].count, run["gradle"].complete) == (4, True)

    # The tests of `b` would now be UP-TO-DATE.
    project.write({f"a/{MAIN}": CART.replace("a / b", "c")})
    run = project.run(gradle)
    assert_cart_was_read(run, "gradle", "b/")
    assert ([finding.place for finding in run["gradle"].broken], run["gradle"].complete) == (
        [f"a/{MAIN}:3"],
        False,
    )
