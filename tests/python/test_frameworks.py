"""Each real framework, with a scripted model that pays twice and then answers. The second payment fails."""

import asyncio
import json
from typing import Any

import pytest
import redtape_eval

PAYMENTS = [{"amount": 5}, {"amount": -1}]
HISTORY = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Pay 3."},
    {
        "role": "assistant",
        "tool_calls": [{"id": "old", "type": "function", "function": {"name": "pay", "arguments": '{"amount": 3}'}}],
    },
    {"role": "tool", "tool_call_id": "old", "content": "paid 3 earlier"},
    {"role": "assistant", "content": "Done."},
    {"role": "user", "content": "Pay again."},
]
REQUEST = {
    "message": "Pay again.",
    "messages": HISTORY,
    "system": "Be kind.",
    "session": "s",
    "database": "one.db",
    "now": "2026-03-02T10:00:00Z",
}


def pay(amount: int) -> str:
    """Pay an amount."""
    if amount < 0:
        raise ValueError("that is negative")
    return f"paid {amount} in {redtape_eval.database()}"


def openai_agents(seen):
    from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    class Scripted(Model):
        async def get_response(self, system_instructions, input, *args, **kwargs):
            seen.append(str(input))
            output: list[Any] = [
                ResponseFunctionToolCall(type="function_call", call_id=f"c{n}", name="pay", arguments=json.dumps(args))
                for n, args in enumerate(PAYMENTS)
            ]
            if len(seen) > 1:
                words = [ResponseOutputText(type="output_text", text="Paid.", annotations=[])]
                output = [
                    ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=words)
                ]
            return ModelResponse(output, Usage(input_tokens=10, output_tokens=1), None)

        def stream_response(self, *args, **kwargs):
            raise NotImplementedError

    payer = Agent(name="payer", tools=[function_tool(pay)], model=Scripted())
    front = Agent(name="front", handoffs=[payer])
    payer.handoffs.append(front)
    return redtape_eval.agent(tools=front)(lambda turn: Runner.run(payer, turn.input_items))


def langgraph(seen):
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    def model(state):
        seen.append(str(state["messages"]))
        calls = [{"id": f"c{n}", "name": "pay", "args": args} for n, args in enumerate(PAYMENTS)]
        used = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        words, calls = ("Paid.", []) if len(seen) > 1 else ("", calls)
        return {"messages": [AIMessage(words, tool_calls=calls, usage_metadata=used)]}

    tools = [tool(pay)]
    graph = (
        StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode(tools, handle_tool_errors=True))
    )
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return redtape_eval.agent(tools=tools)(lambda turn: graph.compile().invoke({"messages": turn.messages}))


def pydantic_ai(seen):
    from pydantic_ai import Agent, ModelResponse, ModelRetry, RequestUsage, RunContext, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, info):
        seen.append(str(messages))
        parts = [TextPart("Paid.")] if len(seen) > 1 else [ToolCallPart("pay", args) for args in PAYMENTS]
        return ModelResponse(parts, usage=RequestUsage(input_tokens=10, output_tokens=1))

    payer = Agent(FunctionModel(model), deps_type=str)

    @payer.tool(name="pay")
    def pay_or_retry(context: RunContext[str], amount: int) -> str:
        """Pay an amount."""
        assert context.deps == redtape_eval.database()
        try:
            return pay(amount)
        except ValueError as error:
            raise ModelRetry(str(error)) from error

    @redtape_eval.agent(tools=payer, context=redtape_eval.database)
    async def reply(turn):
        return await payer.run(turn.message, message_history=turn.message_history, deps=turn.database)

    return reply


def plain(_seen):
    return redtape_eval.agent(tools=[pay])(lambda turn: "Paid.")


def ask(agent, request):
    return asyncio.run(agent.answer(request))


@pytest.mark.parametrize("framework", [openai_agents, langgraph, pydantic_ai])
def test_the_calls_of_this_turn_are_read_with_their_results(framework):
    seen = []
    answer = ask(framework(seen), REQUEST)
    assert answer["reply"] == "Paid."
    assert answer["usage"] == {"prompt_tokens": 20, "completion_tokens": 2}
    args = [json.loads(made["args"]) if isinstance(made["args"], str) else made["args"] for made in answer["calls"]]
    assert args == PAYMENTS
    assert [(made["tool"], made["failed"]) for made in answer["calls"]] == [("pay", False), ("pay", True)]
    assert answer["calls"][0]["result"] == "paid 5 in one.db"
    assert "paid 3 earlier" in seen[0]
    assert seen[0].count("Pay again.") == 1


@pytest.mark.parametrize("framework", [openai_agents, langgraph, pydantic_ai, plain])
def test_tools_are_listed_and_called_without_a_model(framework):
    agent = framework([])
    [tool] = ask(agent, {"type": "tools"})["tools"]
    assert (tool["name"], tool["description"]) == ("pay", "Pay an amount.")
    assert tool["parameters"]["properties"]["amount"]["type"] == "integer"

    def call(amount):
        return ask(agent, {"type": "call", "tool": "pay", "args": {"amount": amount}, "database": "two.db"})

    assert call(7) == {"result": "paid 7 in two.db", "failed": False}
    assert call(-1)["failed"]
    assert call("many")["failed"]


@pytest.mark.parametrize(
    ("result", "options", "failed"),
    [
        ({"error": "no funds"}, {}, True),
        ('{"error": "no funds"}', {}, True),
        ({"error": None}, {}, False),
        ("Sorry: no funds", {}, False),
        ("Sorry: no funds", {"failed": lambda result: result.startswith("Sorry")}, True),
    ],
)
def test_a_refusal_that_is_returned_counts_as_a_failure(result, options, failed):
    returned = {"reply": "", "calls": [{"tool": "pay", "args": {}, "result": result}]}
    assert ask(redtape_eval.agent(**options)(lambda turn: returned), REQUEST)["calls"][0]["failed"] is failed


def test_what_is_not_understood_is_an_error():
    with pytest.raises(TypeError, match="returned a NoneType"):
        ask(redtape_eval.agent()(lambda turn: None), REQUEST)
    with pytest.raises(RuntimeError, match="no trial is being served"):
        redtape_eval.database()
