"""This package describes Rust: its language rules, its tools, and how a project runs them."""
