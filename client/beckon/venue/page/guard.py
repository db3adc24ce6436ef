"""Who may see the cameras."""

import hashlib
import hmac

from aiohttp import web
from aiohttp.typedefs import Handler

from beckon.server.listener import is_loopback
from beckon.venue.schema import Page

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_COOKIE_LIFE_S = 30 * 86400


class Guard:
    """Any site can make a browser ask loopback for things, so the host and origin count too."""

    def __init__(self, page: Page, app: web.Application) -> None:
        self._token = page.token.get_secret_value() if page.token else ""
        self._origins = {origin.rstrip("/").casefold() for origin in page.origins}
        app.middlewares.append(self._admit)
        app.on_response_prepare.append(self._add_headers)

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        origin = request.headers.get("Origin", "").casefold()
        is_own = not origin or origin.partition("://")[2] == request.host.casefold()
        if not (is_own or self._is_exhibit(request)):
            raise web.HTTPForbidden(text="List this site under page.origins, to read /feed.\n")
        if not self._token:
            if not is_loopback(request.url.host or ""):
                raise web.HTTPForbidden(text="Without a token, this page is only for localhost.\n")
            return await handler(request)
        cookie = f"beckon_{request.url.port}"  # a browser shares cookies among a host's ports
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        # A + in a token that was pasted into the address bar arrives as a space.
        typed = request.query.get("token", "")
        offered = [*map(_digest, (bearer, typed, typed.replace(" ", "+")))]
        offered.append(request.cookies.get(cookie, ""))
        if not any(
            own.isascii() and hmac.compare_digest(own, _digest(self._token)) for own in offered
        ):
            raise web.HTTPUnauthorized(text="Add ?token=TOKEN to the address.\n")
        if typed and request.path == "/":
            response = web.Response(status=303, headers={"Location": "./"})
            response.set_cookie(
                cookie, _digest(self._token), max_age=_COOKIE_LIFE_S, httponly=True, samesite="Lax"
            )
            return response
        return await handler(request)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)
        if self._is_exhibit(request):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]

    def _is_exhibit(self, request: web.Request) -> bool:
        origin = request.headers.get("Origin", "").casefold()
        return request.path == "/feed" and origin in self._origins


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
