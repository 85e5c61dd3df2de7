"""LangGraph, and LangChain's messages and tools."""

from __future__ import annotations

from typing import Any

from .._types import Call, Json, Reply, Result, Tool, usage


def read_reply(state_messages: list[Any]) -> Reply:
    """A graph's state holds the whole conversation, of which this turn is what follows the user's last message."""
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages

    messages = convert_to_messages(state_messages)
    start = max((index + 1 for index, message in enumerate(messages) if isinstance(message, HumanMessage)), default=0)
    answers = [message for message in messages[start:] if isinstance(message, AIMessage)]
    if not answers:
        raise ValueError("the graph's `messages` hold no answer to the user's last message")
    calls = {made["id"]: Call(made["name"], made["args"]) for answer in answers for made in answer.tool_calls}
    for message in messages[start:]:
        if isinstance(message, ToolMessage) and message.tool_call_id in calls:
            calls[message.tool_call_id].result = read_result(message)
    counts = [answer.usage_metadata for answer in answers if answer.usage_metadata]
    used = usage(sum(count["input_tokens"] for count in counts), sum(count["output_tokens"] for count in counts))
    return Reply(str(answers[-1].text), list(calls.values()), used)


def read_result(message: Any) -> Result:
    return Result(message.content, failed=message.status == "error")


def read_tool(tool: Any) -> Tool:
    from langchain_core.utils.function_calling import convert_to_openai_function

    async def run(args: Json, config: Any) -> Result:
        made = {"type": "tool_call", "id": "redtape", "name": tool.name, "args": args}
        return read_result(await tool.ainvoke(made, config))

    return Tool(tool.name, tool.description, convert_to_openai_function(tool)["parameters"], run)
