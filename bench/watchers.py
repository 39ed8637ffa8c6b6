"""Many watches at once, each on a connection of its own, as a cluster's kubelets make them."""

import asyncio
import resource
import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

# More handshakes at once would outlast the servers' timeouts, with this slow client.
DIALING_AT_ONCE = 250


class Watchers:
    """They read only while one of its methods runs."""

    def __init__(self, port: int, authority: Path, token: str) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self._port = port
        self._tls = ssl.create_default_context(cafile=authority)
        # As Go clients choose, whatever the machine's OpenSSL settings prefer.
        self._tls.set_ecdh_curve("X25519")
        self._token = token
        self._runner = asyncio.Runner()
        self._dialing = asyncio.Semaphore(DIALING_AT_ONCE)
        self._streams: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _reader, writer in self._streams:
            writer.transport.abort()
        self._runner.run(asyncio.sleep(0))
        self._runner.close()

    def open(self, paths: Sequence[str]) -> None:
        async def open_all() -> None:
            await asyncio.gather(*map(self._open, paths))

        self._runner.run(open_all())

    def count_seeing(self, text: str) -> int:
        """Reads each watch until it has sent `text`, and tells how many did."""

        async def count() -> int:
            return sum(await asyncio.gather(*(_sees(one, text) for one, _ in self._streams)))

        return self._runner.run(count())

    async def _open(self, path: str) -> None:
        async with self._dialing:
            with suppress(OSError, EOFError):
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", self._port, ssl=self._tls
                )
                head = f"Host: localhost\r\nAuthorization: Bearer {self._token}\r\n"
                writer.write(f"GET {path} HTTP/1.1\r\n{head}\r\n".encode())
                if (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                    self._streams.append((reader, writer))
                else:
                    writer.transport.abort()


async def _sees(reader: asyncio.StreamReader, text: str) -> bool:
    body = b""
    with suppress(OSError, EOFError, ValueError):
        async with asyncio.timeout(120):
            while size := int(await reader.readline(), 16):
                body = body[-len(text) :] + (await reader.readexactly(size + 2))[:-2]
                if text.encode() in body:
                    return True
    return False
