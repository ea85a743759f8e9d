"""This package holds `--plan`: a run that writes a plan and its tests, and then a run that builds them."""
