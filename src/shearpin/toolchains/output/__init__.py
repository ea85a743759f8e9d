"""This package holds the shared code that turns output into results. A tool's reader is in its language's folder."""
