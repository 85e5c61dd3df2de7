"""Tests a Python agent with redtape: `agent` connects a function, and `policy_tests` runs a pack in pytest."""

from ._agent import agent, database
from ._run import policy_tests
from ._turn import Turn

__all__ = ["Turn", "agent", "database", "policy_tests"]
