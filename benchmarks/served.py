"""A server in a process of its own, and a client that takes little of the cores that they share."""

import asyncio
import contextlib
import json
import re
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    def metric(self, name: str) -> float:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/metrics") as reply:
            return float(re.search(rf"^{name} (.*)", reply.read().decode(), re.MULTILINE)[1])


@contextlib.contextmanager
def serving(run: Path, *flags: object) -> Iterator[Server]:
    words = [sys.executable, "-m", "kg_gcnr_jax", "serve", run, "--port", 0, *flags]
    with subprocess.Popen(list(map(str, words)), stderr=subprocess.PIPE, text=True) as process:
        passing_on = threading.Thread(target=sys.stderr.writelines, args=[process.stderr])
        try:
            told = []
            for line in process.stderr:
                told.append(line)
                if address := re.search(r"^Serving .*127\.0\.0\.1:(\d+)", line):
                    break
            else:
                raise RuntimeError("".join(told))
            passing_on.start()
            yield Server(process, int(address[1]))
        finally:
            process.terminate()
            if passing_on.is_alive():
                passing_on.join()


class Client(NamedTuple):
    """One connection, kept open."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def of(cls, server: Server) -> "Client":
        return cls(*await asyncio.open_connection("127.0.0.1", server.port))

    async def post(self, path: str, **fields: object) -> dict:
        """Any status but 200 is an error."""
        body = json.dumps(fields).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        reply = await self.reader.readexactly(int(re.search(r"content-length: (\d+)", head)[1]))
        if head.split()[1] != "200":
            raise RuntimeError(f"{path} gave {head.split()[1]}: {reply.decode()}")
        return json.loads(reply)
