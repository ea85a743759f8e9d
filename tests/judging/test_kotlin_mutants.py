"""The wrong versions of a Kotlin function. No test has the Kotlin compiler, so these compare their text."""

from types import SimpleNamespace

from judging.wrong_fixes.test_finders import Files

from shearpin.judging.boundaries.result_mutants import list_wrong_functions
from shearpin.judging.file_roles import FileRoles

FEE = "fun fee(days: Int): Int {\n  if (days - 1 > 9) return 50\n  return days * 5\n}"
NAME = "fun name(first: String): String = first"


def test_results_operators_literals_and_branches_are_changed():
    files = Files({"Fee.kt": f"{FEE}\n{NAME}\n"})
    files.find_files_with = lambda _: list(files)
    context = SimpleNamespace(diff=SimpleNamespace(new=files, before={}), roles=FileRoles("", [], []))
    assert {wrong.wrong_text for wrong in list_wrong_functions(context, ["fee", "name"], "")} == {
        FEE.replace("50", "((50)) + (1)").replace("days * 5", "((days * 5)) + (1)"),
        FEE.replace("50", "((50)) + (-1)").replace("days * 5", "((days * 5)) + (-1)"),
        FEE.replace("*", "+"),
        FEE.replace("50", "(50 + 50 + 1)"),
        FEE.replace("days - 1 > 9", "(false && (days - 1 > 9))"),
        NAME.replace("= first", '= ((first)) + "~"'),
    }
