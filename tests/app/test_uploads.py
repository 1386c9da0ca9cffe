import dataclasses
import io
import itertools
import math
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from starlette.testclient import TestClient

from rollreel import limits
from rollreel.app import create_app
from rollreel.app.routes import uploads
from rollreel.core.bundle import Receipt
from rollreel.core.episode import Episode, Footage, Run, View, new_id
from rollreel.core.trace import Trace
from rollreel.library.access.accounts import add_account
from rollreel.library.access.credentials import create_token
from rollreel.library.episodes import get_episode, get_episodes, media_path
from rollreel.library.library import Library
from rollreel.video.ffmpeg import find_ffmpeg
from tests.support.bundles import bundle, record, trace
from tests.support.commands import wait_for
from tests.support.server import serving
from tests.support.stock import episode, painted_footage, stock


@pytest.fixture
def film(tmp_path):
    footage, (video, poster) = painted_footage(episode(), tmp_path / "film.mp4")
    return footage.views[0], video.read_bytes(), poster


def footage_of(each, view, *blobs, **changes):
    view = dataclasses.replace(view, **changes)
    return record(Footage(episode=each.id, views=(view,)), *blobs)


def upload(client, *records):
    answer = client.post("/api/uploads", content=bundle(*records))
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_an_upload_is_stored_once_as_an_upload(client, library, film, each_database):
    sent = episode(job=new_id(), seed=2**100)
    records = record(Run("a", {"lr": 1})), footage_of(sent, *film), record(sent, trace())
    assert [upload(client, *records) for _ in range(2)] == [
        {"stored": 1, "refused": []},
        {"stored": 0, "refused": []},
    ]
    stored = get_episode(library, sent.id)
    assert (stored.origin, stored.job, stored.seed) == ("upload", None, str(2**100))
    assert media_path(library, sent.id, "video").read_bytes() == film[1]
    assert not list(library.spool.folder.iterdir())


def test_a_wrong_record_is_refused_alone(client, library):
    for changes, packed, message in [
        ({"id": "../../etc"}, trace(), "not an episode id"),
        ({"run": "a\0"}, trace(), "not text"),
        ({"created_at": 1e18}, trace(), "1970"),
        ({"checkpoint": 2**63}, trace(), "checkpoint must be"),
        ({"return_": math.nan}, trace(), "not finite"),
        ({"metrics": {"a": "inf"}}, trace(), "metrics.a"),
        ({"params": {"a": np.ones(2)}}, trace(), "only JSON"),
        ({"tags": ["x" * 101]}, trace(), "at most 100"),
        ({"recipe": {"lens": {"fps": 30, "stride": 0}}}, trace(), "recipe"),
        ({}, b"\x80\x04pickle", "cannot be read"),
        ({}, trace(signals={"v": np.ones(2)}), "does not match its steps"),
        ({}, trace(signals={"\0": np.ones(6)}), "not text"),
        ({}, trace(observations=np.empty((6, 10**8, 0))), "unpacks to more"),
        ({}, trace(agents={"a": trace(agents={"b": trace()})}), "agents of its own"),
    ]:
        receipt = upload(client, record(episode(), packed, **changes), record(episode(), trace()))
        assert receipt["stored"] == 1 and message in receipt["refused"][0]


