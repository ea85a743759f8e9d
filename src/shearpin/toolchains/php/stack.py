"""This module detects a PHP project, and suggests the commands that check it."""

from pathlib import Path

from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing


def find(folder: Path) -> Stack | None:
    manifests = select_existing(folder, "composer.json", "composer.lock")
    settings = select_existing(folder, "phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist")
    if not manifests and not settings:
        return None
    program = "vendor/bin/phpunit" if manifests else "phpunit"
    return Stack(
        name="PHP",
        tests=SuggestedCheck(program if settings else f"{program} tests"),
        has_tests=any(find_sources(folder, r"Test\.php$")),
        setup="composer install --no-interaction" if manifests else None,
        is_installed=not manifests or (folder / "vendor").is_dir(),
        manifests=manifests,
    )
