"""Comparing the media files with the rows, while the library is in use."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from rollreel.errors import ConflictError, disk_errors
from rollreel.library.housekeeping import files
from rollreel.library.housekeeping.turns import take_turn
from rollreel.library.library import Library


@dataclass(frozen=True)
class Findings:
    """Each list holds media keys."""

    used: int
    missing: list[str]
    damaged: list[str]
    orphaned: list[str]
    recent: list[str]
    """No episode has these yet, but ingest stores a file before its row."""

    @property
    def is_clean(self) -> bool:
        return not (self.missing or self.damaged or self.orphaned)


def check_media(library: Library, grace: timedelta, *, read_files: bool = True) -> Findings:
    settled = datetime.now(UTC) - grace
    with library.database.read() as connection:
        used = set(files.list_keys(connection))
    stored = {
        each.key: each.modified
        for each in library.media.list()
        if files.KEY_PATTERN.fullmatch(each.key)
    }
    missing, damaged = used - stored.keys(), set()
    if read_files:
        with disk_errors(library.settings.home), library.spool.workspace() as workspace:
            copy = workspace.new_path(".media")
            for key in sorted(used - missing):
                if not files.fetch(library, key, copy):
                    missing.add(key)
                elif not files.is_intact(key, copy):
                    damaged.add(key)
    # The rows are read again, since episodes may have been stored or pruned in the meantime.
    unused = stored.keys() - used
    unused -= files.find_used(library, unused)
    return Findings(
        used=len(used),
        missing=sorted(files.find_used(library, missing)),
        damaged=sorted(damaged),
        orphaned=sorted(key for key in unused if stored[key] <= settled),
        recent=sorted(key for key in unused if stored[key] > settled),
    )


def remove_orphans(library: Library, findings: Findings) -> None:
    if findings.orphaned and findings.used == len(findings.missing):
        raise ConflictError(
            f"The database {library.database} refers to none of these files, so they may be "
            "another library's. Check ROLLREEL_DATABASE_URL, or delete them by hand."
        )
    with take_turn(library):
        files.delete_unused(library, set(findings.orphaned))
