"""Teaching from beginning to end: a folder of examples in, a pack and a report out."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from beckon_backend.contract import NO_GESTURE, Settings
from beckon_backend.errors import InputError
from beckon_backend.manifest import StreamingManifest
from beckon_backend.pack import DEFAULT_PACK, Pack
from beckon_backend.runtime import cores, load_networks
from beckon_build.teaching.choosing import Chooser, Skipped, kind_of
from beckon_build.teaching.contact_sheet import SHEET_FILE, write_contact_sheet
from beckon_build.teaching.eyes import Eyes
from beckon_build.teaching.folder import Entry, label_for, read_folder
from beckon_build.teaching.hushing import Heard, listen, merged
from beckon_build.teaching.learning import Learner
from beckon_build.teaching.lessons import Lesson, Site, read_lessons, write_lessons
from beckon_build.teaching.packing import check_replaceable, untaught, writing_pack
from beckon_build.teaching.reference import Reference
from beckon_build.teaching.report import Hushing, Report, results_of, warnings_of
from beckon_build.teaching.viewing import Viewed, view

Tell = Callable[[str, float, float, str], None]
"""Is given a piece of work's name, how much of it is done, of how much, and a note."""
_Found = TypeVar("_Found")
_AS_FILMED = Settings()
_HUSHING_ROUNDS, _MOST_CAUSES = 4, 3


def teach(
    folder: Path,
    out: Path,
    pack: str | Path = DEFAULT_PACK,
    *,
    held: Collection[str] = (),
    moving: Collection[str] = (),
    settings: Settings = _AS_FILMED,
    tell: Tell = lambda *_: None,
) -> Report:
    """Write to `out` a pack with the gestures of `pack`, and one for each subfolder of `folder`.

    `held` and `moving` name gestures whose kind is not to be guessed. Of `settings`, the rotation
    and the mirror apply to every file.
    """
    source = Pack.open(pack)
    if not isinstance(source.manifest, StreamingManifest):
        raise InputError(f"{pack}: is a window pack; only a streaming pack can be taught")
    check_replaceable(out)
    gestures, loose = read_folder(folder, source.manifest.labels)
    are_moving = _kinds_known(source.manifest, list(gestures), held, moving)
    earlier, site = read_lessons(source.folder) if source.is_taught else ([], Site())
    classroom = _Classroom(source, untaught(source.manifest), settings, tell)
    classroom.skipped += [Skipped(own.name, "is in no gesture's subfolder") for own in loose]

    quiet, lessons = gestures.pop(NO_GESTURE, None), {own.label: own for own in earlier}
    for label, entries in gestures.items():
        lessons[label] = classroom.lesson(label, entries, lessons.get(label), are_moving.get(label))
    heard = classroom.listen(classroom.base, quiet or [], NO_GESTURE)
    if quiet is not None and not (heard or gestures):
        raise classroom.nothing_in(NO_GESTURE, quiet)

    tell("Learning", 0, 2, "fitting")
    site = merged([site, *(own.site for own in heard)])
    learner = Learner(classroom.base, classroom.reference, list(lessons.values()), site)
    readable = [entry for entry in quiet or () if entry.name in {own.name for own in heard}]
    manifest, site, left = classroom.hush(learner, readable)
    tell("Learning", 1, 2, "cross-validating")
    results = results_of(learner)
    warnings = list(warnings_of(learner, manifest, results))
    with writing_pack(out, source, manifest) as partial_pack:
        write_lessons(partial_pack, learner.lessons, site)
        write_contact_sheet(partial_pack, learner.lessons, heard)
    hushing = Hushing(len(heard), sum(len(own.triggers) for own in heard), left) if heard else None
    return Report(out, out / SHEET_FILE, results, hushing, sorted(classroom.skipped), warnings)


