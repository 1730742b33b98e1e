"""A hook of MkDocs that writes the reference from the docstrings and from the command's help.

A line `::: name name` on a page becomes the documentation of those public names, and the line
`::: pypesto-ident` that of the commands. Docstrings are completed at import, so this imports the
package and does not read its source.
"""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer

import pypesto_identifiability as pid
from pypesto_identifiability.cli.commands import app

# The sections of a docstring that list names, each with an indented description.
LISTS = ("Parameters", "Attributes", "Returns", "Raises")
# An option that so many commands have is described once, after them.
SHARED_BY = 5


def on_page_markdown(markdown: str, **_: Any) -> str:
    def expanded(line: re.Match[str]) -> str:
        if line[1] == "pypesto-ident":
            return "\n\n".join(commands())
        return "\n\n".join(block for name in line[1].split() for block in public_name(name))

    return re.sub(r"^::: (.+)$", expanded, markdown, flags=re.MULTILINE)


def public_name(name: str) -> Iterator[str]:
    """A function, or a class with those of its methods that have an example."""
    documented = getattr(pid, name)
    yield from entry(name, documented, "###")
    if not inspect.isclass(documented):
        return
    for method_name, method in inspect.getmembers(documented, inspect.isroutine):
        is_of_every_result = name != "Result" and method is getattr(pid.Result, method_name, None)
        is_ours = str(getattr(method, "__module__", "")).startswith(pid.__name__)
        is_public = is_ours and not method_name.startswith("_")
        if is_public and ">>> " in (method.__doc__ or "") and not is_of_every_result:
            yield from entry(f"{name}.{method_name}", method, "####")


def entry(name: str, documented: Any, heading: str) -> Iterator[str]:
    summary, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented), flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    # The anchor keeps the name's case, since `fit` and `Fit` differ.
    yield f"{heading} {name} {{#{name}}}"
    if inspect.isroutine(documented) or "Parameters" in sections:
        yield f"```python\n{signature(name, documented)}\n```"
    yield prose(summary)
    for title, text in sections.items():
        yield f"**{title}**"
        yield definitions(text) if title in LISTS else prose(text)


def signature(name: str, documented: Any) -> str:
    """Without the annotations, which the parameters' descriptions give in words."""
    parameters = inspect.signature(documented).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return textwrap.fill(f"{name}{inspect.Signature(plain)}", 80, subsequent_indent="    ")


def definitions(text: str) -> str:
    """Each line `name : type`, with the indented lines below it, as an item of a list."""

    def item(found: re.Match[str]) -> str:
        name, _, kind = found[1].partition(" : ")
        term = f"`{name}` ({kind})" if kind else f"`{name}`"
        return f"{term}\n:   {found[2].strip()}\n\n"

    return re.sub(r"^(\S.*)\n((?:    .*\n|\n)*)", item, text + "\n", flags=re.MULTILINE)


def prose(text: str) -> str:
    """Paragraphs are Markdown already, but for examples and for terms with their meanings."""

    def paragraph(lines: str) -> str:
        if lines.startswith(">>> "):
            return f"```pycon\n{lines}\n```"
        return definitions(lines) if re.match(r"\w+\n    ", lines) else lines

    return "\n\n".join(map(paragraph, text.strip().split("\n\n")))


def commands() -> Iterator[str]:
    every = typer.main.get_command(app).commands
    helps = {name: dict(described(command)) for name, command in every.items()}
    uses = Counter(text for own in helps.values() for text in own)
    shared = [text for text, count in uses.items() if count >= SHARED_BY and text.startswith("`-")]
    for name, own in helps.items():
        yield f"## {name}\n\n{every[name].help}"
        yield from (text for text in own if text not in shared)
        if flags := [f"`{flag}`" for text, flag in own.items() if text in shared]:
            yield f"It takes these [shared options](#shared-options): {', '.join(flags)}."
    yield "## Shared options"
    yield from shared


def described(command: Any) -> Iterator[tuple[str, str]]:
    """Each argument and option as `--help` gives it, and its name."""
    for parameter in command.params:
        usage, meaning = parameter.get_help_record(typer.Context(command))
        yield f"`{usage}`\n:   {meaning}", parameter.opts[0]
