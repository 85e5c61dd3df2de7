"""The OpenAI Agents SDK."""

from __future__ import annotations

import json
from typing import Any

from .._types import Call, Json, Reply, Result, Tool, usage

# The SDK gives the model this in place of a tool's exception, and keeps no other mark of it.
FAILURE = "An error occurred while running the tool"


def read_reply(result: Any) -> Reply:
    calls: dict[str, Call] = {}
    for item in result.new_items:
        raw = item.raw_item if isinstance(item.raw_item, dict) else vars(item.raw_item)
        if item.type == "tool_call_item" and raw["type"] == "function_call":
            calls[raw["call_id"]] = Call(raw["name"], raw["arguments"])
        elif item.type == "tool_call_output_item" and raw.get("call_id") in calls:
            calls[raw["call_id"]].result = read_result(item.output)
    used = result.context_wrapper.usage
    return Reply(result.final_output, list(calls.values()), usage(used.input_tokens, used.output_tokens))


def read_result(output: Any) -> Result:
    return Result(output, failed=isinstance(output, str) and output.startswith(FAILURE))


def tools_of(agent: Any) -> list[Any]:
    """The function tools of an agent, and of those that it hands over to."""
    agents = [agent]
    tools = {}
    for reached in agents:
        tools.update({tool.name: tool for tool in reached.tools if hasattr(tool, "params_json_schema")})
        agents += [
            other for other in reached.handoffs if hasattr(other, "tools") and all(other is not a for a in agents)
        ]
    return list(tools.values())


def read_tool(tool: Any) -> Tool:
    from agents.tool_context import ToolContext

    async def run(args: Json, context: Any) -> Result:
        text = json.dumps(args)
        wrapped = ToolContext(context, tool_name=tool.name, tool_call_id="redtape", tool_arguments=text)
        return read_result(await tool.on_invoke_tool(wrapped, text))

    return Tool(tool.name, tool.description, tool.params_json_schema, run)


def input_items(messages: list[Json]) -> list[Json]:
    items = []
    for message in messages:
        if message["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
            )
        elif message.get("content"):
            items.append({"role": message["role"], "content": message["content"]})
        for made in message.get("tool_calls", []):
            items.append({"type": "function_call", "call_id": made["id"], **made["function"]})
    return items
