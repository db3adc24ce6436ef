"""Runs a small web application on the event loop."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from beckon.server.listener import bracketed, cannot_listen


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int, purpose: str) -> AsyncIterator[str]:
    """Gives its URL. Nothing is logged, since a URL may hold a token."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise cannot_listen(f"{port} for {purpose}", error) from error
        yield f"http://{bracketed(host)}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def metrics_response(text: bytes) -> web.Response:
    return web.Response(
        body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    )


async def live(_: web.Request) -> web.Response:
    return web.Response(text="live\n")
