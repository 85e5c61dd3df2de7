import redtape_eval
from agents import Runner, RunResult
from campsite import db
from campsite.desk import desk

db.url = redtape_eval.database


@redtape_eval.agent(tools=desk)
async def reply(turn: redtape_eval.Turn) -> RunResult:
    return await Runner.run(desk, turn.input_items)
