"""This package formats runs, audits and guards for a terminal, a script or a web page."""
