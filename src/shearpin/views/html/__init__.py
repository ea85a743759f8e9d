"""This package renders a run, or a guard's post-mortem, as one page that needs no network and no script."""
