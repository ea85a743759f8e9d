"""The model's four tools. Each docstring is what the model is told."""

from abc import abstractmethod

from pydantic import BaseModel, PositiveInt, ValidationError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from shearpin.agents.builtin import shell
from shearpin.agents.builtin.job import BuiltinSettings
from shearpin.agents.child_events import tell
from shearpin.agents.file_access import FileAccess, FileRequestRefused
from shearpin.core.text import head

MAX_OUTPUT = 16_000
"""Bytes of one result."""


class ModelTool(BaseModel):
    @abstractmethod
    def use(self, files: FileAccess, settings: BuiltinSettings) -> str: ...


class Read(ModelTool):
    """Read a text file. A long one comes in parts: ask again with the start_line that you are given."""

    path: str
    start_line: PositiveInt = 1

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        tell("doing", f"Read {self.path}")
        lines = files.read(self.path).split("\n")
        size, shown = 0, list[str]()
        for line in lines[self.start_line - 1 :]:
            if (size := size + len(line.encode()) + 1) > MAX_OUTPUT and shown:
                shown.append(
                    f"[{len(lines)} lines in all; go on with start_line={self.start_line + len(shown)}]"
                )
                break
            shown.append(head(line, MAX_OUTPUT))
        return "\n".join(shown) or "[nothing there]"


class Write(ModelTool):
    """Create a file, or replace all of it."""

    path: str
    content: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        tell("doing", f"Write {self.path}")
        files.write(self.path, self.content)
        return f"Wrote {self.path}."


class Edit(ModelTool):
    """Replace old with new in a file. old must occur exactly once, whitespace included."""

    path: str
    old: str
    new: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        tell("doing", f"Edit {self.path}")
        text, old, new = files.read(self.path), self.old, self.new
        if "\r\n" in text and "\r" not in old + new:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        if (count := text.count(old)) != 1:
            advice = "Give more of the lines around it" if count else "Read the file, and copy it exactly"
            raise FileRequestRefused(f"old occurs {count} times in {self.path}. {advice}")
        files.write(self.path, text.replace(old, new))
        return f"Edited {self.path}."


class Run(ModelTool):
    """Run a shell command in the project's folder, and see its output and exit status. Also for searching."""

    command: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        tell("doing", f"Run {self.command}")
        return shell.run(self.command, settings.command_timeout, MAX_OUTPUT)


TOOLS: dict[str, type[ModelTool]] = {
    "read_file": Read,
    "write_file": Write,
    "edit_file": Edit,
    "run_command": Run,
}


def definitions() -> list[ToolDefinition]:
    schemas = {name: tool.model_json_schema() for name, tool in TOOLS.items()}
    return [
        ToolDefinition(name=name, description=schema.pop("description"), parameters_json_schema=schema)
        for name, schema in schemas.items()
    ]


def perform(call: ToolCallPart, files: FileAccess, settings: BuiltinSettings) -> str:
    """The result or the error, for the model to read."""
    if call.tool_name not in TOOLS:
        return f"Error: there is no such tool. The tools are {', '.join(TOOLS)}."
    try:
        return TOOLS[call.tool_name].model_validate_json(call.args_as_json_str()).use(files, settings)
    except ValidationError as error:
        faults = (": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
        return f"Error in the arguments: {'; '.join(faults)}"
    except (FileRequestRefused, OSError, ValueError) as error:
        return f"Error: {error}"
