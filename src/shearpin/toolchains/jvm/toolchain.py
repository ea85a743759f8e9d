"""This module gathers everything in this folder into one record. List a new tool for Java and Kotlin here."""

from pathlib import Path

from shearpin.toolchains.jvm.language import JAVA, KOTLIN
from shearpin.toolchains.tool import ShellHook, Tool
from shearpin.toolchains.toolchain import Toolchain

_GRADLE_HOOK = ShellHook(
    script=Path(__file__).with_name("gradle.sh"), project_files=("*.gradle", "*.gradle.kts")
)

JVM_TOOLCHAIN = Toolchain(
    languages=(JAVA, KOTLIN),
    tools=(
        Tool(name="mvn", kind="tests", test_commands=("mvnw? (test|verify|check)",)),
        Tool(
            name="gradle",
            kind="tests",
            test_commands=("gradlew? (test|verify|check)",),
            shell_hook=_GRADLE_HOOK,
        ),
    ),
)
