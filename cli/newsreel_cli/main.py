"""Finds the commands, and runs one."""

import importlib
import pkgutil
from typing import Any

import click

from newsreel.errors import NewsreelError
from newsreel_cli import commands
from newsreel_cli.failure import as_failure
from newsreel_cli.options.config import with_config


class Commands(click.Group):
    """Each module of `commands` is one command, held by its name `command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules().get(cmd_name)
        return (
            with_config(importlib.import_module(f"{commands.__name__}.{module}").command) if module else None
        )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (NewsreelError, OSError) as error:
            raise as_failure(error) from error

    @staticmethod
    def _modules() -> dict[str, str]:
        # A command named like a Python keyword lives in a module with a trailing underscore.
        return {found.name.rstrip("_"): found.name for found in pkgutil.iter_modules(commands.__path__)}


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="newsreel")
def main() -> None:
    """Find out which news recommender works."""
