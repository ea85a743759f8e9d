"""This module detects a Maven or Gradle project, and suggests the command that tests it."""

from pathlib import Path

from shearpin.toolchains.stack import Stack, SuggestedCheck, find_sources, select_existing

_GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


def find(folder: Path) -> Stack | None:
    if manifests := select_existing(folder, *_GRADLE_FILES):
        tool = "Gradle"
        command = "./gradlew test" if select_existing(folder, "gradlew") else "gradle test"
    elif manifests := select_existing(folder, "pom.xml"):
        tool = "Maven"
        command = "./mvnw -B test" if select_existing(folder, "mvnw") else "mvn -B test"
    else:
        return None
    language = "Kotlin" if any(find_sources(folder, r"\.kt$")) else "Java"
    return Stack(
        name=f"{language} ({tool})",
        tests=SuggestedCheck(command),
        has_tests=any(find_sources(folder, r"(^|/)src/\w*[tT]est/.*\.(java|kt|groovy|scala)$")),
        manifests=manifests,
        acceptance_path=f"src/test/{language.lower()}/acceptance/",
    )