def _kinds_known(
    manifest: StreamingManifest, labels: list[str], held: Collection[str], moving: Collection[str]
) -> dict[str, bool]:
    """For each gesture whose kind is settled, whether it moves."""
    known = {label: label in manifest.moving_labels for label in manifest.labels}
    for name, is_moving in (*((own, False) for own in held), *((own, True) for own in moving)):
        if (label := label_for(name, labels)) not in labels or label == NO_GESTURE:
            raise InputError(f"no gesture's subfolder is named {name!r}")
        if known.setdefault(label, is_moving) != is_moving:
            raise InputError(f"{label} is already a {'held' if is_moving else 'moving'} gesture")
    return known


class _Classroom:
    """Reads files with one pack's networks, and notes those that it cannot use."""

    def __init__(
        self, source: Pack, base: StreamingManifest, settings: Settings, tell: Tell
    ) -> None:
        self.base, self.reference = base, Reference.read(source.folder, base)
        self._eyes = Eyes(base, load_networks(source, base.all_networks))
        self._settings, self._tell = settings, tell
        self.skipped: list[Skipped] = []

    def lesson(
        self, label: str, entries: list[Entry], earlier: Lesson | None, is_moving: bool | None
    ) -> Lesson:
        """New examples are added to any earlier ones. A file that is met again counts once."""
        look = partial(view, self._eyes, self.reference, settings=self._settings)
        files = dict[str, Viewed]()
        for viewed in self._each(label, look, entries):
            if (first := files.setdefault(viewed.digest, viewed)) is not viewed:
                self.skipped.append(Skipped(viewed.name, f"is a copy of {first.name}"))
        lesson = earlier or Lesson(label, kind_of(list(files.values()), is_moving), [])
        chooser = Chooser(self._eyes, self.reference)
        examples = chooser.examples(list(files.values()), lesson.kind)
        self.skipped += chooser.skipped
        examples += [own for own in lesson.examples if own.facts.digest not in files]
        if not examples:
            raise self.nothing_in(label, entries)
        return replace(lesson, examples=examples)

    def listen(self, manifest: StreamingManifest, entries: list[Entry], work: str) -> list[Heard]:
        hear = partial(
            listen, manifest, self._eyes.networks, self.reference, settings=self._settings
        )
        return self._each(work, hear, entries)

    def hush(self, learner: Learner, entries: list[Entry]) -> tuple[StreamingManifest, Site, int]:
        """Veto what still fires, and try again. Also returns how many events are left."""
        site, manifest = learner.site, learner.manifest(learner.site)
        for round_ in range(1, _HUSHING_ROUNDS + 1):
            heard = self.listen(manifest, entries, f"Checking {NO_GESTURE}")
            left = sum(len(own.triggers) for own in heard)
            if not left or round_ == _HUSHING_ROUNDS:
                break
            site = merged([site, *(replace(own.site, shapes=[], trails=[]) for own in heard)])
            manifest = learner.manifest(site)
        return manifest, site, left

    def nothing_in(self, label: str, entries: list[Entry]) -> InputError:
        names = {entry.name for entry in entries}
        causes = [f"{name}: {reason}" for name, reason in self.skipped if name in names]
        if len(causes) > _MOST_CAUSES:
            causes[_MOST_CAUSES:] = [f"and {len(causes) - _MOST_CAUSES} more"]
        why = "; ".join(causes) or "its folder is empty"
        return InputError(f"{label} has too few examples: none is usable ({why})")

    def _each(
        self, work: str, read: Callable[[Entry], _Found], entries: Sequence[Entry]
    ) -> list[_Found]:
        found, pool = [], ThreadPoolExecutor(cores())
        try:
            futures = [pool.submit(read, entry) for entry in entries]
            for done, (entry, future) in enumerate(zip(entries, futures, strict=True)):
                self._tell(work, done, len(entries), f"{done} of {len(entries)} files")
                try:
                    found.append(future.result())
                except (InputError, OSError) as error:
                    reason = getattr(error, "strerror", None) or str(error)
                    self.skipped.append(Skipped(entry.name, reason))
        finally:
            pool.shutdown(cancel_futures=True)
        if entries:
            self._tell(work, len(entries), len(entries), f"{len(entries)} files")
        return found
