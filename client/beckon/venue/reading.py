"""Reads a venue file, and names the line of each mistake. No message repeats a secret."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from beckon.sources.network import is_url
from beckon.venue.schema import Venue
from beckon.venue.templates import url_part
from beckon.venue.values import Entry, Plain, Surroundings, UnknownKey, one_of, quoted, spelling
from beckon_backend.errors import FaultsError, InputError
from beckon_backend.pack import Pack

_MOST_BYTES, _MOST_VALUES, _DEEPEST = 2**21, 200_000, 24
_SECRET = re.compile(r"\$(\$)?\{(file:)?([^{}]*)\}")
_ADVICE = {
    "model_type": "this should be a block of `key: value` lines, indented alike",
    "dict_type": "this should be a block of `NAME:` lines, indented alike",
    "list_type": "this should be a list, as in [a, b]",
    "tuple_type": "this should be a pair, as in [0.1, 0.5]",
    "string_type": "this should be text; if it has { or [, put it in quotes",
    "bool_parsing": "this should be true or false",
}
_Entry = TypeVar("_Entry", bound=Entry)


class VenueFile:
    """The file as it was when this was made. Every value is read as text, so `no` stays a name."""

    def __init__(self, path: Path) -> None:
        self.path, self._values = path, 0
        try:
            if not path.is_file():
                raise InputError(f"{path}: no such file")
            if path.stat().st_size > _MOST_BYTES:
                raise InputError(f"{path}: is over {_MOST_BYTES >> 20} MiB, and so no venue file")
            # What is copied from a web page is often indented with no-break spaces.
            root = yaml.compose(path.read_bytes().replace("\xa0".encode(), b" "), yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            raise InputError(_syntax_fault(path, error)) from None
        except yaml.YAMLError:
            raise InputError(f"{path}: is not UTF-8 text; save it as that") from None
        except RecursionError:
            raise InputError(f"{path}: is nested too deeply") from None
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}: has no cameras; begin it with `cameras:`")
        self._root = root

    def venue(self, gestures: Collection[str] | None = None) -> Venue:
        """Gestures are checked against those given. Without any, only their spelling is mended."""
        known = Pack.open().manifest.labels if gestures is None else gestures
        surroundings = Surroundings(self.path.absolute().parent, known, gestures is not None)
        venue = self._validated(Venue, self._plain(self._root), surroundings, ())
        if faults := [*self._unmatched_filters(venue)]:
            raise FaultsError(faults)
        return venue

    def part(self, key: str, model: type[_Entry], short_for: str) -> _Entry:
        """One top-level entry, which needs none of the others' secrets."""
        node = _child(self._root, key)
        written = self._plain(node[1]) if node else None
        written = written if isinstance(written, dict) else {short_for: written}
        return self._validated(model, written, Surroundings(self.path.absolute().parent), (key,))

    def _validated(
        self, model: type[_Entry], written: object, surroundings: Surroundings, at: tuple[str, ...]
    ) -> _Entry:
        try:
            return model.model_validate(written, context=surroundings)
        except ValidationError as error:
            errors = sorted(error.errors(), key=lambda own: own["type"] == "missing")
            faults = [self._fault((*at, *own["loc"]), own) for own in errors]
            raise FaultsError(faults) from None

    def _fault(self, place: Sequence[str | int], error: ErrorDetails) -> str:
        if isinstance(unknown := error["input"], UnknownKey):
            return self._at(place, f"there is no such key; {unknown.advice}")
        cause = _ADVICE.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        if error["type"] == "missing":
            lacking = place[-1] if isinstance(place[-1], str) else "a second number"
            cause = f"{lacking} is required"
        return self._at(place, cause.replace("Input should", "this should"))

    def _at(self, place: Sequence[str | int], cause: str) -> str:
        node: yaml.Node = self._root
        line, names = 1, []
        for step in place:
            if child := _child(node, step):
                line, node = child[0].start_mark.line + 1, child[1]
                names.append(str(step) if re.fullmatch(r"[^:@/]*", str(step)) else "…")
        return ": ".join(filter(None, [f"{self.path}:{line}", ".".join(names), cause]))

    def _unmatched_filters(self, venue: Venue) -> Iterator[str]:
        zones = {zone: None for camera in venue.cameras.values() for zone in camera.zones}
        for name, output in venue.outputs.items():
            for key, known in (("cameras", venue.cameras), ("zones", zones)):
                for written in getattr(output, key) or ():
                    try:
                        one_of(written, known, key[:-1])
                    except ValueError as error:
                        yield self._at(("outputs", name, key), str(error))

    def _plain(self, node: yaml.Node, depth: int = 0) -> Any:
        self._values = self._values + 1 if depth else 0
        if self._values > _MOST_VALUES or depth > _DEEPEST:
            raise self._error(node, "aliases make the file too large, or it is nested too deeply")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        is_bare = not node.style  # type: ignore[attr-defined]
        # YAML takes `!word` for a tag and `&word` for an anchor, either of which leaves no text.
        is_swallowed = is_bare and not node.value and node.end_mark.index > node.start_mark.index
        if is_swallowed or node.tag.startswith("!"):
            raise self._error(node, "put this in quotes; a secret is ${NAME} or ${file:PATH}")
        if is_bare and node.value in ("", "~", "null"):
            return None
        text = _SECRET.sub(lambda match: self._secret(node, match), node.value)
        return Plain(text) if is_bare and text == node.value else text

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        own, merged = dict[str, Any](), dict[str, Any]()
        for key, value_node in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "YAML reads a bare {…} as a mapping; put it in quotes")
            value = self._plain(value_node, depth + 1)
            if key.value == "<<" and isinstance(value, dict):
                merged |= value
            elif key.value in own:
                raise self._error(key, f"there is already an entry {quoted(key.value)}")
            else:
                own[key.value] = value
        return merged | own

    def _secret(self, node: yaml.Node, match: re.Match[str]) -> str:
        is_escaped, is_file, name = match.groups()
        if is_escaped:
            return match[0][1:]
        try:
            path = _secret_file(self.path, name)
            value = path.read_text("utf-8-sig").rstrip("\r\n") if is_file else os.environ[name]
        except KeyError:
            raise self._error(node, f"there is no environment variable {quoted(name)}") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8 text")
            raise self._error(node, f"cannot read the secret in {name}: {cause}") from None
        is_login = is_url(match.string) and "@" in match.string[match.end() :]
        is_whole = match.string[match.start() - 1] == "/" and match.string[match.end() :][:1] == "@"
        return ":".join(map(url_part, value.split(":", is_whole))) if is_login else value

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self.path}:{node.start_mark.line + 1}: {cause}")


