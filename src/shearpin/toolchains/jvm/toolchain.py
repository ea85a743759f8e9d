"""This module gathers everything in this folder into one record. List a new tool for Java and Kotlin here."""

from shearpin.toolchains.jvm import gradle, junit_console, maven, stack
from shearpin.toolchains.jvm.language import JAVA, KOTLIN
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

JVM_TOOLCHAIN = Toolchain(
    languages=(JAVA, KOTLIN),
    tools=(maven.MAVEN, gradle.GRADLE, junit_console.JUNIT_CONSOLE),
    stack_finders=(StackFinder(stack.find, rank=50),),
)
