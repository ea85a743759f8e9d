"""The guard's settings."""

from pydantic import Field

from shearpin.core.fields import Positive, Table


class CodeLimits(Table):
    max_output_tokens: Positive = 32_000


class RunGuard(Table):
    """The `[guard]` table of a spec."""

    model: CodeLimits = Field(default_factory=CodeLimits)
