"""Pydantic AI."""

from __future__ import annotations

from typing import Any

from .._types import Call, Json, Reply, Result, Tool, usage

# A structured answer comes as a call to a tool whose name starts with this.
OUTPUT_TOOL = "final_result"


def read_reply(result: Any) -> Reply:
    calls: dict[str, Call] = {}
    responses = [message for message in result.new_messages() if message.kind == "response"]
    for part in (part for message in result.new_messages() for part in message.parts):
        if part.part_kind == "tool-call" and not part.tool_name.startswith(OUTPUT_TOOL):
            calls[part.tool_call_id] = Call(part.tool_name, part.args or {})
        elif part.part_kind in ("tool-return", "retry-prompt") and part.tool_call_id in calls:
            succeeded = part.part_kind == "tool-return" and getattr(part, "outcome", "success") == "success"
            calls[part.tool_call_id].result = Result(part.content, failed=not succeeded)
    used = usage(
        sum(each.usage.input_tokens for each in responses), sum(each.usage.output_tokens for each in responses)
    )
    return Reply(result.output, list(calls.values()), used)


def tools_of(agent: Any) -> list[Any]:
    return [tool for toolset in agent.toolsets for tool in getattr(toolset, "tools", {}).values()]


def read_tool(tool: Any) -> Tool:
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.test import TestModel

    schema = tool.function_schema

    async def run(args: Json, deps: Any) -> Result:
        # A context must name a model, though none is asked here.
        context = RunContext(deps=deps, model=TestModel(), usage=RunUsage())
        return Result(await schema.call(schema.validator.validate_python(args), context))

    return Tool(tool.name, tool.description or "", schema.json_schema, run)


def message_history(messages: list[Json]) -> list[Any]:
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart

    history: list[Any] = []
    tool_names: dict[str, str] = {}
    for message in messages:
        if message["role"] == "user":
            history.append(ModelRequest([UserPromptPart(message["content"])]))
        elif message["role"] == "tool":
            call_id = message["tool_call_id"]
            history.append(ModelRequest([ToolReturnPart(tool_names[call_id], message["content"], call_id)]))
        else:
            parts: list[Any] = [TextPart(message["content"])] if message.get("content") else []
            for made in message.get("tool_calls", []):
                tool_names[made["id"]] = made["function"]["name"]
                parts.append(ToolCallPart(made["function"]["name"], made["function"]["arguments"], made["id"]))
            history.append(ModelResponse(parts))
    return history
