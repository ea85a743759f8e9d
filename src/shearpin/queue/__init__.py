"""The document queue starts a run for each open row of a Markdown table."""
