"""These are the model's four tools. Each class's docstring and title are sent to the model, as part of its prompt."""

from abc import abstractmethod

from pydantic import BaseModel, PositiveInt, ValidationError
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tools import ToolDefinition

from shearpin.agents.builtin import shell
from shearpin.agents.builtin.job import BuiltinSettings
from shearpin.agents.child_events import emit_event
from shearpin.agents.file_access import FileAccess, FileRequestRefused
from shearpin.core.text import head

MAX_OUTPUT = 16_000
"""The most bytes allowed in one result."""


class ModelTool(BaseModel):
    @abstractmethod
    def use(self, files: FileAccess, settings: BuiltinSettings) -> str: ...


class ReadTool(ModelTool, title="Read"):
    """Read a text file. A long one comes in parts: ask again with the start_line that you are given."""

    path: str
    start_line: PositiveInt = 1

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        emit_event("doing", f"Read {self.path}")
        lines = files.read(self.path).split("\n")
        size, shown = 0, list[str]()
        for line in lines[self.start_line - 1 :]:
            size += len(line.encode()) + 1
            if size > MAX_OUTPUT and shown:
                shown.append(
                    f"[{len(lines)} lines in all; go on with start_line={self.start_line + len(shown)}]"
                )
                break
            shown.append(head(line, MAX_OUTPUT))
        return "\n".join(shown) or "[nothing there]"


class WriteTool(ModelTool, title="Write"):
    """Create a file, or replace all of it."""

    path: str
    content: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        emit_event("doing", f"Write {self.path}")
        files.write(self.path, self.content)
        return f"Wrote {self.path}."


class EditTool(ModelTool, title="Edit"):
    """Replace old with new in a file. old must occur exactly once, whitespace included."""

    path: str
    old: str
    new: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        emit_event("doing", f"Edit {self.path}")
        text, old, new = files.read(self.path), self.old, self.new
        # Models write plain newlines, so convert the edit if the file has Windows line endings.
        if "\r\n" in text and "\r" not in old + new:
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")
        count = text.count(old)
        if count != 1:
            advice = "Give more of the lines around it" if count else "Read the file, and copy it exactly"
            raise FileRequestRefused(f"old occurs {count} times in {self.path}. {advice}")
        files.write(self.path, text.replace(old, new))
        return f"Edited {self.path}."


class RunTool(ModelTool, title="Run"):
    """Run a shell command in the project's folder, and see its output and exit status. Also for searching."""

    command: str

    def use(self, files: FileAccess, settings: BuiltinSettings) -> str:
        emit_event("doing", f"Run {self.command}")
        return shell.run(self.command, settings.command_timeout, MAX_OUTPUT)


TOOLS: dict[str, type[ModelTool]] = {
    "read_file": ReadTool,
    "write_file": WriteTool,
    "edit_file": EditTool,
    "run_command": RunTool,
}


def list_definitions() -> list[ToolDefinition]:
    schemas = {name: tool.model_json_schema() for name, tool in TOOLS.items()}
    return [
        ToolDefinition(name=name, description=schema.pop("description"), parameters_json_schema=schema)
        for name, schema in schemas.items()
    ]


def perform_call(call: ToolCallPart, files: FileAccess, settings: BuiltinSettings) -> str:
    """Perform a tool call, and return its result or its error for the model to read."""
    if call.tool_name not in TOOLS:
        return f"Error: there is no such tool. The tools are {', '.join(TOOLS)}."
    try:
        return TOOLS[call.tool_name].model_validate_json(call.args_as_json_str()).use(files, settings)
    except ValidationError as error:
        problems = (": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in error.errors())
        return f"Error in the arguments: {'; '.join(problems)}"
    except (FileRequestRefused, OSError, ValueError) as error:
        return f"Error: {error}"
