"""Terminal behavior that the commands share: usage checks, error messages, exit codes and progress bars."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from proxygap.tasks.common.errors import InputError, UnavailableError
from proxygap.tasks.common.logs import is_verbose


class StrictCommand(click.Command):
    """Rejects a single-valued option that is given twice, of which click would keep the last value."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(context).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if count > 1 and not parameter.multiple:
                flag = "/".join([*parameter.opts, *parameter.secondary_opts])
                raise click.UsageError(f"{flag} takes one value and was given {count} times.", context)
        return super().parse_args(context, args)


class ErrorReportingGroup(click.Group):
    """Prints an expected error without a traceback. The exit code is 2 for InputError, and otherwise 1."""

    command_class = StrictCommand
    group_class = type  # a subgroup is of this class too

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            if error.details:
                click.echo(error.details, err=True)
            sys.exit(2)
        except UnavailableError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException(
                "Out of memory. Each million rows take about 0.3 GB with names or other outcomes, and 1.1 GB "
                "with controls: "
                "keep fewer rows with --where, or use a larger machine."
            ) from None


@contextmanager
def show_progress_bar(label: str, total_bytes: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a callback that advances the bar by a byte count. The bar appears after a second, on a terminal."""
    if not sys.stderr.isatty() or is_verbose():
        yield lambda byte_count: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total_bytes, unit="B", unit_scale=True, delay=1, leave=False) as bar:

        def advance_bar(byte_count: int) -> None:
            bar.update(byte_count if total_bytes is None else min(byte_count, total_bytes - bar.n))

        yield advance_bar
