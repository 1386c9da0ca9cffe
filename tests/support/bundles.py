"""Bundles as bytes, with whatever a test wants in them."""

import dataclasses
import zlib

import numpy as np

from rollreel.core.bundle import FIRST_LINE, KINDS
from rollreel.core.packing import pack, pack_plain, unpack


def record(value, *blobs, **changes):
    body = unpack(pack_plain(dataclasses.asdict(value))) | changes
    return framed({"kind": KINDS[type(value)], "body": body, "blobs": [*map(len, blobs)]}, *blobs)


def framed(header, *blobs):
    """With a right checksum, so that a reader gets as far as the contents."""
    header = header if isinstance(header, bytes) else pack(header)
    content = b"".join([header, *blobs])
    return len(header).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)


def bundle(*records):
    return FIRST_LINE + b"".join(records)


def trace(steps=5, **changes):
    return pack({"rewards": np.ones(steps), "actions": np.zeros(steps), "agents": {}} | changes)
