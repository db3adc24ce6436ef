"""Message templates. A name is put into one as text, and can never change its structure."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, JsonValue

from beckon.events import Event
from beckon.venue.values import Plain, one_of

FIELDS = tuple(Event.model_fields)
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fields_of(event: Event) -> dict[str, Any]:
    return event.model_dump(mode="json")


def placeholders(template: str) -> Iterator[str]:
    return (match[1].lower() for match in _PLACEHOLDER.finditer(template))


def filled(template: str, fields: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    """
    >>> filled("{camera}/{zone}: {box}", {"camera": "{zone}", "zone": None, "box": [1, 2]})
    '{zone}/: [1, 2]'
    """

    def text(match: re.Match[str]) -> str:
        if (name := match[1].lower()) not in fields:
            return match[0]
        value = "" if fields[name] is None else fields[name]
        return escape(value if isinstance(value, str) else json.dumps(value))

    return _PLACEHOLDER.sub(text, template)


def structured(template: JsonValue, fields: Mapping[str, Any]) -> Any:
    """A value that is one placeholder and no more keeps its field's type."""
    if isinstance(template, dict):
        return {key: structured(value, fields) for key, value in template.items()}
    if isinstance(template, list):
        return [structured(value, fields) for value in template]
    if not isinstance(template, str):
        return template
    whole = _PLACEHOLDER.fullmatch(template)
    return fields[whole[1].lower()] if whole else filled(template, fields)


def is_json(template: JsonValue) -> bool:
    if not isinstance(template, str):
        return True
    with suppress(ValueError):
        return isinstance(json.loads(_PLACEHOLDER.sub("0", template)), dict | list)
    return False


def message(template: JsonValue, event: Event) -> str:
    """With no template, it is the event itself."""
    if template is None:
        return event.to_json()
    if not isinstance(template, str):
        return json.dumps(structured(template, fields_of(event)), ensure_ascii=False)
    return filled(template, fields_of(event), _in_json_text if is_json(template) else str)


def url_part(text: str) -> str:
    """Dots too, or a name of `..` would climb the path."""
    return quote(text, safe="") if text.strip(".") else text.replace(".", "%2E")


def topic_level(text: str) -> str:
    """
    >>> topic_level("Café #1/+")
    'Café %231%2F%2B'
    """
    return re.sub(r"[/+#%]|^\$", lambda match: quote(match[0], safe=""), text)


def _in_json_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def checked(template: str) -> str:
    for name in placeholders(template):
        one_of(name, FIELDS, "field")
    return template


def _typed(written: object) -> object:
    if isinstance(written, dict):
        if len(written) == 1 and None in written.values() and min(written) in FIELDS:
            raise ValueError("YAML reads a bare {…} as a mapping; put it in quotes")
        return {str(key): _typed(value) for key, value in written.items()}
    if isinstance(written, list):
        return list(map(_typed, written))
    if isinstance(written, Plain) and re.fullmatch(r"(?i)true|false|-?[\d.]+", written):
        with suppress(ValueError):
            return json.loads(written.lower())
    return checked(str(written)) if isinstance(written, str) else written


Text = Annotated[str, AfterValidator(checked)]
Arguments = Annotated[JsonValue, BeforeValidator(_typed)]
Template = Annotated[
    JsonValue, BeforeValidator(lambda own: _typed(str(own) if isinstance(own, str) else own))
]
"""A message that is only text stays so, or cue 1.10 would become cue 1.1."""
