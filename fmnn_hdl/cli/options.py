"""How commands declare their options, and how the help shows them."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand

from fmnn_hdl.errors import UserError

EXAMPLE = "Example:"


class Panel(NamedTuple):
    """Makes the options that the help shows under one heading."""

    title: str | None

    def __call__(
        self, metavar: str | None, help: str, default: Any = None, *names: str, **more: Any
    ) -> Any:
        more |= {"metavar": metavar, "help": help, "rich_help_panel": self.title}
        return typer.Option(default, *names, **more)

    def flag(self, help: str) -> Any:
        return self(None, help, False)


OPTION = Panel(None)


class Command(TyperCommand):
    """Shows each `Panel` as plain text, since Rich is slow to load and drops [brackets].

    What follows "Example:" in the command's docstring is shown last, and is not wrapped.
    """

    def __init__(self, name: str, *, help: str, **options: Any) -> None:
        summary, _, self.example = help.partition(EXAMPLE)
        super().__init__(name, help=summary.strip(), **options)
        for flag in (each for each in self.params if each.default is False):
            flag.secondary_opts = []  # what is off by default needs no --no-...

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                kind = f"{parameter.param_type_name.title()}s"
                groups[getattr(parameter, "rich_help_panel", None) or kind].append(row)
        for title in sorted(groups, key=lambda title: (title != "Arguments", title != "Options")):
            with formatter.section(title):
                formatter.write_dl(groups[title])

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{EXAMPLE}\n  {self.example.strip()}\n")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The shell turns `--test new/*.csv` into many words, and none of them may be learned."""
        marked: list[str] = []
        for word in args:
            follows = marked[-2:-1] == ["--test"] and not word.startswith("-")
            marked += ["--test", word] if follows else [word]
        if len(marked) > len(args):
            if isinstance(self.make_parser(ctx).parse_args([*marked])[0].get("data"), tuple):
                args = marked
            elif len(marked) > len(args) + 1:
                ctx.fail("Put the files to learn before --test, which takes all that follow it.")
        return super().parse_args(ctx, args)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show the fields of the command's dataclass parameters to Typer as options of its own."""
    own = inspect.signature(command).parameters
    groups = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        made = {x: groups[x](**{name: given.pop(name) for name in members[x]}) for x in groups}
        command(**given, **made)

    every = [each for name in own for each in members.get(name, {name: own[name]}).values()]
    run.__annotations__ = {each.name: each.annotation for each in every}
    every = [each.replace(kind=each.KEYWORD_ONLY) for each in every]
    run.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
    return run


def given(group: object) -> dict[str, Any]:
    """The options of a group that have a value."""
    return {name: value for name, value in vars(group).items() if value is not None}


def require_partner(partner: str, present: object, **options: object) -> None:
    """Refuse an option that would do nothing without another."""
    for name, value in options.items():
        if value is not None and value is not False and not present:
            raise UserError(f"--{name.replace('_', '-')} does nothing without {partner}.")
