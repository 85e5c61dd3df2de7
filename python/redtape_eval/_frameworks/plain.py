"""An agent with no framework: it returns its words, or an answer of the JSON Lines protocol."""

from __future__ import annotations

import inspect
from typing import Any

from .._types import Call, Json, Reply, Result, Tool, call


def read_reply(returned: Any) -> Reply:
    if isinstance(returned, str):
        return Reply(returned)
    if isinstance(returned, dict) and "reply" in returned:
        return Reply(returned["reply"], [read_call(made) for made in returned.get("calls", [])], returned.get("usage"))
    raise TypeError(
        f"the agent returned a {type(returned).__name__}. Return its words, a dict with `reply` and `calls`, "
        "or the whole result of the OpenAI Agents SDK, LangGraph or Pydantic AI"
    )


def read_call(made: Json) -> Call:
    return Call(made["tool"], made["args"], Result(made.get("result", ""), made.get("failed", False)))


def read_tool(function: Any) -> Tool:
    """A function with type hints and a docstring. Pydantic describes its arguments, and checks them."""
    if not inspect.isroutine(function):
        raise TypeError(f"a {type(function).__name__} is no tool. Give functions, or a framework's function tools")
    from pydantic import TypeAdapter, validate_call

    async def run(args: Json, _context: Any) -> Result:
        return Result(await call(validate_call(function), **args))

    return Tool(function.__name__, inspect.getdoc(function) or "", TypeAdapter(function).json_schema(), run)
