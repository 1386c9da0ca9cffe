"""DuckDB, and reading Parquet files with it. Neither a path nor a column's name becomes SQL."""

import glob
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rollreel.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",  # or it would spill into the working folder
}
# Otherwise a folder named like `lr=0.1` would add a column.
_FILE = "read_parquet($path, hive_partitioning = false)"
_NUMBERS = re.compile(r"(BOOLEAN|FLOAT|DOUBLE|U?(?:TINY|SMALL|BIG)INT|U?INTEGER)((?:\[\d*\])*)")
_MAGIC = b"PAR1"


@contextmanager
def connect(**settings: Any) -> Iterator["DuckDBPyConnection"]:
    """For one thread."""
    import duckdb  # late, as most commands never need it

    with duckdb.connect(config=_CONFIG | settings) as connection:
        yield connection


def duckdb_error() -> type[Exception]:
    import duckdb

    return duckdb.Error


class Parquet:
    """Raises OSError or InputError for a file that cannot be read."""

    def __init__(self, connection: "DuckDBPyConnection", path: Path) -> None:
        self._connection, self._path = connection, path
        _check_ends(path)
        with self._query(f"DESCRIBE FROM {_FILE}") as columns:
            self.types: dict[str, str] = {name: kind for name, kind, *_ in columns.fetchall()}

    def holds_numbers(self, name: str) -> bool:
        return bool(_NUMBERS.fullmatch(self.types[name]))

    def count_rows(self) -> int:
        with self._query(f"SELECT count(*) FROM {_FILE}") as result:
            return int(result.fetchall()[0][0])

    def rows(self, names: Collection[str]) -> list[dict[str, Any]]:
        columns = ", ".join(map(self._column, names))
        with self._query(f"SELECT {columns} FROM {_FILE}") as result:
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def width(self, name: str) -> int:
        """How many numbers the column's longest row has."""
        if "[" not in self.types[name]:
            return 1
        with self._query(f"SELECT max(len({self._flat(name)})) FROM {_FILE}") as result:
            return int(result.fetchall()[0][0] or 0)

    def numbers(self, name: str, width: int = 1) -> NDArray[Any]:
        """Floats in the shape (rows, width), with NaN for what is missing."""
        padded = f"list_resize(coalesce({self._flat(name)}, []), {width:d})"
        with self._query(f"SELECT unnest({padded}) AS numbers FROM {_FILE}") as result:
            return np.ma.filled(np.ma.asarray(result.fetchnumpy()["numbers"]), np.nan).reshape(
                -1, width
            )

    def blobs(self, name: str, where: str, equals: int, order: str) -> Iterator[bytes | None]:
        """The `bytes` of a column of structs, as Hugging Face stores pictures."""
        blob, key, place = map(self._column, (name, where, order))
        # In ORDER BY, a bare position would mean a column of the result.
        select = f"SELECT struct_extract({blob}, 'bytes'), {place} AS place FROM {_FILE}"
        with self._query(f"{select} WHERE {key} = {equals:d} ORDER BY place") as result:
            while row := result.fetchone():
                yield row[0]

    def _column(self, name: str) -> str:
        if name not in self.types:
            raise InputError(f"It has no column {name[:60]!r}.")
        return f"#{list(self.types).index(name) + 1}"

    def _flat(self, name: str) -> str:
        """Each row as one list of floats."""
        column = self._column(name)
        if not (match := _NUMBERS.fullmatch(self.types[name])):
            raise InputError(f"Its column {name[:60]!r} does not hold numbers.")
        depth = match[2].count("[")
        flat = "flatten(" * (depth - 1) + column + ")" * (depth - 1) if depth else f"[{column}]"
        return f"{flat}::{'FLOAT' if match[1] == 'FLOAT' else 'DOUBLE'}[]"

    @contextmanager
    def _query(self, sql: str) -> Iterator["DuckDBPyConnection"]:
        try:
            yield self._connection.execute(sql, {"path": glob.escape(str(self._path.absolute()))})
        except duckdb_error() as error:
            cause = str(error).partition("\n")[0].replace(str(self._path.absolute()), "it")
            raise InputError(f"It cannot be read as Parquet: {cause[:200].rstrip('.')}.") from None


def _check_ends(path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(len(_MAGIC))
        file.seek(max(path.stat().st_size - len(_MAGIC), len(start)))
        end = file.read()
    if not _MAGIC.startswith(start):
        raise InputError("It is not a Parquet file.")
    if end != _MAGIC:
        raise InputError("It has no end, so it is still being written or was cut off.")
