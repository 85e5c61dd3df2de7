"""The agent. `python -m campsite.desk` talks to it in a terminal."""

import asyncio
from pathlib import Path

from agents import Agent, run_demo_loop

from . import tools

desk = Agent(
    name="Booking desk",
    instructions=Path(__file__).with_name("prompt.md").read_text(),
    tools=[
        tools.find_guest,
        tools.get_booking,
        tools.list_pitches,
        tools.book_pitch,
        tools.extend_stay,
        tools.cancel_booking,
        tools.add_firewood,
        tools.pay_goodwill,
        tools.set_contact_channel,
    ],
)

if __name__ == "__main__":
    asyncio.run(run_demo_loop(desk))
