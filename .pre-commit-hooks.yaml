- id: shearpin-audit
  name: shearpin audit
  description: Reviews the design of each loop.toml.
  entry: shearpin audit
  args: [--from-its-folder]
  language: python
  files: (^|/)loop\.toml$
  require_serial: true
