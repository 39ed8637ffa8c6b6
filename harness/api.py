"""A small client of the Kubernetes API, for stocking a cluster and observing it."""

import http.client
import json
import select
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from harness.process import RunError

Json = dict[str, Any]
Item = TypeVar("Item")


class RefusalError(RunError):
    """The server answered with this status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def for_all(action: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Several at a time, as in `for_all(lambda name: api.create(...), names)`."""
    with ThreadPoolExecutor(8) as pool:
        for _ in pool.map(action, items):
            pass


def answers(port: int, path: str) -> bool:
    """Whether a plain HTTP server on loopback answers 200."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


class Api:
    """A server on loopback, over one kept connection a thread. A refusal is a RunError."""

    def __init__(
        self, port: int, authority: Path, token: str, certificate: Path | None = None
    ) -> None:
        """`certificate` is a file with a client certificate and its key."""
        self._port = port
        self._tls = ssl.create_default_context(cafile=authority)
        if certificate:
            self._tls.load_cert_chain(certificate)
        self._headers = {"Authorization": f"Bearer {token}"}
        self._kept = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls)

    def request(self, method: str, path: str, body: Json | None = None, **headers: str) -> bytes:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = self._headers | {"Content-Type": kind} | headers
        if not hasattr(self._kept, "connection"):
            self._kept.connection = self.connect()
        connection: http.client.HTTPSConnection = self._kept.connection
        try:
            # The server closes connections that have been idle.
            if connection.sock and select.select([connection.sock], [], [], 0)[0]:
                connection.close()
            connection.request(
                method, path, None if body is None else json.dumps(body).encode(), headers
            )
            response = connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise RunError(f"{method} {path}: {error}") from error
        if response.status >= 300:
            message = f"{method} {path}: {response.status} {reply[:500]!r}"
            raise RefusalError(message, response.status)
        return reply

    def has(self, path: str) -> bool:
        with suppress(RunError):
            self.request("GET", path)
            return True
        return False

    def get(self, path: str) -> Json:
        return dict(json.loads(self.request("GET", path)))

    def create(self, path: str, body: Json) -> Json:
        return dict(json.loads(self.request("POST", path, body)))

    def patch(self, path: str, body: Json) -> None:
        self.request("PATCH", path, body)

    def delete(self, path: str) -> None:
        self.request("DELETE", path)

    def create_namespace(self, name: str) -> None:
        self.create("/api/v1/namespaces", {"metadata": {"name": name}})

    def count_requests(self, resource: str, *verbs: str) -> int:
        """How many the server has answered, for anyone. Verbs are such as POST and LIST."""
        return sum(
            int(float(line.rpartition(" ")[2]))
            for line in self.request("GET", "/metrics").decode().splitlines()
            if line.startswith("apiserver_request_total{")
            and f',resource="{resource}"' in line
            and any(f'verb="{verb}"' in line for verb in verbs)
        )

    def count_writes(self, resource: str) -> int:
        return self.count_requests(resource, "POST", "PUT", "PATCH", "APPLY", "DELETE")

    @contextmanager
    def watch(self, path: str, on_event: Callable[[str, Json], None]) -> Iterator[None]:
        """Calls `on_event(type, object)` for what exists, then on another thread for changes."""
        listing = self.get(path)
        for item in listing["items"]:
            on_event("ADDED", item)
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            version = listing["metadata"]["resourceVersion"]
            reader = pool.submit(self._follow, path, version, on_event, stop)
            try:
                yield
            finally:
                stop.set()
                reader.result()

    def _follow(
        self, path: str, version: str, on_event: Callable[[str, Json], None], stop: threading.Event
    ) -> None:
        """The server ends a watch that falls behind, so each resumes where the last one ended."""
        path += f"{'&' if '?' in path else '?'}watch=1&allowWatchBookmarks=1&timeoutSeconds=3"
        with closing(self.connect()) as connection:
            while not stop.is_set():
                try:
                    connection.request(
                        "GET", f"{path}&resourceVersion={version}", headers=self._headers
                    )
                    for event in map(json.loads, connection.getresponse()):
                        if event.get("type", "ERROR") == "ERROR":
                            raise RunError(f"watching {path}: {event}")
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            on_event(event["type"], event["object"])
                except (OSError, http.client.HTTPException) as error:
                    raise RunError(f"watching {path}: {error}") from error
