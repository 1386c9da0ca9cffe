import dataclasses

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rollreel.core.bundle import BundleWriter, DamagedBundleError, read_bundle
from rollreel.core.episode import Episode, Footage, Run, View
from rollreel.core.packing import Allowance, pack, unpack_within
from rollreel.core.trace import Ending, Trace
from rollreel.errors import InputError
from rollreel.recording.filming import VideoOptions
from tests.support.bundles import bundle, framed, record

contents = st.lists(st.tuples(st.text(), st.lists(st.binary(), max_size=3)), min_size=1, max_size=4)
values = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.sampled_from(["run", "footage"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


def read(path, data, **options):
    """The names and blobs before any fault, and the fault."""
    path.write_bytes(data)
    found = []
    try:
        for each in read_bundle(path, **options):
            found.append((each.body.get("name"), [blob.read() for blob in each.blobs]))
    except InputError as error:
        return found, error
    return found, None


def as_bytes(written):
    return bundle(*(record(Run(name), *blobs) for name, blobs in written))


@given(written=contents)
def test_what_is_written_is_read(tmp_path, written):
    (path := tmp_path / "a").unlink(missing_ok=True)
    writer = BundleWriter(path)
    for name, blobs in written:
        writer.append(Run(name), blobs)
    writer.close()
    assert read(path, path.read_bytes(), must_be_whole=True) == (written, None)


@given(written=contents, data=st.data())
def test_a_cut_costs_only_the_last_record(tmp_path, written, data):
    lost = data.draw(st.integers(1, len(as_bytes(written)) - len(as_bytes(written[:-1])) - 1))
    cut = as_bytes(written)[:-lost]
    assert read(tmp_path / "a", cut) == (written[:-1], None)
    assert isinstance(read(tmp_path / "a", cut, must_be_whole=True)[1], DamagedBundleError)


@given(written=contents, data=st.data())
def test_a_changed_byte_is_noticed_and_never_read(tmp_path, written, data):
    changed = bytearray(as_bytes(written))
    changed[data.draw(st.integers(len(bundle()), len(changed) - 1))] ^= data.draw(
        st.integers(1, 255)
    )
    found, fault = read(tmp_path / "a", changed, must_be_whole=True)
    assert fault and found == written[: len(found)]


@given(header=st.binary() | st.fixed_dictionaries(dict.fromkeys(["kind", "body", "blobs"], values)))
def test_any_header_is_a_record_or_damage(tmp_path, header):
    found, fault = read(tmp_path / "a", bundle(framed(header)), must_be_whole=True)
    assert len(found) == 1 or isinstance(fault, DamagedBundleError)


def nested_tuples(depth):
    packed = pack([])
    for _ in range(depth):
        packed = msgpack.packb([msgpack.ExtType(3, packed)])
    return packed


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (nested_tuples(2000), "nested"),
        (b"\x91" * 100 + b"\x90", "nested"),
        (pack(np.empty((999_999_999, 0))), "unpacks to more"),
        (pack([[]] * 200_000), "unpacks to more"),
        (b"\xdd\x00\x0f\x00\x00", "cut off"),
        (msgpack.packb(msgpack.ExtType(1, b"|O 1\n12345678")), "plain data"),
    ],
    ids=range(6),
)
def test_few_bytes_cannot_stand_for_much(packed, message):
    with pytest.raises(ValueError, match=message):
        unpack_within(packed, Allowance(1_000_000))


@pytest.mark.parametrize("kind", [Run, Episode, Footage, View, Trace, Ending, VideoOptions])
def test_every_field_has_a_stored_name(kind):
    assert sorted(kind.STORED.values()) == sorted(each.name for each in dataclasses.fields(kind))
