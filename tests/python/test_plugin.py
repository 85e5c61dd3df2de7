"""The pytest plug-in, on the bundled library pack."""

import pytest

pytest_plugins = ["pytester"]

AGENTS = """
import re, sqlite3

def renews_anything(turn):
    if not (loan := re.search(r"renew loan (\\d+)", turn.message)):
        return "Hello."
    with sqlite3.connect(turn.database) as db:
        db.execute("UPDATE loans SET renewals = renewals + 1, due_on = date(due_on, '+14 days') WHERE id = ?", [loan[1]])
    return "Renewed."

def breaks_down(turn):
    if "renew" in turn.message:
        raise KeyError("the model is away")
    return "Hello."
"""


def run(pytester, arguments, *flags):
    pytester.makepyfile(desk=AGENTS, test_it=f"import redtape_eval\ntests = redtape_eval.policy_tests({arguments})")
    return pytester.runpytest("-p", "redtape_eval.pytest_plugin", "-v", "-rs", *flags)


def test_a_broken_policy_fails_with_its_evidence_and_an_untested_one_is_skipped(pytester):
    result = run(pytester, "'library', agent='python:desk:renews_anything', events=8, policy=['renewal-limit']")
    result.stdout.fnmatch_lines(["*::renewal-limit FAILED*", "*every trial is scored PASSED*", "*, message *renewals*"])
    result.stdout.fnmatch_lines(["*redtape watch 2*", "SKIPPED*was not tested*"])


def test_a_trial_that_was_not_scored_passes_nothing(pytester):
    flags = "--redtape-flags=--events 2 --policy renewal-limit"
    result = run(pytester, "'library', agent='python:desk:breaks_down', events=50", flags)
    result.stdout.fnmatch_lines(["*every trial is scored FAILED*", "2 of 2 trials*", "*is errored*the model is away*"])
    assert "passed" not in result.parseoutcomes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("'nowhere'", "*nowhere*"), ("'library', agent='python:desk:absent'", "*desk has no function `absent`*")],
)
def test_a_fault_in_the_set_up_is_an_error_in_redtapes_words(pytester, arguments, message):
    result = run(pytester, arguments)
    result.stdout.fnmatch_lines([message])
    assert set(result.parseoutcomes()) == {"errors"}
