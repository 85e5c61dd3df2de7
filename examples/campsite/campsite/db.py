"""Connections to the campsite's database."""

import os
from typing import Any

import psycopg
from psycopg.rows import dict_row

Row = dict[str, Any]
Connection = psycopg.Connection[Row]


def url() -> str:
    return os.environ.get("DATABASE_URL", "postgresql:///campsite")


def connect() -> Connection:
    """As a context manager, it commits unless there is an exception."""
    return psycopg.connect(url(), row_factory=dict_row)
