"""Runs the redtape program, and reads its JSON."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._types import Json

# The exit codes that come with a whole report: passed, failed, and some trials unscored.
REPORTED = (0, 1, 3)


class RedtapeError(Exception):
    """redtape refused its input, or could not finish."""


@dataclass(frozen=True)
class PolicyTests:
    pack: str
    flags: list[str]


def policy_tests(pack: str | os.PathLike[str], **options: Any) -> PolicyTests:
    """Gives pytest a test for each policy, once it is assigned to a name in a test module.

    Args:
        pack: The pack's folder, relative to that module.
        options: Flags of `redtape run`, as in `events=100` or `critic="openai:gpt-4o"`.
    """
    flags = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                flags.append(flag if item is True else f"{flag}={item}")
    return PolicyTests(os.fspath(pack), flags)


def run(arguments: list[str], folder: Path) -> tuple[Json, int]:
    """The document that a command prints with --json, and its exit code."""
    # The wheel's own program comes first, also where its environment is not activated.
    program = shutil.which("redtape", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if program is None:
        raise RedtapeError("the redtape program is missing. Run `pip install --force-reinstall redtape-eval`")
    environment = {"REDTAPE_PYTHON": sys.executable, **os.environ}
    command = [program, *arguments, "--json"]
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    if ran.returncode not in REPORTED:
        raise RedtapeError(ran.stderr.strip())
    return json.loads(ran.stdout), ran.returncode
