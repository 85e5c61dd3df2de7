"""The forms that every framework's results and tools are brought into."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Result:
    """What a tool gave."""

    value: Any
    failed: bool = False


@dataclass
class Call:
    tool: str
    args: Json | str
    """An object, or the JSON text that the model wrote."""
    result: Result = field(default_factory=lambda: Result("it was never run", failed=True))


@dataclass
class Reply:
    """What an agent said and did in one turn."""

    text: Any
    calls: list[Call] = field(default_factory=list)
    usage: Json | None = None


@dataclass
class Tool:
    name: str
    description: str
    parameters: Json
    run: Callable[[Json, Any], Awaitable[Result]]
    """Takes the arguments, and the context that the framework hands to its tools."""


def usage(input_tokens: int, output_tokens: int) -> Json | None:
    """None where the model's server counted nothing, so that redtape makes an estimate."""
    return {"prompt_tokens": input_tokens, "completion_tokens": output_tokens} if input_tokens else None


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls the user's code. A plain function gets a thread, so that other trials go on."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result
