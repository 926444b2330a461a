"""The stand-in on a thread of the test's own process, so that a test can watch and script it."""

import asyncio
import inspect
import json
import threading

from tests.support.standin import Model, parse_flags

# Replies that a script may give: close the connection, or keep it open and say nothing.
DROP, HANG = object(), object()


def completion(content, finish_reason="stop", model="standin", usage=None, **message):
    """A 200 reply that holds this text."""
    choice = {"message": {"role": "assistant", "content": content, **message}}
    document = {"model": model, "choices": [choice | {"finish_reason": finish_reason}]}
    return 200, document | {"usage": usage or {"prompt_tokens": 500, "completion_tokens": 20}}, {}


def error(status, message, headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


class Server(Model):
    """`script(body)` may return an answer's text, a whole reply, or None for the usual one.

    `pages` maps a path to its document, or to a function that returns a whole reply.
    """

    def __init__(self):
        super().__init__(parse_flags([]))
        self.script = None
        self.pages = {}
        self.bodies = []
        self.heads = []
        self.port = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def set(self, **flags):
        vars(self.flags).update(flags)
        if "slots" in flags:
            self.slots = asyncio.Semaphore(flags["slots"])

    def list_models(self, *names):
        """With no facts about them, so that their weights cannot be known."""
        self.pages["/v1/models"] = {"data": [{"id": name} for name in names]}

    def reply_first(self, *replies):
        """Give these replies to the next requests, and the usual ones after them."""
        left = iter(replies)
        self.script = lambda _: next(left, None)

    def reply_to(self, words, reply):
        """Give this reply whenever the last message holds these words."""
        self.script = lambda body: reply if words in body["messages"][-1]["content"] else None

    def take(self):
        """The chat requests since the last call of this."""
        bodies, self.bodies = self.bodies, []
        return bodies

    def start(self):
        listening = asyncio.start_server(self.serve, "127.0.0.1", self.port, backlog=4096)
        self._listener = asyncio.run_coroutine_threadsafe(listening, self._loop).result()
        self.port = self._listener.sockets[0].getsockname()[1]

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()

    def close(self):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        self._listener.close()
        connections = asyncio.all_tasks() - {asyncio.current_task()}
        for connection in connections:
            connection.cancel()
        await asyncio.gather(*connections, return_exceptions=True)

    async def route(self, method, path, body, head):
        self.heads.append(head.decode("latin-1"))
        if path in self.pages:
            page = self.pages[path]
            return await self._deliver(page() if callable(page) else (200, page, {}))
        if path.endswith("/chat/completions"):
            self.bodies.append(request := json.loads(body))
            if self.script and (reply := self.script(request)) is not None:
                return await self._deliver(reply)
        return await super().route(method, path, body, head)

    async def _deliver(self, reply):
        if inspect.isawaitable(reply):
            reply = await reply
        if reply is HANG:
            await asyncio.Event().wait()
        if reply is DROP:
            return None
        return completion(reply) if isinstance(reply, str) else reply
