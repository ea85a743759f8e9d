"""This package describes JavaScript and TypeScript: their language rules, their tools, and how a project runs them."""
