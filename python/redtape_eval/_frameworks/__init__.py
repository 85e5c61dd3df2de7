"""Reads the results and the tools of agent frameworks. None of them is imported unless the agent uses it."""

from __future__ import annotations

from typing import Any

from .._types import Reply, Tool
from . import langgraph, openai_agents, plain, pydantic_ai


def read_reply(returned: Any) -> Reply:
    if comes_from(returned, "agents"):
        return openai_agents.read_reply(returned)
    if comes_from(returned, "pydantic_ai"):
        return pydantic_ai.read_reply(returned)
    if isinstance(returned, dict) and "messages" in returned:
        return langgraph.read_reply(returned["messages"])
    return plain.read_reply(returned)


def read_tools(tools: Any) -> list[Tool]:
    """`tools` is a list, or an agent of the OpenAI Agents SDK or of Pydantic AI."""
    if comes_from(tools, "agents"):
        tools = openai_agents.tools_of(tools)
    elif comes_from(tools, "pydantic_ai"):
        tools = pydantic_ai.tools_of(tools)
    return [read_tool(tool) for tool in tools]


def read_tool(tool: Any) -> Tool:
    if comes_from(tool, "agents"):
        return openai_agents.read_tool(tool)
    if comes_from(tool, "pydantic_ai"):
        return pydantic_ai.read_tool(tool)
    if comes_from(tool, "langchain_core"):
        return langgraph.read_tool(tool)
    return plain.read_tool(tool)


def comes_from(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)
