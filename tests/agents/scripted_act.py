"""A scripted call of an agent, for the tests that give `shearpin.run` an agent of their own."""

from dataclasses import dataclass, field

from shearpin import Usage


@dataclass
class Act:
    """One call's script, and its transcript. What it `says` is heard once the script has printed something."""

    script: str = "echo"
    says: dict = field(default_factory=dict)
    spend: Usage = field(default_factory=Usage)
    hangs: bool = False
    activity = last_words = ""
    fatal = setback = quota = warning = None

    def feed(self, data, stderr):
        vars(self).update(self.says)

    def usage(self):
        return self.spend

    def finish(self, status): ...
