"""The one cache: answers in SQLite, each committed as it arrives. Never scores or errors."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from promptab.errors import StorageError, storing
from promptab.model.cache_schema import VERSION, checksum, migrate
from promptab.model.identities import is_refinement
from promptab.model.reuse import is_reusable
from promptab.model.sealing import sealed, unsealed
from promptab.records.answer import Answer
from promptab.records.request import Request, ServedModel

CACHE_FILE = "answers.sqlite"
KEYS_PER_QUERY = 900
_FIND = """
SELECT key, text, ending, model, prompt_tokens, completion_tokens, latency_ms, queued,
    context_window, tool_calls, version, checksum
FROM answers WHERE batch NOT IN (SELECT batch FROM unconfirmed) AND key IN ({})
"""


class Cache:
    """An answer is stored in a batch, and is found only once that batch has been confirmed."""

    def __init__(self, path: Path, is_read_only: bool = False, seals: bool = False) -> None:
        """If read-only, it makes no file and needs no right to write.

        If it `seals`, only a reader who has the request can read its answer.
        """
        self._seals = seals
        self._path = path
        # How many stored answers failed their checksum, and so were not used.
        self.damaged = 0
        with storing(path), self._guarded():
            if is_read_only and not (path.exists() and _is_writable(path)):
                self._db = _copy_in_memory(path)
                version = migrate(self._db)
            else:
                with FileLock(f"{path}.lock"):
                    self._db = _connect(path)
                    version = migrate(self._db)
        if version > VERSION:
            raise StorageError(f"{path}: written by a newer promptab. Upgrade this one.")

    def find(self, requests: Mapping[bytes, Request], is_offline: bool) -> dict[bytes, Answer]:
        keys, found = list(requests), {}
        with self._guarded():
            for start in range(0, len(keys), KEYS_PER_QUERY):
                some = keys[start : start + KEYS_PER_QUERY]
                for row in self._db.execute(_FIND.format(",".join("?" * len(some))), some):
                    if checksum(*row[:-1]) != row[-1] or row[0] not in requests:
                        self.damaged += 1
                        continue
                    key, answer = row[0], Answer._make((*row[1:7], bool(row[7]), *row[8:10]))
                    answer = unsealed(answer, requests[key])
                    if is_reusable(answer, requests[key], row[10], is_offline):
                        found[key] = answer
        return found

    def store(self, request: Request, answer: Answer, batch: int) -> None:
        """Batch 0 needs no confirming."""
        answer = sealed(answer, request) if self._seals else answer
        timing = (float(answer.latency_ms), int(answer.queued))
        row = (request.key, *answer[:5], *timing, answer.window, answer.tool_calls, VERSION)
        with self._guarded():
            query = "INSERT OR REPLACE INTO answers VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)"
            self._db.execute(query, (*row, checksum(*row), batch))

    def forget(self, keys: Iterable[bytes]) -> None:
        with self._transaction():
            self._db.executemany("DELETE FROM answers WHERE key = ?", zip(keys))

    def open_batch(self, endpoint: str, model: ServedModel) -> int:
        query = "INSERT INTO unconfirmed (endpoint, model, identity) VALUES (?,?,?)"
        with self._guarded():
            return self._db.execute(query, (endpoint, model.name, model.identity)).lastrowid or 0

    def settle(self, batches: Iterable[int], is_confirmed: bool) -> None:
        """Keep these batches' answers for good, or delete them."""
        with self._transaction():
            for batch in batches:
                if not is_confirmed:
                    self._db.execute("DELETE FROM answers WHERE batch = ?", (batch,))
                self._db.execute("DELETE FROM unconfirmed WHERE batch = ?", (batch,))

    def admit(self, endpoint: str, model: ServedModel) -> ServedModel:
        """Settle the batches that earlier runs left of this model, and locate its answers."""
        place, where = (endpoint, model.name), "WHERE endpoint = ? AND model = ?"
        with self._guarded():
            left = self._db.execute(f"SELECT batch, identity FROM unconfirmed {where}", place)
            for batch, identity in left.fetchall():
                self.settle([batch], is_confirmed=identity == model.identity)
            query = f"SELECT identity, successor FROM earlier_identities {where}"
            for earlier, successor in self._db.execute(query, place).fetchall():
                if successor is None and is_refinement(str(earlier), model.identity):
                    query = f"UPDATE earlier_identities SET successor = ? {where}"
                    self._db.execute(query, (successor := model.identity, *place))
                if successor == model.identity:
                    return model._replace(cached_as=earlier)
        return model

    def remember_model(self, endpoint: str, asked: str | None, model: ServedModel) -> None:
        rows = [(endpoint, name or "", json.dumps(model)) for name in {asked, model.name}]
        with self._guarded():
            self._db.executemany("INSERT OR REPLACE INTO models VALUES (?,?,?)", rows)

    def last_model(self, endpoint: str, asked: str | None) -> ServedModel | None:
        query = "SELECT model FROM models WHERE endpoint = ? AND asked = ?"
        with self._guarded():
            row = self._db.execute(query, (endpoint, asked or "")).fetchone()
        # Whether the row is missing or damaged, the next run with a server writes it.
        with suppress(TypeError, ValueError):
            parts: list[Any] = [tuple(p) if isinstance(p, list) else p for p in json.loads(row[0])]
            return ServedModel(*parts)
        return None

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                raise StorageError(
                    f"{self._path}: cannot be used ({error}). Free some disk space or fix its "
                    "permissions, and run again. The answers stored so far are kept."
                ) from error
            raise StorageError(
                f"{self._path}: damaged ({error}). Move it away, and the calls are sent again."
            ) from error


def _connect(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    # Damaged text then fails its checksum, and not the query.
    database.text_factory = lambda stored: stored.decode(errors="replace")
    return database


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def _copy_in_memory(path: Path) -> sqlite3.Connection:
    copy = _connect(":memory:")
    if path.exists():
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as stored:
            stored.backup(copy)
    return copy
