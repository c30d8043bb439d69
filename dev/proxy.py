"""A TCP proxy on loopback that stands in for a Service, or for a network that goes silent."""

import asyncio
import contextlib
import itertools
import json
import threading
from pathlib import Path
from typing import Self

from dev.process import free_port


class Proxy:
    def __init__(self, *backends: int) -> None:
        self.port = free_port()
        self.backends = list(backends)  # new connections take turns; open ones stay where they are
        self._turns = itertools.count()
        self._silent_before = -1
        self._loop = asyncio.new_event_loop()
        self._stop = asyncio.Event()

    def __enter__(self) -> Self:
        server = self._loop.run_until_complete(self._listen())
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._run(server)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    def go_silent(self) -> None:
        """The connections that are open now stay open, and never carry anything again."""
        self._silent_before = next(self._turns)

    async def _listen(self) -> asyncio.Server:
        return await asyncio.start_server(self._connect, "127.0.0.1", self.port, backlog=1024)

    async def _run(self, server: asyncio.Server) -> None:
        await self._stop.wait()
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        turn = next(self._turns)
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection(
                "127.0.0.1", self.backends[turn % len(self.backends)]
            )
            await asyncio.gather(self._copy(reader, far_writer, turn), self._copy(far_reader, writer, turn))

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, turn: int) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while True:
                data = await reader.read(2**16)
                if turn < self._silent_before:
                    await self._stop.wait()
                if not data:
                    return
                writer.write(data)
                await writer.drain()


class ServiceNetwork(Proxy):
    """Takes the API server's calls to any Service, and hands them to the backends.

    An API server that is started with `api_flag` sends such calls here, as it would send them to Konnectivity.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._socket, config = folder / "services.sock", folder / "egress.json"
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(self._socket)}}}
        kind = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        config.write_text(json.dumps(kind | {"egressSelections": [{"name": "cluster", "connection": connection}]}))
        self.api_flag = f"--egress-selector-config-file={config}"

    async def _listen(self) -> asyncio.Server:
        return await asyncio.start_unix_server(self._connect, self._socket)

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            if self.backends:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await super()._connect(reader, writer)
