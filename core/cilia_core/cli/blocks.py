"""Blocks of options that several commands share. Each block is written once, as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_blocks(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each parameter whose type is a dataclass as one option for each of its fields.

    The command still gets the dataclass, filled from those options.
    """
    blocks: dict[str, Any] = {}
    shown: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            blocks[name] = parameter.annotation
            shown += inspect.signature(blocks[name]).parameters.values()
        else:
            shown.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        filled = {
            name: block(**{field.name: given.pop(field.name) for field in fields(block)})
            for name, block in blocks.items()
        }
        command(**given, **filled)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in shown])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run
