"""Reading a spec from TOML and from flags."""
