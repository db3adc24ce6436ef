"""Beckon: hand gestures from many cameras, as events. docs/api.md is the guide."""

from beckon.aio import AsyncCamera, AsyncClient
from beckon.events import Event, Update
from beckon.sync import Camera, Client
from beckon_backend.contract import Settings, TrackState, Zone
from beckon_backend.errors import BeckonError, InputError, ServerError, ServerFullError
from beckon_backend.geometry import Box

__all__ = [
    "AsyncCamera",
    "AsyncClient",
    "BeckonError",
    "Box",
    "Camera",
    "Client",
    "Event",
    "InputError",
    "ServerError",
    "ServerFullError",
    "Settings",
    "TrackState",
    "Update",
    "Zone",
]