def contents_of(path: Path) -> list[bytes | None]:
    """A venue file's bytes, and those of each file that it takes a secret from."""
    written = _bytes_of(path)
    secrets = _SECRET.findall((written or b"").decode(errors="replace"))
    names = dict.fromkeys(name for _, is_file, name in secrets if is_file)
    return [written, *(_bytes_of(_secret_file(path, name)) for name in names)]


def _bytes_of(path: Path) -> bytes | None:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_MOST_BYTES + 1)
    return None


def _secret_file(venue_file: Path, name: str) -> Path:
    return venue_file.parent / os.path.expanduser(name)


def _child(node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """The node that says where it is, and its value."""
    if isinstance(node, yaml.MappingNode):
        pairs = (pair for pair in node.value if isinstance(pair[0], yaml.ScalarNode))
        return next(
            (pair for pair in pairs if spelling(pair[0].value) == spelling(str(step))), None
        )
    for index, item in enumerate(node.value if isinstance(node, yaml.SequenceNode) else ()):
        if step == index or ((name := _child(item, "name")) and name[1].value == step):
            return item, item
    return None


def _syntax_fault(path: Path, error: yaml.MarkedYAMLError) -> str:
    """PyYAML's own text quotes the line, which may hold a password."""
    problem, mark = error.problem or "", error.problem_mark or error.context_mark
    if "\\t" in problem:
        cure = "indent with spaces, not tabs"
    elif "document" in problem:
        cure = "a venue file is one document; take out the `---`"
    elif "escape" in problem or "escape" in (error.context or ""):
        cure = "in double quotes a backslash escapes; use single quotes"
    else:
        cure = "check the indentation, and put in quotes a value that has any of {}[]:#*&!%@"
    where = f"{path}:{mark.line + 1}" if mark else str(path)
    return f"{where}: this is not YAML; {cure}"
