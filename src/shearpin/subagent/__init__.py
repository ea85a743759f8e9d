"""This package checks a sub-agent's result before anyone builds on it. It implements `shearpin handoff`."""
