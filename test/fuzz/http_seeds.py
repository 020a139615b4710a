"""Seeds for a server's responses: each way to end a body, and each form of a redirect."""

from collections.abc import Iterator
from pathlib import Path


def responses(_: Path) -> Iterator[bytes]:
    yield b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 5\r\n\r\nhello"
    yield (b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
           b"2;a=b\r\nhe\r\nA\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n")
    yield b"HTTP/1.0 200\nServer: x\n\nhello"
    yield b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 120\r\n\r\nlater"
    yield b"HTTP/1.1 503\r\nRetry-After: Fri, 31 Dec 1999 23:59:59 GMT\r\n\r\n"
    for location in (b"http://user:word@[::1]:80/a?b#c", b"https://host", b"//host", b"/a", b"a"):
        yield b"HTTP/1.1 302 Found\r\nLocation: %s\r\n\r\n" % location
