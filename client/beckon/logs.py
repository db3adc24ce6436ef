"""The log's two forms: lines for people, and JSON for a collector."""

import json
import logging
from datetime import UTC, datetime
from typing import Literal

LogForm = Literal["text", "json"]
_SUBJECTS = ("camera", "output")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "message": record.getMessage(),
            **{name: getattr(record, name) for name in _SUBJECTS if hasattr(record, name)},
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def log_as_service(form: LogForm) -> None:
    """Only Beckon's own logger says more than warnings, since libraries repeat whole URLs."""
    text = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S")
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if form == "json" else text)
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("beckon").setLevel(logging.INFO)
    # It would log each malformed request that it is sent, with the request.
    logging.getLogger("aiohttp.server").addFilter(
        lambda record: "Error handling request" not in str(record.msg)
    )
