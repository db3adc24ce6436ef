"""A server's plain HTTP port: its metrics, and the answers that probes and proxies need."""

from aiohttp import web

from beckon.server.embedded import EmbeddedServer
from beckon.web import live, metrics_response


def status_app(server: EmbeddedServer) -> web.Application:
    def verdict(refusing: int, is_refusing: bool, why: str) -> web.Response:
        if not server.is_working:
            return web.Response(status=503, text="not working\n")
        return web.Response(
            status=refusing if is_refusing else 200, text=f"{why if is_refusing else 'ready'}\n"
        )

    async def metrics(_: web.Request) -> web.Response:
        return metrics_response(await server.metrics())

    async def ready(_: web.Request) -> web.Response:
        return verdict(503, server.is_draining, "draining")

    async def accepting(_: web.Request) -> web.Response:
        """To HAProxy, 404 means that a server keeps its streams and is given no more."""
        why = "draining" if server.is_draining else "full"
        return verdict(404, server.is_draining or server.health.room <= 0, why)

    app = web.Application()
    routes = {"/metrics": metrics, "/live": live, "/ready": ready, "/accepting": accepting}
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    return app
