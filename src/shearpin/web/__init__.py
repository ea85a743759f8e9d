"""This package is the live page of `shearpin serve`.

The server only reads the state folder. Each action is a `shearpin` command in a session of its own, so nothing
depends on the server staying alive. A view is the list of everything, or the report of one run, standing loop or guard.
It is rendered here, in parts, and the page's script asks for each part again whenever that has changed.

    server.py     the routes
    access.py     who may read and write
    overview.py   the list, which `catalogue.py` keeps up to date without reading every run
    entries.py    one line of that list
    parts.py      the parts of the other views, of which `reports.py` renders the large ones
    choices.py    what a person can do now
    actions.py    the `shearpin` command that carries out each choice
"""
