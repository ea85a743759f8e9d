import pytest
import tomlkit

from shearpin.auditing.audit import audit
from shearpin.specfile.load import load

STANDING = {"every": "1h", "max_turns_per_day": 5}
REPOSITORY_RULES = {"no-tests", "no-linter", "no-reference"}


class Auditor:
    """Audits a spec in a project, in process."""

    def __init__(self, project):
        self.project, self.root = project, project.root

    def audit_text(self, text, files=None, folder="."):
        self.project.write({f"{folder}/loop.toml": text, **(files or {})})
        return audit(load(self.root / folder / "loop.toml", {}, for_audit=True), self.root / folder)

    def audit(self, files=None, standing=False, **keys):
        spec = {"goal": "Fix the tests", "done": "pytest -q", **keys}
        spec |= {"repeat": STANDING} if standing else {}
        return self.audit_text(tomlkit.dumps(spec), files)

    def find_severities(self, files=None, **keys):
        """Return each reported rule's severity, without the warnings about the repository."""
        findings = reversed(self.audit(files, **keys).findings)
        return {
            finding.rule: finding.severity for finding in findings if finding.rule not in REPOSITORY_RULES
        }


@pytest.fixture
def auditor(project):
    project.git("init", "-q", "-b", "main", "--template=")
    return Auditor(project)
