"""A backup is a zip file. Every later release must open it, so change it only with `FORMAT`.

backup.json         the `Manifest`
tables/NAME.jsonl   a JSON array for each row, in the order of the manifest's columns
media/KEY           videos and posters

Values are as the database stores them: bytes in base64, and times in ISO 8601 and UTC. The manifest
describes its own tables, so a restore needs only the migrations to read one of an older schema.
"""

import base64
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self

import sqlalchemy as sa
from pydantic import TypeAdapter

from rollreel.library.tables import Json, metadata

FORMAT = 1
MANIFEST = "backup.json"
MEDIA = "media/"
Kind = Literal["text", "integer", "float", "boolean", "json", "bytes", "time"]

_TYPES: dict[Kind, sa.types.TypeEngine[Any]] = {
    "text": sa.Text(),
    "integer": sa.BigInteger(),
    "float": sa.Double(),
    "boolean": sa.Boolean(),
    "json": Json,
    "bytes": sa.LargeBinary(),
    "time": sa.DateTime(),
}
_KINDS: dict[type[Any], Kind] = {
    sa.String: "text",
    sa.Integer: "integer",
    sa.Float: "float",
    sa.Boolean: "boolean",
    sa.JSON: "json",
    sa.LargeBinary: "bytes",
    sa.DateTime: "time",
}
_READERS: dict[Kind, Callable[[str], object]] = {
    "bytes": base64.b64decode,
    "time": datetime.fromisoformat,
}


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Kind]

    @classmethod
    def of(cls, table: sa.Table) -> Self:
        return cls(table.name, {c.name: _kind(c) for c in table.columns if c.computed is None})

    @property
    def member(self) -> str:
        return f"tables/{self.name}.jsonl"

    def as_sql(self) -> sa.TableClause:
        return sa.table(self.name, *(sa.column(n, _TYPES[k]) for n, k in self.columns.items()))

    def read_row(self, line: bytes) -> dict[str, Any]:
        cells = zip(self.columns.items(), json.loads(line), strict=True)
        return {
            name: _READERS[kind](value) if value is not None and kind in _READERS else value
            for (name, kind), value in cells
        }


@dataclass(frozen=True)
class Manifest:
    format: int
    rollreel: str
    schema: str
    created_at: str
    tables: list[Table]
    """Each after those that it refers to."""
    rows: dict[str, int]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "rollreel": self.rollreel,
            "schema": self.schema,
            "created_at": self.created_at,
            "tables": [{"name": table.name, "columns": table.columns} for table in self.tables],
            "rows": self.rows,
        }

    @classmethod
    def from_json(cls, stated: dict[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError for what is no manifest."""
        text = TypeAdapter(str).validate_python
        columns = TypeAdapter(dict[str, Kind]).validate_python
        return cls(
            format=TypeAdapter(int).validate_python(stated["format"]),
            rollreel=text(stated["rollreel"]),
            schema=text(stated["schema"]),
            created_at=text(stated["created_at"]),
            tables=[Table(text(t["name"]), columns(t["columns"])) for t in stated["tables"]],
            rows=TypeAdapter(dict[str, int]).validate_python(stated["rows"]),
        )


def list_tables() -> list[Table]:
    return [Table.of(table) for table in metadata.sorted_tables]


def write_row(row: Sequence[Any]) -> bytes:
    return json.dumps(list(row), default=_spell, separators=(",", ":")).encode() + b"\n"


def _spell(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _kind(column: sa.Column[Any]) -> Kind:
    stored = column.type.impl_instance if isinstance(column.type, sa.TypeDecorator) else column.type
    for base, kind in _KINDS.items():
        if isinstance(stored, base):
            return kind
    raise TypeError(f"A backup has no form for {column}, which is {stored!r}.")
