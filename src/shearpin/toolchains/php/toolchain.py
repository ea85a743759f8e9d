"""This module gathers everything in this folder into one record. List a new tool for PHP here."""

from shearpin.toolchains.php.language import PHP
from shearpin.toolchains.tool import Tool
from shearpin.toolchains.toolchain import Toolchain

PHP_TOOLCHAIN = Toolchain(
    languages=(PHP,),
    tools=(Tool(name="phpunit", kind="tests", settings=("phpunit.xml*",), test_commands=("phpunit",)),),
)
