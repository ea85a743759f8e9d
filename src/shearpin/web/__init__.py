"""This package is the live page of `shearpin serve`.

The server only reads the state folder. Each action is a `shearpin` command in a session of its own, so nothing
depends on the server staying alive. A view is the list of everything, or the report of one run, standing loop or guard.
It is rendered here, in parts, and the page's script asks for each part again whenever that has changed.

    access.py     who may read and write
    catalogue.py  the list, kept up to date without reading every run
    runs.py       the parts of a run's view, from the offline report's templates
    choices.py    what a person can do with a run now
    actions.py    the command for each of those
    server.py     the routes
"""
