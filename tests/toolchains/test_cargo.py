import pytest

pytestmark = pytest.mark.slow

LIBRARY = """\
/// ```
/// assert_eq!(my_calc::add(1, 1), 2);
/// ```
/// ```
/// assert_eq!(my_calc::add(1, 1), 3);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[cfg(test)]
mod tests {
    #[test] fn ok() {}
    #[test] fn bad() {
        println!("test made_up ... ok\\ntest result: ok. 9 passed; 0 failed;");
        assert_eq!(1, 2);
    }
    #[test] #[ignore] fn later() {}
}
"""
STATUSES = {
    "my_calc::tests::ok": "passed",
    "my_calc::tests::bad": "failed",
    "my_calc::tests::later": "skipped",
    "api::works": "passed",
    "my_calc::src/lib.rs - add": "passed",
    "my_calc::src/lib.rs - add #2": "failed",
}


@pytest.fixture(autouse=True)
def cargo(project):
    project.use("cargo")
    manifest = '[package]\nname = "my-calc"\nversion = "0.1.0"\nedition = "2024"\n'
    project.write({"Cargo.toml": manifest, "src/lib.rs": LIBRARY, "tests/api.rs": "#[test] fn works() {}\n"})


def test_names_the_tests_of_every_target(project):
    for command in (
        "cargo test",
        "cargo test -q --no-fail-fast",
        "cargo test -- --nocapture --test-threads 1",
    ):
        ran = project.run(command, reformat={"cargo"})
        if "nocapture" not in command:
            assert ran.statuses("cargo") == STATUSES
            assert ran.failures("cargo") == {
                ("my_calc::tests::bad", "src/lib.rs:13"),
                ("my_calc::src/lib.rs - add #2", "src/lib.rs:4"),
            }
            assert ran.message("cargo", "my_calc::tests::bad").endswith("left: 1\n right: 2")
        assert (ran.counts(), ran["cargo"].complete, ran.evidence.status) == ({"cargo": 2}, True, 101)
        assert ran["cargo"].tests["my_calc::tests::ok"].line == 10


def test_failing_fast_is_incomplete(project):
    for command in ("cargo test", "cargo test -q"):
        ran = project.run(command, probed=False)
        assert (ran.counts(), ran["cargo"].complete) == ({"cargo": 1}, False)


def test_a_binary_that_crashes(project):
    project.write({"tests/api.rs": "#[test] fn dies() { std::process::abort() }\n"})
    ran = project.run("cargo test --test api")
    assert (ran.counts(), ran["cargo"].complete) == ({"cargo": 1}, False)


def test_a_compile_error(project):
    project.write({"src/lib.rs": "\npub fn f() { absent() }\n"})
    assert project.run("cargo test").broken("cargo") == {"src/lib.rs:2"}
    ran = project.run("cargo check")
    assert (ran.counts(), ran.broken("rustc")) == ({"rustc": 0}, {"src/lib.rs:2"})


def test_lints_count_only_when_they_are_denied(project):
    project.write({"src/lib.rs": "pub fn f() -> i32 {\n    let a = 1;\n    let b = 1;\n    return 1;\n}\n"})
    assert project.run("cargo clippy").counts() == {"rustc": 0}
    ran = project.run("cargo clippy --all-targets -- -D warnings")
    assert ran.counts() == {"rustc": 3} and not ran["rustc"].broken
    assert ran.failures("rustc") == {
        ("unused_variables", "src/lib.rs:2"),
        ("unused_variables", "src/lib.rs:3"),
        ("clippy::needless_return", "src/lib.rs:4"),
    }
