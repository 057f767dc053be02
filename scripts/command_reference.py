"""Print docs/commands.md, from each command's --help. A test fails when the page is out of date.

python scripts/command_reference.py > docs/commands.md
"""

from collections import Counter
from collections.abc import Iterator

import click

from mbtool.cli import main

WIDTH = 100
INTRODUCTION = """# Command reference

`scripts/command_reference.py` makes this page from `mbtool COMMAND --help`. Every command takes the
[general options](#general-options).
"""

Option = tuple[str, str]  # as --help shows it: the flags with their value, and their meaning


def commands_under(context: click.Context) -> Iterator[click.Context]:
    if not isinstance(context.command, click.Group):
        yield context
        return
    for name, command in context.command.commands.items():
        yield from commands_under(click.Context(command, context, name))


def options_of(context: click.Context) -> list[Option]:
    options = (x for x in context.command.get_params(context) if isinstance(x, click.Option))
    return [record for each in options if (record := each.get_help_record(context))]


def flag_of(option: Option) -> str:
    return next(word for word in option[0].split() if word.startswith("--"))


def shared_among(uses: Counter[Option]) -> list[Option]:
    """Each flag's commonest meaning, if several commands have it. A flag is listed only once."""
    commonest = {flag_of(option): option for option, _ in reversed(uses.most_common())}
    return [option for _, option in sorted(commonest.items()) if uses[option] > 1]


def block(options: list[Option], context: click.Context | None = None) -> str:
    """The options as --help lays them out, below the usage and the description of any command."""
    formatter = click.HelpFormatter(width=WIDTH)
    if context:
        context.command.format_usage(context, formatter)
        context.command.format_help_text(context, formatter)
    if options:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_dl(options)
    return f"```\n{formatter.getvalue()}```\n"


def reference() -> str:
    root = click.Context(main, info_name="mbtool", **main.context_settings)
    commands = {context: options_of(context) for context in commands_under(root)}
    uses = Counter(option for options in commands.values() for option in options)
    general = [option for option, count in uses.items() if count == len(commands)]
    shared = [option for option in shared_among(uses) if option not in general]
    parts = [INTRODUCTION]
    for context, options in commands.items():
        own = [option for option in options if option not in general + shared]
        parts += [f"## {context.command_path.removeprefix('mbtool ')}\n", block(own, context)]
        if flags := [f"`{flag_of(option)}`" for option in options if option in shared]:
            parts.append(f"[Shared options](#shared-options): {', '.join(flags)}\n")
    parts += ["## Shared options\n", block(shared), "## General options\n", block(general)]
    return "\n".join(parts)


if __name__ == "__main__":
    click.echo(reference(), nl=False)
