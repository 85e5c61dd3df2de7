"""`python -m redtape_eval MODULE:NAME` serves an agent over JSON Lines, to many trials at once. redtape starts it."""

from __future__ import annotations

import asyncio
import importlib
import json
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import TextIO

from ._agent import Agent
from ._types import Json

# A plain function holds a thread for as long as it waits for its model. Threads start only as they are needed.
MAX_THREADS = 1024


def load(address: str) -> Agent:
    module_name, _, name = address.partition(":")
    if not module_name or not name:
        sys.exit(f"write MODULE:NAME, as in my_agent:reply, and not `{address}`")
    found = getattr(importlib.import_module(module_name), name, None)
    if not callable(found):
        sys.exit(f"{module_name} has no function `{name}`")
    return found if isinstance(found, Agent) else Agent(found)


async def respond(agent: Agent, request: Json, answers: TextIO) -> None:
    try:
        line = json.dumps({"id": request.get("id"), **await agent.answer(request)})
    except Exception as error:  # noqa: BLE001 - it errors one trial, and the others go on
        traceback.print_exc()
        line = json.dumps({"id": request.get("id"), "error": f"{type(error).__name__}: {error}"})
    print(line, file=answers, flush=True)


async def serve(agent: Agent, answers: TextIO) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    running: set[asyncio.Task[None]] = set()
    while line := await asyncio.to_thread(sys.stdin.buffer.readline):
        task = asyncio.create_task(respond(agent, json.loads(line), answers))
        running.add(task)
        task.add_done_callback(running.discard)
    await asyncio.gather(*running)


def main() -> None:
    # Whatever the agent prints goes to the log, and cannot be taken for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    asyncio.run(serve(load(" ".join(sys.argv[1:])), answers))


if __name__ == "__main__":
    main()
