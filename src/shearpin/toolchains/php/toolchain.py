"""This module gathers everything in this folder into one record. List a new tool for PHP here."""

from shearpin.toolchains.php import phpunit, stack
from shearpin.toolchains.php.language import PHP
from shearpin.toolchains.stack import StackFinder
from shearpin.toolchains.toolchain import Toolchain

PHP_TOOLCHAIN = Toolchain(
    languages=(PHP,), tools=(phpunit.PHPUNIT,), stack_finders=(StackFinder(stack.find, rank=60),)
)
