"""The page's routes."""

import asyncio
from pathlib import Path

from aiohttp import web

from beckon.venue.gateway import Gateway
from beckon.venue.journal import Query, records
from beckon.venue.page import guide
from beckon.venue.page.feed import Feed
from beckon.venue.page.guard import Guard
from beckon.venue.page.previews import Previews
from beckon.venue.schema import Page

_STATIC = Path(__file__).with_name("static")
_RECENT_EVENTS = 30


def page_app(gateway: Gateway, page: Page) -> web.Application:
    async def index(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def recent(_: web.Request) -> web.Response:
        found = records(gateway.dispatcher.journal.path, Query(last=_RECENT_EVENTS))
        events = [record.event for record in await asyncio.to_thread(list, found)]
        return web.json_response([event.model_dump(mode="json") for event in events])

    async def drawing(request: web.Request) -> web.Response:
        if (gesture := request.match_info["gesture"]) not in guide.DRAWN:
            raise web.HTTPNotFound
        picture = await asyncio.to_thread(guide.drawing, gesture)
        return web.Response(body=picture, content_type="image/png")

    app = web.Application()
    Guard(page, app)
    app.add_routes(
        [
            web.get("/", index),
            web.get("/feed", Feed(gateway).handle),
            web.get("/pictures", Previews(gateway).handle),
            web.get("/recent", recent),
            web.get("/guide/{gesture}.png", drawing),
            web.static("/static", _STATIC),
        ]
    )
    return app
