"""The venue file, as people write and save it."""

import json
import math
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from beckon.sources.network import Address
from beckon.venue.gateway import Shard
from beckon.venue.reading import VenueFile, contents_of
from beckon_backend.errors import InputError
from beckon_backend.pack import Pack
from serving import ROOT, beckon

LABELS = Pack.open().manifest.labels
CLEAN = """\
cameras:
  Café:
    url: rtsp://admin:${SECRET}@10.0.0.7/live
    rotation: 90
    mirrored: true
    gestures: [thumb_up, swipe_left]
    zones:
      stage:
        polygon: [[0, 0], [0.5, 0], [0.5, 1]]
        hand_px: [30, 120]
        hold: 1.5
        cooldown: 30
        wake: palm
  no: webcam
outputs:
  lights:
    type: udp
    host: 10.0.0.9
    port: 7000
    zones: [stage]
    max_age: 0.5
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2/#@:")

    def venue(text):
        (path := tmp_path / "venue.yaml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return VenueFile(path).venue(LABELS)

    return venue


def test_a_clean_file_means_what_it_says(read):
    venue = read(CLEAN)
    assert list(venue.cameras) == ["Café", "no"]
    camera = venue.cameras["Café"]
    assert camera.source("Café").address.password == "hunter2/#@:"
    assert camera.source("Café").place == "rtsp://10.0.0.7"
    settings = camera.settings()
    assert (settings.rotation, settings.mirror) == (90, True)
    assert settings.reported(LABELS) == ["palm", "thumb_up", "swipe_left"]
    stage = settings.zones["stage"]
    assert (stage.hand_px, stage.hold_s, stage.cooldown_s) == ((30, 120), 1.5, 30)
    assert venue.cameras["no"].source("no").webcam == 0
    assert venue.outputs["lights"].max_age == 0.5
    assert "hunter2" not in repr(venue) + repr(camera.source("Café"))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\xa0"),
        re.sub(r"(?m)^( {0}| {4}| {8})(\w+):", lambda key: key[0].upper(), CLEAN),
        CLEAN.replace("udp", "UDP").replace("true", "Yes").replace("palm", "Palm"),
        CLEAN.replace("[thumb_up, swipe_left]", "Thumb Up, swipe-left").replace(
            "max_age", "Max-Age"
        ),
        CLEAN.replace("1.5", "1,5 s").replace("wn: 30", "wn: 30s").replace("ge: 0.5", "ge: 500ms"),
        CLEAN.replace("[30, 120]", "[30px, 120 px]").replace("[0.5, 1]", "[50%, 100%]"),
        "---\nversion: 1\npage:\nserver: embedded\n" + CLEAN.replace("\n", "  # note\n"),
        CLEAN.replace("  lights:\n", "  - name: lights\n").replace("[stage]", "stage"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(read, saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("rotation", "rotaton", r":4: cameras.Café.rotaton: .*did you mean 'rotation'\?"),
        ("90", "45", r":4: cameras.Café.rotation: .*0, 90, 180 or 270"),
        ("thumb_up", "thumbs_up", r":6: .*did you mean 'thumb_up'\?"),
        ("[0.5, 1]", "[640, 720]", r":9: .*polygon.2.0: a corner is a fraction"),
        ("[30, 120]", "[120, 30]", r":8: .*smallest hand, then the largest"),
        ("30\n", "soon\n", r":12: .*cooldown: this is not a length of time"),
        ("SECRET", "MISSING", r":3: there is no environment variable 'MISSING'"),
        ("rtsp:", "rstp:", r":3: .*begins with rtsp://"),
        ("rtsp://admin:${SECRET}", "admin:hunter2", r":3: .*begins with rtsp://"),
        ("${SECRET}@10.0.0.7/live", "hunter2@ten dot oh", r":3: .*is not a URL such as"),
        ("    url: rtsp://admin:${SECRET}", "    rtsp://admin:hunter2", r":4: this is not YAML"),
        ("    url: rtsp://admin:${SECRET}@10.0.0.7/live", "    rtsp://a:hunter2@b:", "no such key"),
        ("${SECRET}@", "2024/hunter2@", r":3: .*has a / before an @"),
        ("rtsp://admin:${SECRET}@10.0.0.7/", "cam:554/?pwd=hunter2&", r":3: .*begins with rtsp"),
        ("rotation: 90", "password: !hunter2", r":4: put this in quotes"),
        ("rotation: 90", "password: &hunter2", r":4: put this in quotes"),
        ("  no:", "  Café:", r":14: there is already an entry 'Café'"),
        ("    mirrored", "\tmirrored", r":5: .*spaces, not tabs"),
        ("udp", "upd", r":16: outputs.lights: there is no type 'upd'; did you mean 'udp'"),
        ("    port: 7000\n", "", r":16: outputs.lights: port is required"),
        ("[stage]", "[stag]", r":20: .*did you mean 'stage'\?"),
        ("max_age: 0.5", "message: '{gestur}'", r":21: .*did you mean 'gesture'\?"),
        ("max_age: 0.5", "message: {gesture}", r":21: .*put it in quotes"),
        ("outputs:", "page: {host: 0.0.0.0}\noutputs:", r":15: page: .*needs a token"),
        ("outputs:", "journal: {retention: 30}\noutputs:", r":15: .*for days write 30d"),
        ("outputs:", "version: 2\noutputs:", r":15: version: this should be 1"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_repeats_no_password(read, old, new, said):
    with pytest.raises(InputError, match=said) as caught:
        read(CLEAN.replace(old, new))
    assert "hunter2" not in "".join(getattr(caught.value, "faults", [str(caught.value)]))


def test_secrets_come_from_files_and_paths_start_at_the_venue_file(read, tmp_path):
    (tmp_path / "key.txt").write_bytes(b"\xef\xbb\xbf0123\r\n")
    venue = read(
        "cameras: {a: {url: 'rtsp://b', username: me, password: '${file:key.txt}'}, b: hall.mp4}\n"
        "outputs: {log: {type: jsonl, path: out/events.jsonl}}"
    )
    assert venue.cameras["a"].source("a").address.url == "rtsp://me:0123@b"
    assert venue.cameras["b"].source("b").place == str(tmp_path / "hall.mp4")
    assert (venue.outputs["log"].path, venue.outputs["log"].max_age) == (
        tmp_path / "out/events.jsonl",
        math.inf,
    )


def test_a_rotated_secret_is_an_edit(tmp_path):
    (venue := tmp_path / "venue.yaml").write_text("cameras: {a: 'rtsp://me:${file:key.txt}@b'}")
    seen = [contents_of(venue)]
    for secret in ("old", "old", "new"):
        (tmp_path / "key.txt").write_text(secret)
        seen.append(contents_of(venue))
    assert seen[0] != seen[1] == seen[2] != seen[3]


def test_a_file_that_aliases_would_make_huge_is_refused(read):
    levels = [f"  k{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="too large"):
        read("\n".join(["cameras:", "  k0: &a0 x", *levels]))


@given(st.text(st.characters(categories=["L", "N", "P", "S"], exclude_characters="%/"), min_size=1))
def test_any_password_can_be_pasted_into_a_url(password):
    address = Address.parse(f"rtsp://admin:{password}@cam.local:554/live")
    assert (address.password, address.shown) == (password, "rtsp://cam.local:554")
    assert Address.parse(address.url) == address


@given(st.text(min_size=1), st.integers(1, 9))
def test_each_camera_belongs_to_one_shard(name, of):
    assert sum(Shard(number, of).has(name) for number in range(of)) == 1


def test_the_command_lists_every_mistake(tmp_path):
    (file := tmp_path / "v.yaml").write_text(
        "cameras:\n  a: {url: webcam, miror: true, rotation: 7}"
    )
    done = beckon("watch", file)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)


def test_the_examples_are_venues_and_fit_the_published_schema(read, monkeypatch):
    schema = json.loads((ROOT / "docs/venue.schema.json").read_text())
    pages = (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
    blocks = [
        own for page in pages for own in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    venues = [own for own in blocks if re.search(r"^cameras:", own, re.M)]
    venues += [f"cameras: {{door: webcam}}\n{own}" for own in blocks if own.startswith("outputs:")]
    assert len(venues) >= 3
    for text in venues:
        for name in re.findall(r"\$\{(\w+)\}", text):
            monkeypatch.setenv(name, "a secret that is long enough")
        assert read(text).cameras
        jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"cameras": {"a": {"url": "webcam", "rotaton": 90}}}, schema)


def test_a_cue_stays_text_and_a_login_may_be_one_secret(read, monkeypatch):
    monkeypatch.setenv("LOGIN", "admin:a:b")
    venue = read(
        CLEAN.replace("max_age: 0.5", "message: 1.10").replace("admin:${SECRET}", "${LOGIN}")
    )
    assert venue.outputs["lights"].message == "1.10"
    assert venue.cameras["Café"].source("a").address[1:3] == ("admin", "a:b")
