"""The tables of episodes and of notes, which every export has."""

import json
from dataclasses import asdict
from pathlib import Path

from rollreel.datasets.tables import RowTable, Scratch
from rollreel.library.records import EpisodeRecord
from rollreel.library.review.notes import Note

EPISODES, NOTES = "episodes.parquet", "notes.parquet"

_TEXT, _WHOLE, _FLAG = "VARCHAR", "BIGINT", "BOOLEAN"
_MOMENT = "TIMESTAMPTZ"
_FIELDS = {
    **dict.fromkeys(("run", "env", "task", "instruction", "phase"), _TEXT),
    **dict.fromkeys(("checkpoint", "length"), _WHOLE),
    "return": "DOUBLE",
    **dict.fromkeys(("outcome", "reason", "rule", "ended", "error", "left_out"), _TEXT),
    **dict.fromkeys(("tags", "warnings"), "VARCHAR[]"),
    **dict.fromkeys(("starred", "pinned", "is_window"), _FLAG),
    **dict.fromkeys(("reviewed_by", "file"), _TEXT),
    "created_at": _MOMENT,
}
_FIRST = {"episode": _TEXT, "episode_index": _WHOLE}
_LAST = {"corrected_by": _TEXT, "match_first_step": _WHOLE, "match_last_step": _WHOLE}
_NOTE = {
    "episode": _TEXT,
    **dict.fromkeys(("first_step", "last_step"), _WHOLE),
    **dict.fromkeys(("text", "author", "resolved_by"), _TEXT),
    "created_at": _MOMENT,
}


class Labels:
    """With `notes_inline`, an episode's row has its notes too, as JSON."""

    def __init__(self, scratch: Scratch, *, notes_inline: bool) -> None:
        self.count = 0
        self._notes_inline = notes_inline
        inline = {"notes": _TEXT} if notes_inline else {}
        self._episodes = RowTable(scratch, _FIRST | _FIELDS | _LAST | inline)
        self._notes = RowTable(scratch, _NOTE)

    def add(self, episode: EpisodeRecord, notes: list[Note]) -> None:
        fields, match = episode.to_json(), episode.match
        row = {name: fields[name] for name in _FIELDS} | {
            "episode": episode.id,
            "episode_index": self.count,
            "seed": episode.seed and int(episode.seed),  # it may need more than 64 bits
            "corrected_by": episode.corrections[-1].author if episode.corrections else None,
            "match_first_step": match and match.first_step,
            "match_last_step": match and match.last_step,
        }
        for kind in "metrics", "params", "agents":
            row |= {f"{kind}.{name}": value for name, value in fields[kind].items()}
        noted = [
            {name: asdict(note)[name] for name in _NOTE} | {"created_at": str(note.created_at)}
            for note in notes
        ]
        for each in noted:
            self._notes.add(each)
        if self._notes_inline and noted:
            row["notes"] = json.dumps(noted, ensure_ascii=False)
        self._episodes.add(row)
        self.count += 1

    def write(self, folder: Path) -> None:
        self._episodes.write(folder / EPISODES)
        self._notes.write(folder / NOTES)
