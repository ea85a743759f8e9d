"""This package reads the report files that any tool can write: JUnit, SARIF, Cobertura and LCOV."""
