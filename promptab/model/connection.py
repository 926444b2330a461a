"""HTTP to one model server. The only place that holds its key and headers."""

import asyncio
import re
import urllib.request
import zlib
from collections.abc import Callable
from functools import reduce
from typing import cast

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from pydantic_core import to_json

from promptab.errors import InputError
from promptab.inputs.files import MEGABYTE
from promptab.inputs.settings.addresses import is_loopback
from promptab.inputs.settings.schema import Llm
from promptab.model.faults import Fault, Oversized, TimedOut, Unreachable
from promptab.model.redaction import is_placeholder, redactor
from promptab.model.reply import Reply
from promptab.text import excerpt

CONNECT_SECONDS = 5
LOOKUP_SECONDS = 10
MAX_REPLY_BYTES = 32 * MEGABYTE
# Only so many replies are read beyond a megabyte at once, which bounds the memory for them all.
MOST_LARGE_REPLIES = 4
_HEADERS = {
    "content-type": "application/json",
    "accept-encoding": "identity",
    "user-agent": "promptab",
}
_CANNOT_CONNECT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Connection:
    def __init__(self, llm: Llm) -> None:
        self._timeout = llm.timeout_seconds
        # Called before each POST, which is what puts a model to work.
        self.admit: Callable[[], None] = lambda: None
        headers = {name.lower(): value.get_secret_value() for name, value in llm.headers.items()}
        # Less a scheme such as "Bearer", which a server may leave out when it repeats the rest.
        secrets = [llm.key, *(re.sub(r"(?i)^(bearer|basic) +", "", h) for h in headers.values())]
        self._redact = _redactor_of(secrets)
        self.redact_answer = _redactor_of([s for s in secrets if not is_placeholder(s)])
        authorization = {"authorization": f"Bearer {llm.key}"} if llm.key else {}
        self._headers = httpx.Headers(_HEADERS | authorization | headers)
        self._large_replies = asyncio.Semaphore(MOST_LARGE_REPLIES)
        try:
            self._chat_url = httpx.URL(f"{llm.address}/chat/completions")
            # httpx's own pool slows tenfold with many calls in flight. Its client adds only what
            # we do not want: redirects, cookies, and proxies for loopback.
            self._transport = AiohttpTransport(
                verify=self._chat_url.scheme == "https",
                limits=httpx.Limits(max_connections=None, keepalive_expiry=4),
                proxy=_tunnel_to(self._chat_url),
            )
        except (httpx.InvalidURL, ValueError, OSError) as error:
            raise InputError(
                f"Cannot connect to {llm.address} ({self._describe(error)}). "
                "Correct BaseUrl, or the variable HTTPS_PROXY or SSL_CERT_FILE."
            ) from None

    async def chat(self, body: object, seconds: float) -> Reply:
        return await self._send("POST", self._chat_url, to_json(body), seconds)

    async def post(self, url: str, body: object, seconds: float | None = None) -> Reply:
        return await self._send("POST", url, to_json(body), seconds or self._timeout)

    async def get(self, url: str, may_load_model: bool = False) -> Reply:
        seconds = LOOKUP_SECONDS + (self._timeout if may_load_model else 0)
        return await self._send("GET", url, None, seconds)

    async def close(self) -> None:
        await self._transport.aclose()

    async def _send(
        self, method: str, url: httpx.URL | str, content: bytes | None, seconds: float
    ) -> Reply:
        if method == "POST":
            self.admit()
        request = httpx.Request(method, url, headers=self._headers, content=content)
        request.extensions["timeout"] = {"connect": CONNECT_SECONDS}
        try:
            async with asyncio.timeout(seconds):
                response = await self._transport.handle_async_request(request)
                text = await self._read(response)
        except TimeoutError:
            raise TimedOut(f"no reply within {seconds:g} s") from None
        except (httpx.HTTPError, aiohttp.ClientError, OSError, zlib.error) as error:
            # The transport calls a dropped connection a ConnectError too.
            is_absent = isinstance(error.__cause__, _CANNOT_CONNECT)
            raise (Unreachable if is_absent else Fault)(self._describe(error)) from None
        return Reply(response.status_code, response.headers, self.redact_answer(text), self._redact)

    async def _read(self, response: httpx.Response) -> str:
        stream, content = cast(httpx.AsyncByteStream, response.stream), bytearray()
        is_packed = response.headers.get("content-encoding") in ("gzip", "deflate")
        unpacker = zlib.decompressobj(_GZIP_OR_ZLIB) if is_packed else None
        is_large = False
        try:
            async for chunk in stream:
                content += unpacker.decompress(chunk) if unpacker else chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise Oversized(f"a reply of over {MAX_REPLY_BYTES // MEGABYTE} MB")
                if not is_large and len(content) > MEGABYTE:
                    is_large = await self._large_replies.acquire()
            return content.decode(errors="replace")
        finally:
            # A fault's traceback would keep the buffer.
            content.clear()
            if is_large:
                self._large_replies.release()
            await stream.aclose()

    def _describe(self, error: Exception) -> str:
        said = re.sub(r" ssl:(<.*?>|\w+)|(?<=//)\S*@", "", str(error)) or type(error).__name__
        if isinstance(getattr(error.__cause__, "os_error", None), ConnectionRefusedError):
            said = "connection refused"
        return excerpt(self._redact(said), 200)


def _redactor_of(secrets: list[str]) -> Callable[[str], str]:
    redactors = [redactor(secret) for secret in sorted(secrets, key=len, reverse=True)]
    return lambda text: reduce(lambda hidden, redact: redact(hidden), redactors, text)


def _tunnel_to(url: httpx.URL) -> httpx.Proxy | None:
    """A proxy would read the key of a plain HTTP request, so only TLS goes through one."""
    if url.scheme != "https" or is_loopback(str(url)) or urllib.request.proxy_bypass(url.host):
        return None
    proxy = urllib.request.getproxies().get("https")
    if not proxy:
        return None
    address = proxy if "://" in proxy else f"http://{proxy}"
    if not address.startswith("http"):
        raise ValueError("only an HTTP proxy can be used")
    try:
        return httpx.Proxy(address)
    except (httpx.InvalidURL, ValueError):
        # Not the error's text, which may quote the proxy's password.
        raise ValueError("the proxy's address cannot be read") from None
