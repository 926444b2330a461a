"""Prefect's server on a socket that it is handed, closed to pages of any other origin.

A process worker runs what the server tells it to, so a page that could reach the API could run
any command. Prefect's own defaults allow every origin. Prefect itself checks the password, on
requests and on websockets.
"""

import asyncio
import gc
import multiprocessing
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import uvicorn
from filelock import FileLock

from promptab.access import FOREIGN_REQUEST, is_own_request

Scope = MutableMapping[str, Any]
Application = Callable[[Scope, Any, Any], Awaitable[None]]

_SETTINGS = {
    "PREFECT_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "500",
    # Prefect rounds this down to whole seconds, and spins at 0.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "20",
}


def guarded(app: Application) -> Application:
    async def guard(scope: Scope, receive: Any, send: Any) -> None:
        headers = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope.get("headers", [])]
        if scope["type"] == "lifespan" or is_own_request(scope.get("method"), headers):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": []})
            await send({"type": "http.response.body", "body": FOREIGN_REQUEST.encode()})

    return guard


def main(descriptor: int, is_whole: bool) -> None:
    home = Path(os.environ["PREFECT_HOME"])
    os.environ.update(_SETTINGS)
    os.environ.update(
        # Stated, so that no prefect.toml or .env in the project can move the database.
        PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{home / 'prefect.db'}",
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),
        PREFECT_API_BLOCKS_REGISTER_ON_START=str(is_whole),
        PREFECT_API_DATABASE_MIGRATE_ON_START="false",
    )
    os.chdir(home)
    # Starting makes a million objects that stay, and collecting among them takes seconds.
    gc.disable()
    with _migrating(home):
        from prefect.server.api.server import create_app

        app = guarded(create_app(ephemeral=not is_whole, final=True))
        asyncio.run(_build_routes(app))
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


async def _build_routes(app: Application) -> None:
    """FastAPI builds each route when it first tries it, and tries all for a path that has none."""
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        await client.get("http://localhost/api/none")


@contextmanager
def _migrating(home: Path) -> Iterator[None]:
    """Once for each version of Prefect, in a process of its own since it takes seconds."""
    from prefect.server.database import provide_database_interface

    marker = home / f"migrated-{version('prefect')}"
    with FileLock(home / "migration.lock"):
        if marker.exists() and (home / "prefect.db").exists():
            yield
            return
        if not any(home.glob("migrated-*")):
            # A first migration that was cut short leaves half a schema and no history.
            for part in home.glob("prefect.db*"):
                part.unlink()
        migration = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(provide_database_interface().create_db())
        )
        migration.start()
        yield
        migration.join()
        if migration.exitcode:
            sys.exit("The database could not be migrated.")
        marker.touch()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "whole")
