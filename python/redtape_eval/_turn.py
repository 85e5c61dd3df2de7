"""What an agent is told each time that the user speaks."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._frameworks import openai_agents, pydantic_ai
from ._types import Json


@dataclass(frozen=True)
class Turn:
    """One message from the user, with the conversation that led to it."""

    message: str
    """The user's latest message."""
    messages: list[Any]
    """The session up to and with that message, in OpenAI's chat form, which LangGraph takes too. It has no prompt."""
    system: str
    """The pack's system prompt."""
    session: str
    """An id for this session, for an agent that keeps its own history."""
    database: str
    """This trial's own database: a PostgreSQL URL, or the path of a SQLite file."""
    now: datetime
    """The time that the rules go by, in UTC."""

    @property
    def input_items(self) -> list[Any]:
        """`messages` as the OpenAI Agents SDK and the Responses API take them."""
        return openai_agents.input_items(self.messages)

    @property
    def message_history(self) -> list[Any]:
        """What came before `message`, as Pydantic AI takes it. It holds no `system_prompt`, so use `instructions`."""
        return pydantic_ai.message_history(self.messages[:-1])


def read_turn(request: Json) -> Turn:
    return Turn(
        message=request["message"],
        messages=[{"content": None, **message} for message in request["messages"] if message["role"] != "system"],
        system=request["system"],
        session=request["session"],
        database=request.get("database", ""),
        now=datetime.fromisoformat(request["now"].replace("Z", "+00:00")),
    )
