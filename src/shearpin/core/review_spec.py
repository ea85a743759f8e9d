"""The `[review]` table: how a person hears of a run."""

from shearpin.core.fields import Switch, Table, Texts


class Review(Table):
    pull_request: Switch = False
    notify: Texts = ()
