"""Report files that any tool can write: JUnit, SARIF, Cobertura and LCOV."""
