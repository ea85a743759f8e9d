"""Print docs/audit-rules.md from the audit's own rules."""

from itertools import groupby

from shearpin.auditing.rules.catalogue import load_rules
from shearpin.views.audits import explain_rule

print("""# Audit rules

This page explains each rule of [the audit](designing-loops.md#the-audit). Each example is a `loop.toml` that is reported,
with its fix as a diff. To read one rule in a terminal:

```sh
shearpin audit --explain no-budget
```""")
for group, members in groupby(load_rules().values(), lambda rule: rule.group):
    print(f"\n## {group}\n\n" + "\n\n".join(map(explain_rule, members)))
