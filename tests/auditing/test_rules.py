"""Every rule's examples, and the page that is made from them."""

import re
import runpy
from pathlib import Path

import pytest

from shearpin.auditing.rules.catalogue import load_rules

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("rule", load_rules().values(), ids=load_rules())
def test_the_failing_example_is_found_and_the_passing_one_is_not(auditor, rule):
    found = [
        finding
        for finding in auditor.audit_text(rule.failing, rule.files).findings
        if finding.rule == rule.id
    ]
    assert found
    assert all(finding.path and finding.line and finding.why and finding.fix for finding in found)
    corrected = auditor.audit_text(rule.passing or rule.failing, rule.mended)
    assert corrected.passed
    assert rule.id not in {finding.rule for finding in corrected.findings}


def test_the_page_is_current(capsys):
    runpy.run_path(str(ROOT / "scripts/audit_reference.py"))
    assert capsys.readouterr().out == (ROOT / "docs/audit-rules.md").read_text(), "run `make docs`"


def test_the_whole_specs_in_the_manual_of_keys_pass(auditor):
    specs = re.findall(r"```toml\n(goal.*?)```", (ROOT / "docs/spec.md").read_text(), re.DOTALL)
    assert specs
    assert [spec for spec in specs if not auditor.audit_text(spec).passed] == []