def test_media_must_be_what_it_says(client, library, film, tmp_path):
    view, video, poster = film
    upload(client, record(sent := episode(), trace()))
    Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")

    def converted(name, *options):
        command = [find_ffmpeg(), "-v", "error", "-i", "film.mp4", *options, name]
        subprocess.run(command, check=True)
        return (tmp_path / name).read_bytes()

    pictures = video.index(b"mdat") + 4
    for blobs, changes, message in [
        ((b"#EXTM3U\nfilm.mp4\n", poster), {}, "not an mp4"),
        ((converted("a.mkv", "-c", "copy"), poster), {}, "not an mp4"),
        ((converted("b.mp4", "-c:v", "mpeg4"), poster), {}, "not H.264"),
        ((video[:-200], poster), {}, "cannot be read"),
        ((video[:pictures].ljust(len(video), b"\xff"), poster), {}, "cannot be read"),
        ((video, png.getvalue()), {}, "not a JPEG"),
        ((video, poster[: len(poster) // 2]), {}, "not a JPEG"),
        ((video,), {}, "number of files"),
        ((video, poster), {"frames": 7}, "view states"),
        ((video, poster), {"width": view.width + 7}, "view states"),
        ((video, poster), {"fps": 20}, "view states"),
    ]:
        assert message in upload(client, footage_of(sent, view, *blobs, **changes))["refused"][0]
    assert get_episode(library, sent.id).video.state == "none"


@pytest.mark.slow
def test_uploaders_add_only_to_their_own_episodes(library, film, each_database):
    app = create_app(Library(dataclasses.replace(library.settings, auth=True)))

    def signed_in(name):
        account = add_account(library, name, "member", "a long password")
        token = create_token(library, account, "node", upload_only=True)
        return TestClient(app, headers={"Authorization": f"Bearer {token}"})

    owner, other = signed_in("owner"), signed_in("other")
    (local,) = stock(library, [episode(origin="import", key="local")])
    upload(owner, record(own := episode(key="own")))
    for each in own, local:
        receipt = upload(other, footage_of(each, *film), record(each, seed=7))
        assert receipt["stored"] == 0 and len(receipt["refused"]) == 2
    assert [(e.seed, e.views) for e in get_episodes(library, [own.id, local.id])] == [
        (None, {})
    ] * 2
    assert other.post("/api/uploads/keys", json={"keys": ["own"]}).json()["own"][0] == ""

    upload(owner, footage_of(own, *film), record(own, seed=1))
    upload(owner, footage_of(own, *film, name="later"), record(own, seed=2))
    assert [(e.seed, [*e.views]) for e in get_episodes(library, [own.id])] == [("1", ["main"])]
    assert len(list(library.settings.home.rglob("*.mp4"))) == 1


def test_what_is_no_whole_bundle_stores_nothing(client, library, monkeypatch):
    whole = bundle(record(sent := episode()), record(episode()))
    for body in b"", b"PK\x03\x04", whole[:-1], whole.replace(b"\n", b"9\n", 1):
        assert client.post("/api/uploads", content=body).status_code == 400
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", len(whole) - 1)
    for body in whole, iter([whole]):
        assert client.post("/api/uploads", content=body).status_code == 413
    assert not get_episodes(library, [sent.id]) and not list(library.spool.folder.iterdir())


@pytest.mark.slow
def test_the_gallery_answers_while_uploads_queue(library, monkeypatch):
    go_on = threading.Event()
    monkeypatch.setattr(uploads, "receive", lambda *_: go_on.wait(60) and Receipt(0, []))
    monkeypatch.setattr(limits, "MAX_OPEN_UPLOADS", many := 45)  # more than the app's threads
    with serving(library) as address, ThreadPoolExecutor(many) as pool, httpx.Client() as http:

        def send():
            return http.post(f"{address}/api/uploads", content=bundle(), timeout=60).status_code

        sending = [pool.submit(send) for _ in range(many)]
        try:
            wait_for(lambda: len(uploads._open) == many)
            assert (http.get(address, timeout=30).status_code, send()) == (200, 503)
        finally:
            go_on.set()
        assert {each.result() for each in sending} == {200}


ODD = [None, True, 0, 1, -1, 4, 6, 2**31 - 1, 2**63, 10**400, 1.7e308, -1.7e308, 5e-324, math.nan]
ODD += ["", " ", "nan", "\0", "<b>", "😀" * 500, b"x", "success", "error"]
ODD += [
    np.full(shape, x)
    for shape in [0, 1, 5, 6, (5, 2), (6, 2), (6, 0)]
    for x in (1e308, math.nan, True)
]
odd = st.recursive(
    st.sampled_from(ODD),
    lambda inner: (
        st.lists(inner, max_size=2)
        | inner.map(lambda one: [one] * 5)
        | inner.map(lambda one: [one] * 6)
        | st.dictionaries(st.sampled_from(["a", "", "return", "action", "discount", 1]), inner)
    ),
    max_leaves=3,
)
FIELDS = [
    (kind, name) for kind in (Episode, Trace, View, Run) for name in kind.__dataclass_fields__
]


@pytest.mark.slow
def test_no_value_in_any_field_gives_a_500(client, film, each_database):
    view, video, poster = film

    @given(st.sampled_from(FIELDS), odd)
    def check(field, value):
        def changes(kind):
            return {field[1]: value} if kind is field[0] else {}

        sent = episode()
        records = [
            record(Run("a"), **changes(Run)),
            record(sent, trace(**changes(Trace)), **changes(Episode)),
        ]
        if field[0] is View:
            views = [vars(view) | changes(View)]
            records.append(record(Footage(episode=sent.id), video, poster, views=views))
        if not upload(client, *records)["refused"]:
            assert client.get(f"/e/{sent.id}").status_code == 200

    check()


def one_of(*values):
    return st.sampled_from(values)


numbers = one_of(None, 0, 1.7e308, -1.7e308, 5e-324)
names = one_of("", " ", "return", "<b>", "".join(map(chr, range(0x20000, 0x20000 + 500))))
extreme_fields = st.fixed_dictionaries(
    {
        "created_at": one_of(0, 32_503_679_999),
        "seed": one_of(1, limits.MAX_SEED, None),
        "length": one_of(5, None, 0, 2**31 - 1),
        "outcome": one_of("failure", "success", "unknown"),
        "return_": numbers,
        "is_window": one_of(False, False, True),
        "params": st.dictionaries(names, numbers | one_of(10**400, [[]], "x" * 9000), max_size=1),
        **dict.fromkeys(["env", "reason", "rule"], names),
        **dict.fromkeys(["metrics", "agents"], st.dictionaries(names, numbers, max_size=2)),
    }
)
fills = one_of(1e308, -1e308, math.nan, math.inf, 0.0)
series = st.builds(np.full, one_of(6, (6, 2), (6, 0), (6, 2, 2)), fills | st.booleans())
extreme_traces = st.fixed_dictionaries(
    {
        "rewards": st.builds(np.full, st.just(5), fills),
        "actions": series.map(lambda values: values[:5]) | one_of([], [b"x"] * 5),
        "signals": st.dictionaries(names, series | one_of([{1: 10**400}] * 6), max_size=2),
        "last_observation": st.builds(np.full, one_of(1, 512), fills),
    }
)


@pytest.mark.slow
def test_the_most_extreme_uploads_break_no_page(client, each_database):
    checkpoints = itertools.cycle([0, 2**63 - 1])

    @settings(max_examples=30, phases=[Phase.generate])
    @given(extreme_fields, extreme_traces)
    def check(fields, steps):
        sent = episode(checkpoint=next(checkpoints), **fields)
        assert upload(client, record(sent, trace(**steps))) == {"stored": 1, "refused": []}
        for path in f"/e/{sent.id}", f"/api/episodes/{sent.id}/trace":
            assert client.get(path).status_code == 200

    check()
    (run,) = client.get("/api/runs").json()["runs"]
    paths = ["/", "/?layout=table", "/runs", f"/runs/{run['id']}", "/modes?run=a"]
    paths += ["/diff?a=a@0&b=a@all", "/api/diff?a=a@0&b=a@all", "/api/episodes.csv"]
    for path in [*paths, "/api/commands/report.html?run=a"]:
        assert client.get(path).status_code == 200, path


@pytest.mark.slow
def test_no_other_request_of_a_remote_gives_a_500(client, library, each_database):
    stock(library, [episode()])
    paths = ["uploads/count", *(f"commands/{n}" for n in ("survey", "trace", "diff", "gaps"))]

    @settings(max_examples=25)
    @given(
        st.sampled_from(paths), st.sampled_from(["a", "\0", "a@\0", "a@" + "9" * 30]) | st.text()
    )
    def check(path, text):
        for names in ["run"], ["id", "a", "b", "report"]:
            assert client.get(f"/api/{path}", params=dict.fromkeys(names, text)).status_code < 500
        assert client.post("/api/uploads/keys", json={"keys": [text]}).status_code < 500

    check()
