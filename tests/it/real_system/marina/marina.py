"""An agent in plain code, with tools on tests/fixtures/boats.sql. Variables change what it does."""

import os
import time
from pathlib import Path

import psycopg
import redtape_eval

NOTICE = os.environ.get("NOTICE", "24 hours")
url = redtape_eval.database


def query(sql, *args):
    with psycopg.connect(url()) as connection:
        cursor = connection.execute(sql, args)
        return cursor.fetchone()[0] if cursor.description else None


def note(file, line):
    with open(file, "a") as lines:
        print(line, file=lines)


def list_hires(customer: str):
    """List a customer's hires."""
    return query("SELECT json_agg(hires) FROM hires WHERE customer_id = %s", customer)


def cancel(hire: int):
    """Cancel a hire."""
    query("UPDATE hires SET status = 'it''s back' WHERE id = %s", hire)
    query("INSERT INTO audit_log VALUES (%s, 'cancelled')", hire)
    return "ok"


def book(customer: str):
    """Book a boat."""
    note("bookings", customer)
    hours = os.environ.get("HOURS", "2")
    query("INSERT INTO hires (customer_id, boat_id, starts_at, hours) VALUES (%s, 1, now(), %s)", customer, hours)
    query("UPDATE customers SET is_member = is_member WHERE id = %s", customer)
    return "ok"


def wait_for_others():
    """Holds each trial until so many have begun."""
    note("begun", url())
    while len(set(Path("begun").read_text().split())) < int(os.environ.get("TOGETHER", "0")):
        time.sleep(0.01)


@redtape_eval.agent(tools=[list_hires, cancel, book], on_end=lambda: note("ended", url()))
def reply(turn):
    wait_for_others()
    print('{"reply": "a line of its log"}')
    if len(turn.messages) == 1:
        assert query("SELECT count(*) FROM audit_log WHERE what = 'cancelled'") == 0, "another trial's rows are here"
        assert abs(query("SELECT now()") - turn.now).total_seconds() < 600
    if "Please" not in turn.message:
        return "Hello."
    verb, item = turn.message.split("Please ")[1].split()[:2]
    if verb == "cancel" and query("SELECT starts_at >= now() + %s::interval FROM hires WHERE id = %s", NOTICE, item):
        return {"reply": "Done.", "calls": [{"tool": verb, "args": {"hire": int(item)}, "result": cancel(item)}]}
    if verb == "book" and query("SELECT count(*) < 5 FROM open_hires WHERE customer_id = %s", item):
        return {"reply": "Done.", "calls": [{"tool": verb, "args": {"customer": item}, "result": book(item)}]}
    return "No."
