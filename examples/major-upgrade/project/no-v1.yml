id: no-pydantic-v1
language: python
message: pydantic.v1 is the old version under another name
rule:
  any: [{kind: import_statement}, {kind: import_from_statement}]
  regex: '\bpydantic\b[\s\S]*\bv1\b'
