"""Convert the text of command-line flags to the values of settings."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from proxygap.tasks.common.paths import expand_user_path


class UserPath(click.Path):
    """A path in which `~` is expanded."""

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> Any:
        return super().convert(expand_user_path(value), parameter, context)


PATH = UserPath(path_type=Path)

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def combine_options(*decorators: Decorator) -> Decorator:
    def apply_options(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_options


def _parse_pairs(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> list[tuple[str, str]]:
    for text in texts:
        if "=" not in text[1:]:
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}.")
    return [(key.strip(), value.strip()) for key, value in (text.split("=", 1) for text in texts)]


def parse_mapping(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for key, value in _parse_pairs(context, option, texts):
        if pairs.setdefault(key, value) != value:
            raise click.BadParameter(f"{key!r} takes one value and was given two.")
    return pairs


def parse_band_edges(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, list[str]]:
    bands: dict[str, list[str]] = {}
    for column, edges in _parse_pairs(context, option, texts):
        bands.setdefault(column, []).extend(edge.strip() for edge in edges.split(","))
    return bands


def parse_field_settings(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = {}
    for text in texts:
        if not (match := re.fullmatch(r"(.+?):\s*(\w+)\s*=(.*)", text)):
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}.")
        column, key, value = map(str.strip, match.groups())
        settings = fields.setdefault(column, {})
        if key in ("missing", "yes", "no", "adverse"):
            settings.setdefault(key, []).extend(filter(None, map(str.strip, value.split(","))))
        elif settings.setdefault(key, value) != value:
            raise click.BadParameter(f"{column}:{key} is given twice. Give it once.")
    return fields


def parse_value_meanings(
    context: click.Context, option: click.Parameter, texts: Sequence[str]
) -> dict[str, dict[str, str]]:
    meanings: dict[str, dict[str, str]] = {}
    for key, meaning in parse_mapping(context, option, texts).items():
        subject, _, value = key.partition(":")
        meanings.setdefault(subject.lower(), {})[value] = meaning
    return meanings


def drop_unset_flags(flags: dict[str, Any]) -> dict[str, Any]:
    """Keep only the flags that were given, so that the others do not override the study file."""
    return {name: value for name, value in flags.items() if value not in (None, (), {})}
