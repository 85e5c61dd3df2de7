"""Turns a function into an agent that answers redtape's requests."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._frameworks import read_reply, read_tools
from ._turn import Turn, read_turn
from ._types import Json, Result, Tool, call

_database: ContextVar[str] = ContextVar("redtape_database")


def database() -> str:
    """The database of the trial that the calling code is serving: a PostgreSQL URL, or the path of a SQLite file."""
    if address := _database.get(""):
        return address
    raise RuntimeError(
        "no trial is being served here. Call database() for each connection, and not on import; "
        "a thread that you start needs contextvars.copy_context()"
    )


def has_error_field(result: Any) -> bool:
    """Whether a tool gave an object whose `error` is set, as such or as JSON text."""
    if isinstance(result, str):
        try:
            result = json.loads(result)
        except ValueError:
            return False
    return isinstance(result, dict) and bool(result.get("error"))


@dataclass
class Agent:
    function: Callable[[Turn], Any]
    given_tools: Any = ()
    context: Callable[[], Any] | None = None
    failed: Callable[[Any], bool] = has_error_field
    on_end: Callable[[], Any] | None = None

    def __call__(self, turn: Turn) -> Any:
        return self.function(turn)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in read_tools(self.given_tools)}

    async def answer(self, request: Json) -> Json:
        """Run this in a task of its own, since it sets what `database` gives."""
        _database.set(request.get("database", ""))
        match request.get("type"):
            case "tools":
                return self.list_tools()
            case "call":
                return await self.call_tool(request["tool"], request["args"])
            case "end":
                if self.on_end:
                    await call(self.on_end)
                return {"reply": ""}
            case _:
                return await self.reply(read_turn(request))

    def list_tools(self) -> Json:
        if not self.tools:
            raise ValueError("the agent lists no tools. Give them as redtape_eval.agent(tools=...)")
        tools = self.tools.values()
        return {"tools": [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools]}

    async def call_tool(self, name: str, args: Json) -> Json:
        if name not in self.tools:
            raise ValueError(f"the agent has no tool `{name}`")
        context = await call(self.context) if self.context else None
        try:
            result = await self.tools[name].run(args, context)
        except Exception as error:  # noqa: BLE001 - an exception is how a tool refuses a call
            result = Result(f"{type(error).__name__}: {error}", failed=True)
        return self.describe(result)

    async def reply(self, turn: Turn) -> Json:
        reply = read_reply(await call(self.function, turn))
        calls = [{"tool": made.tool, "args": made.args, **self.describe(made.result)} for made in reply.calls]
        return {"reply": as_text(reply.text), "calls": calls, "usage": reply.usage}

    def describe(self, result: Result) -> Json:
        return {"result": as_text(result.value), "failed": result.failed or bool(self.failed(result.value))}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=as_json, ensure_ascii=False)


def as_json(value: Any) -> Any:
    """For what JSON has no form for: a Pydantic model, or else a date, a Decimal or a UUID."""
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def agent(
    *,
    tools: Any = (),
    context: Callable[[], Any] | None = None,
    failed: Callable[[Any], bool] = has_error_field,
    on_end: Callable[[], Any] | None = None,
) -> Callable[[Callable[[Turn], Any]], Callable[[Turn], Any]]:
    """Marks a function, plain or async, that takes a `Turn` and returns its framework's result.

    Args:
        tools: The agent's tools, or an agent that holds them. `init` drafts from them, and `redtape tools` calls them.
        context: Makes what the framework hands to a tool (its context, deps or config) when redtape calls one itself.
        failed: Says whether a tool's result is a refusal. An exception always is.
        on_end: Is called when a trial ends, while `database()` still names that trial's.
    """
    return lambda function: Agent(function, tools, context, failed, on_end)
