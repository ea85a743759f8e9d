"""Where a project keeps its tests."""

from shearpin.judging.test_places import find_test_places

PATHS = [
    "packages/core/test/a.test.ts",
    "packages/core/test/deep/b.test.ts",
    "packages/core/__mocks__/fs.cjs",
    "packages/ui/src/forms/input.spec.tsx",
    "packages/ui/src/forms/input.tsx",
    "server/cart_test.go",
    "test_top.py",
    "conftest.py",
    "vendor/lib/tests/test_x.py",
    "lib/src/test/java/CartTest.java",
]


def test_a_folder_of_tests_is_one_place_and_tests_beside_the_code_get_a_pattern():
    assert find_test_places(PATHS, "") == [
        "packages/core/test/",
        "packages/ui/**/*.spec.tsx",
        "server/**/*_test.go",
        "**/test_*.py",
        "lib/src/test/",
    ]


def test_places_start_where_the_checks_run():
    assert find_test_places(PATHS, "packages/core") == ["test/"]
