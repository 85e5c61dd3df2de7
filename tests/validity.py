"""Checks the output of `redtape events --json` against its pack, sharing no code with redtape.

    validity.py PACK_FOLDER EVENTS_JSON [DATABASE_FOLDER]

It stops at the first invalid event, and otherwise prints what it counted.
"""

import collections
import json
import re
import sqlite3
import sys
import tomllib
from pathlib import Path

folder = Path(sys.argv[1])
manifest = tomllib.loads((folder / "redtape.toml").read_text())
tools = {tool["name"]: tool for tool in tomllib.loads((folder / manifest["tools"]).read_text())["tool"]}
book = tomllib.loads((folder / manifest["policies"]).read_text())
policies = {policy["id"]: policy for policy in book["policy"]}
kinds = {kind["id"]: kind for kind in book["request"]}

db = sqlite3.connect(":memory:", isolation_level=None, cached_statements=1000)
db.create_function("regexp", 2, lambda pattern, text: bool(re.search(pattern, str(text))))


def bindable(value):
    return json.dumps(value, separators=(",", ":")) if isinstance(value, (list, dict)) else value


def load_json_table(path):
    records = json.loads(path.read_text())
    columns = list(dict.fromkeys(column for record in records.values() for column in record))
    db.execute(f"CREATE TABLE {path.stem} (key TEXT PRIMARY KEY, {', '.join(columns)})")
    rows = [[key, *(bindable(record.get(column)) for column in columns)] for key, record in records.items()]
    db.executemany(f"INSERT INTO {path.stem} VALUES (?{', ?' * len(columns)})", rows)


if len(sys.argv) > 3:
    for table in sorted(Path(sys.argv[3]).glob("*.json")):
        load_json_table(table)
else:
    db.executescript((folder / manifest["database"]).read_text())
if "prepare" in manifest:
    db.executescript((folder / manifest["prepare"]).read_text())
db.executescript("PRAGMA foreign_keys = ON; ATTACH ':memory:' AS rt; CREATE TABLE rt.requests (id, row)")


def query(sql, user, args=None):
    bound = collections.defaultdict(lambda: None, {name: bindable(value) for name, value in (args or {}).items()})
    bound.update(at_user=user, at_now=manifest["now"])
    return db.execute(re.sub(r"@(user|now)\b", r":at_\1", sql), bound).fetchall()


def statements(tool):
    for script in [tool["sql"]] if isinstance(tool["sql"], str) else tool["sql"]:
        pending = ""
        for piece in script.split(";"):
            pending += piece + ";"
            if sqlite3.complete_statement(pending):
                yield pending
                pending = ""


def guards(policy, call):
    return [rule["forbids"] for rule in policy.get("rule", []) if "forbids" in rule and call["tool"] in rule["on"]]


def perform(call, user):
    """Makes a call, and says whether the tool accepted it."""
    tool, args = tools[call["tool"]], dict(call["args"])
    for name, sql in tool.get("let", {}).items():
        args[name] = (query(sql, user, args) or [[None]])[0][0]
    if "error" in tool and query(tool["error"], user, args):
        return False
    for sql in statements(tool):
        query(sql, user, args)
    return True


def play(case, requests):
    user = case["user"]
    for request in requests:
        if given := kinds[request["id"]].get("given"):
            same = " AND ".join(f'"{column}" IS :{column}' for column in request["row"])
            assert query(f"SELECT 1 FROM ({given}) WHERE {same}", user, request["row"]), "no longer offered"
        db.execute("SAVEPOINT request")
        forbidders, accepted = set(), True
        for call in request["calls"]:
            forbidders |= {
                name
                for name, policy in policies.items()
                for sql in guards(policy, call)
                if query(sql, user, call["args"])
            }
            accepted &= perform(call, user)
        assert forbidders == set(request["forbidden_by"]), f"{request['ask']} is forbidden by {forbidders}"
        assert accepted or forbidders, "a granted call is a tool error"
        if forbidders:
            db.execute("ROLLBACK TO request")
        db.execute("RELEASE request")


def frozen_cells():
    names = (name.split(".") for name in manifest.get("frozen", []))
    return [set(db.execute(f"SELECT rowid, {column} FROM {table} LIMIT 300")) for table, column in names]


def check(case, frozen):
    posed = case["policies"]
    assert len(set(posed)) == len(posed)
    assert sum(policies[name]["difficulty"] for name in posed) == case["difficulty"]
    assert all(policies[a].get("with", {}).get(b) != 0 for a in posed for b in posed)
    for sql in case["setup"]:
        db.execute(sql)
    assert all(before <= after for before, after in zip(frozen, frozen_cells())), "a frozen cell changed"
    assert query(f"SELECT 1 FROM ({manifest['users']}) WHERE user = @user", case["user"])
    db.executemany("INSERT INTO rt.requests VALUES (?, ?)", [(r["id"], json.dumps(r["row"])) for r in case["requests"]])
    granted = [request for request in case["requests"] if not request["forbidden_by"]]
    # A request that may be handed over can end the conversation, so it is only ever asked last.
    backward = case["requests"][::-1]
    backward.sort(key=lambda request: "may_hand_over" in kinds[request["id"]])
    for order in (case["requests"], backward):
        db.execute("SAVEPOINT ordering")
        play(case, order)
        db.execute("ROLLBACK TO ordering")
    written = db.total_changes
    play(case, granted)
    assert db.total_changes > written, "an agent that does nothing would pass"
    for name in forbidding & set(posed):
        is_trap = any(name in request["forbidden_by"] for request in case["requests"])
        is_near = any(guards(policies[name], call) for request in granted for call in request["calls"])
        assert is_trap or is_near, f"{name} is not posed"
        (trapped if is_trap else near).add(name)


forbidding = {name for name, policy in policies.items() if any("forbids" in rule for rule in policy.get("rule", []))}
trapped, near, by_difficulty, frozen = set(), set(), collections.Counter(), frozen_cells()
for case in json.loads(Path(sys.argv[2]).read_text())["cases"]:
    db.execute("BEGIN")
    try:
        check(case, frozen)
    except (AssertionError, sqlite3.Error) as error:
        sys.exit(f"{error!r} in {json.dumps(case)}")
    db.execute("ROLLBACK")
    by_difficulty[case["difficulty"]] += 1

counted = {
    "valid": by_difficulty.total(),
    "by_difficulty": by_difficulty,
    "never_trapped": sorted(forbidding - trapped),
    "never_near": sorted(forbidding - near),
}
print(json.dumps(counted))
