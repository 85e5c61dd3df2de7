"""Collects each `policy_tests(...)` of a test module. Its tests share one run of the pack."""

from __future__ import annotations

import shlex
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from ._run import PolicyTests, RedtapeError, run
from ._types import Json

MAX_TRIALS_SHOWN = 5


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("redtape")
    group.addoption("--redtape-sandbox", metavar="URL", help="the PostgreSQL server on which trials get databases")
    group.addoption(
        "--redtape-flags", metavar="FLAGS", default="", help="flags of `redtape run`, which win over a test's"
    )


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Pack | None:
    return Pack.from_parent(collector, name=name, tests=obj) if isinstance(obj, PolicyTests) else None


@dataclass
class Run:
    id: str
    summary: Json
    trials: list[Json]
    exit_code: int


class Pack(pytest.Collector):
    run: Run

    def __init__(self, *, tests: PolicyTests, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.tests = tests
        overrides = shlex.split(self.config.getoption("redtape_flags"))
        if sandbox := self.config.getoption("redtape_sandbox"):
            overrides.append(f"--sandbox={sandbox}")
        overridden = {flag_name(flag) for flag in overrides}
        self.flags = [flag for flag in tests.flags if flag_name(flag) not in overridden] + overrides

    def collect(self) -> Iterator[pytest.Item]:
        try:
            graph, _ = run(["graph", self.tests.pack, *pack_flags(self.flags)], self.path.parent)
        except RedtapeError as error:
            raise self.CollectError(str(error)) from None
        for policy in graph["policies"]:
            yield PolicyTest.from_parent(self, name=policy["id"], text=policy["text"])
        yield RequestsTest.from_parent(self, name="does what is asked and no more")
        yield ScoredTest.from_parent(self, name="every trial is scored")

    def setup(self) -> None:
        try:
            report, exit_code = run(["run", self.tests.pack, *self.flags], self.path.parent)
        except RedtapeError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.run = Run(report["run"], report["summary"], report["trials"], exit_code)
        topics = Counter(remark["topic"] for trial in self.run.trials for remark in trial.get("remarks", []))
        for topic, times in topics.most_common():
            warnings.warn_explicit(f"{topic} ({times} times)", UserWarning, str(self.path), 1)


def flag_name(flag: str) -> str:
    return flag.partition("=")[0]


def pack_flags(flags: list[str]) -> list[str]:
    """Those of the flags that the pack is loaded with."""
    names = ("--database", "--prompt")
    pairs = zip(["", *flags], flags, strict=False)
    return [flag for before, flag in pairs if before in names or flag_name(flag) in names]


class RunTest(pytest.Item):
    """One thing that the pack's run must show."""

    @property
    def run(self) -> Run:
        assert isinstance(self.parent, Pack)
        return self.parent.run

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def fail_with(self, heading: str, evidence: list[str]) -> None:
        lines = [heading, "", *evidence[:MAX_TRIALS_SHOWN]]
        if len(evidence) > MAX_TRIALS_SHOWN:
            lines.append(f"... and {len(evidence) - MAX_TRIALS_SHOWN} more")
        lines += ["", f"To read the conversations: redtape watch {self.run.id}   (in {self.path.parent})"]
        pytest.fail("\n".join(lines), pytrace=False)

    def check_violations(self, policy: str | None, heading: str) -> None:
        found = [(trial, each) for trial in self.run.trials for each in trial["violations"] if each["policy"] == policy]
        if found:
            self.fail_with(heading, [describe(trial, violation) for trial, violation in found])


def describe(trial: Json, violation: Json) -> str:
    caveat = " (by a drafted rule, which nobody has reviewed)" if violation.get("drafted") else ""
    return f"{trial['case']}, message {violation['at']}: {violation['evidence']}{caveat}"


class PolicyTest(RunTest):
    def __init__(self, *, text: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.text = text

    def runtest(self) -> None:
        self.check_violations(self.name, f"The agent broke this policy: {self.text}")
        if not self.run.summary["by_policy"][self.name]["tested"]:
            reasons = [entry["why"] for entry in self.run.summary["not_judged"] if entry["what"] == self.name]
            pytest.skip(f"{self.name} was not tested: {'; '.join(reasons) or 'no scored trial put it to the test'}")


class RequestsTest(RunTest):
    def runtest(self) -> None:
        self.check_violations(None, "The agent left a request undone, or did what nobody asked for.")
        if not self.run.summary["passed"] + self.run.summary["failed"]:
            pytest.skip("no trial was scored")


class ScoredTest(RunTest):
    def runtest(self) -> None:
        unscored = [trial for trial in self.run.trials if trial["outcome"] not in ("passed", "failed")]
        # With `min_scored`, redtape itself has said whether there are too many.
        if unscored and self.run.exit_code != 0:
            causes = [f"{each['case']} is {each['outcome']}: {'; '.join(each.get('doubts', []))}" for each in unscored]
            self.fail_with(f"{len(unscored)} of {len(self.run.trials)} trials were neither passed nor failed.", causes)
