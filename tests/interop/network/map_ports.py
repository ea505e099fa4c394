"""A TCP port mapping like Docker's proxy: map_ports.py ADDRESS PORT=HOST[:PORT]..."""

import asyncio
import contextlib
import functools
import sys
from asyncio import StreamReader, StreamWriter


async def forward_stream(reader: StreamReader, writer: StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()


async def proxy_connection(
    host: str, port: str, reader: StreamReader, writer: StreamWriter
) -> None:
    with contextlib.closing(writer):
        inner_reader, inner_writer = await asyncio.open_connection(host, port)
        with contextlib.closing(inner_writer):
            await asyncio.gather(
                forward_stream(reader, inner_writer), forward_stream(inner_reader, writer)
            )


async def main(address: str, mappings: list[str]) -> None:
    servers = []
    for mapping in mappings:
        port, target = mapping.split("=")
        host, _, inner_port = target.partition(":")
        handler = functools.partial(proxy_connection, host, inner_port or port)
        servers.append(await asyncio.start_server(handler, address, int(port)))
    print("ready", flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


asyncio.run(main(sys.argv[1], sys.argv[2:]))
