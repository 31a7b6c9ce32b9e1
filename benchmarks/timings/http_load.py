"""Sends ready-made requests over kept connections. It shares the server's cores, so it does little else."""

from __future__ import annotations

import asyncio
import itertools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from urllib3 import encode_multipart_formdata


class Load(NamedTuple):
    seconds: float
    latencies: list[float]
    replies: list[bytes]

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds


def request(path: str, fields: Mapping[str, Any], key: str = "") -> bytes:
    body, kind = encode_multipart_formdata(fields)
    headers = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Type: {kind}\r\n"
    return f"POST {path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def send(url: str, requests: Sequence[bytes], count: int, callers: int) -> Load:
    """`count` requests, going round the given ones. Each caller awaits a reply before sending the next."""
    latencies, replies, address = [], [], urlsplit(url)

    async def caller(queue: Iterator[bytes]) -> None:
        writer = None
        for message in queue:
            begun = time.perf_counter()
            if writer is None:
                reader, writer = await asyncio.open_connection(address.hostname, address.port)
            writer.write(message)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            replies.append(await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1])))
            latencies.append(time.perf_counter() - begun)
            assert head.startswith(b"http/1.1 200"), replies[-1]
            if b"connection: close" in head:
                writer.close()
                writer = None
        if writer:
            writer.close()

    async def everybody() -> None:
        queue = itertools.islice(itertools.cycle(requests), count)
        await asyncio.gather(*(caller(queue) for _ in range(callers)))

    begun = time.perf_counter()
    asyncio.run(everybody())
    return Load(time.perf_counter() - begun, latencies, replies)
