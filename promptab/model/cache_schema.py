"""The cache's tables, as the migrations that make them."""

import sqlite3
import zlib

# Each answer is a commit, and each commit writes whole pages, so they are small.
_SETTINGS = """
PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 5000;
"""
_MIGRATIONS = [
    """
    CREATE TABLE answers (
        key BLOB PRIMARY KEY, text TEXT, ending TEXT, model TEXT, prompt_tokens INTEGER,
        completion_tokens INTEGER, latency_ms REAL, queued INTEGER, context_window INTEGER
    );
    CREATE TABLE models (endpoint TEXT, asked TEXT, model TEXT, PRIMARY KEY (endpoint, asked));
    """,
    # Version 2 knows more of some models. The first fuller identity inherits the earlier's answers.
    """
    ALTER TABLE answers ADD tool_calls TEXT DEFAULT '';
    ALTER TABLE answers ADD version INTEGER DEFAULT 1;
    ALTER TABLE answers ADD checksum INTEGER;
    ALTER TABLE answers ADD batch INTEGER DEFAULT 0;
    UPDATE answers SET checksum = checksum(
        key, text, ending, model, prompt_tokens, completion_tokens, latency_ms, queued,
        context_window, tool_calls, version
    ) WHERE typeof(text) = 'text' AND typeof(model) = 'text' AND typeof(latency_ms) = 'real'
        AND ending IN ('complete', 'cut_off', 'blocked', 'malformed', 'reasoning_only');
    CREATE TABLE unconfirmed (
        batch INTEGER PRIMARY KEY AUTOINCREMENT, endpoint TEXT, model TEXT, identity TEXT
    );
    CREATE TABLE earlier_identities AS
        SELECT endpoint, asked AS model, json_extract(model, '$[1]') AS identity, NULL AS successor
        FROM models WHERE json_valid(model);
    """,
]
VERSION = len(_MIGRATIONS)


def migrate(database: sqlite3.Connection) -> int:
    """Bring a new or older cache up to date, and return the version that it had."""
    database.executescript(_SETTINGS)
    database.create_function("checksum", -1, checksum)
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version < VERSION:
        steps = "".join(_MIGRATIONS[version:])
        database.executescript(f"BEGIN; {steps} PRAGMA user_version = {VERSION}; COMMIT;")
    return version


def checksum(*row: object) -> int:
    """Of the values and their types, since one changed bit can make a text a blob."""
    return zlib.crc32(ascii(row).encode())
