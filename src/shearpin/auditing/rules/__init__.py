"""Each module here holds one family of audit rules. The rules' texts are in `catalogue.toml`."""
