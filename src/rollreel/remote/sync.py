"""Sending the spool to a server. `main` is the sync process; see core/spool.py.

A bundle leaves the spool only when the server has all of it.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rollreel import limits
from rollreel.core.bundle import (
    FIRST_LINE,
    Blob,
    DamagedBundleError,
    NewerBundleError,
    Receipt,
    Record,
    read_bundle,
)
from rollreel.core.spool import Spool, run_sync_process
from rollreel.core.units import counted
from rollreel.errors import InputError, NotFoundError, disk_errors
from rollreel.remote.client import PATIENT, Client, ServerError
from rollreel.settings import Settings

# Small enough that a broken connection costs little, and that one upload keeps none waiting.
PART_BYTES = 16 * 2**20
PART_RECORDS = 500
PART_VIDEOS = 25
_SHOWN_REFUSALS = 10


@dataclass
class _Part:
    """Neighbouring records, which travel as a bundle of their own. It can be read again."""

    records: list[Record] = field(default_factory=list)
    size: int = len(FIRST_LINE)
    videos: int = 0

    def add(self, record: Record) -> None:
        self.records.append(record)
        self.size += record.whole.size
        self.videos += record.kind == "footage"

    def has_room(self, record: Record) -> bool:
        is_few = len(self.records) < PART_RECORDS and self.videos < PART_VIDEOS
        return is_few and self.size + record.whole.size <= PART_BYTES

    def __iter__(self) -> Iterator[bytes]:
        yield FIRST_LINE
        first = self.records[0].whole
        yield from Blob(first.path, first.offset, self.size - len(FIRST_LINE)).chunks()


def send_spool(client: Client, spool: Spool) -> int:
    """Send the waiting bundles in order, and return how many episodes were new."""
    stored = 0
    with disk_errors(spool.folder):
        for bundle in spool.waiting():
            # Another process may send the same bundle, and delete it, at any moment.
            with contextlib.suppress(FileNotFoundError):
                receipt = _send_bundle(client, bundle)
                stored += receipt.stored
                if receipt.refused:
                    spool.refuse(bundle, receipt.refused)
                else:
                    spool.retire(bundle)
    return stored


def send_on_command(settings: Settings, show: Callable[[str], None]) -> list[str]:
    """`rollreel sync`, which tries the refused bundles too. Returns lines on what was refused."""
    spool = Spool(settings.recording_home)
    with Client(settings) as client, disk_errors(spool.folder):
        spool.offer_refused_again()
        if not spool.waiting():
            show(f"Nothing waits in {spool.folder}.")
        try:
            show(f"Sent {counted(send_spool(client, spool), 'new episode')} to {client.address}.")
        except ServerError as error:
            raise ServerError(f"{error} The episodes still wait in {spool.folder}.") from None
    reasons = [f"{bundle.name}: {reason}" for bundle, reason in spool.refusals().items()]
    kept = f"Kept {counted(len(reasons), 'refused bundle')} in {spool.folder}."
    return [*reasons[:_SHOWN_REFUSALS], kept] if reasons else []


def _send_bundle(client: Client, bundle: Path) -> Receipt:
    total = Receipt(0, [])
    parts, fault = _cut(bundle)
    for part in parts:
        receipt = _send_part(client, part)
        total.stored += receipt.stored
        total.refused += receipt.refused
    total.refused += [fault] if fault else []
    return total


def _cut(bundle: Path) -> tuple[list[_Part], str | None]:
    """The parts, and why the rest of the bundle cannot be read."""
    parts: list[_Part] = []
    try:
        for record in read_bundle(bundle):
            if not parts or not (parts[-1].has_room(record) or _completes(parts[-1], record)):
                parts.append(_Part())
            parts[-1].add(record)
    except (DamagedBundleError, NewerBundleError) as error:
        return parts, f"The bundle cannot be read: {error}."
    return parts, None


def _completes(part: _Part, record: Record) -> bool:
    """Footage may come just before its episode, and the two must stay together."""
    last = part.records[-1]
    is_pair = (last.kind, record.kind) == ("footage", "episode")
    is_own = is_pair and last.body.get("episode") == record.body.get("id")
    return is_own and part.size + record.whole.size <= limits.MAX_UPLOAD_BYTES


def _send_part(client: Client, part: _Part) -> Receipt:
    if part.size > limits.MAX_UPLOAD_BYTES:
        return Receipt(0, [_explain_size(part)])
    headers = {"Content-Length": str(part.size), "Content-Type": "application/octet-stream"}
    try:
        return client.post(
            _read_receipt, "/api/uploads", content=part, headers=headers, timeout=PATIENT
        )
    except InputError as error:
        return Receipt(0, [str(error)])
    except NotFoundError:
        raise ServerError(f"{client.address} takes no uploads. Check ROLLREEL_SERVER.") from None


def _read_receipt(answer: bytes) -> Receipt:
    fields = json.loads(answer)
    return Receipt(int(fields["stored"]), list(map(str, fields["refused"])))


def _explain_size(part: _Part) -> str:
    return (
        f"{part.records[0].title} takes {part.size / 2**20:,.0f} MiB, and an upload holds at most "
        f"{limits.MAX_UPLOAD_BYTES / 2**20:,.0f}. Film with a stride or a smaller size."
    )


def main() -> None:
    settings = Settings.from_env()
    spool, open_client = Spool(settings.recording_home), functools.cache(lambda: Client(settings))
    run_sync_process(settings, lambda: send_spool(open_client(), spool))
