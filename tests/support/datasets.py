"""LeRobot datasets: those that the real package wrote, and variations of them."""

import json
import zipfile
from pathlib import Path

import duckdb
import pandas as pd

from rollreel.library.episodes import find_all, media_path
from rollreel.library.query import Query
from tests.support.foreign import encode
from tests.support.painted import decode, paint, read_paint

TOP = "observation.images.top"
CLIP = f"videos/{TOP}/chunk-000/file-000.mp4"
DATA = "data/chunk-000/file-000.parquet"
LISTING = "meta/episodes/chunk-000/file-000.parquet"
# Frames out of order, and keyframes that fall inside episodes.
REORDERED = "-c:v libx264 -pix_fmt yuv420p -g 9 -bf 3 -b_strategy 0 -sc_threshold 0"


def real(kind="v3.0-video", root="cups"):
    with zipfile.ZipFile(Path(__file__).parents[1] / f"importers/lerobot/{kind}.zip") as archive:
        archive.extractall(root)
    return Path(root).absolute()


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as connection:
        connection.from_df(pd.DataFrame(rows)).write_parquet(str(path))


def read_parquet(path):
    with duckdb.connect() as connection:
        table = connection.read_parquet(str(path))
        return [dict(zip(table.columns, row, strict=True)) for row in table.fetchall()]


def write_v3(lengths, *, columns=None, names=None, output=REORDERED, fps=30, root="cups"):
    """`lengths` is by the number painted. A column is a function of that number and the step."""
    root = Path(root).absolute()
    columns = {"action": lambda *at: list(map(float, at))} if columns is None else columns
    features = {key: {"dtype": "float32", "names": (names or {}).get(key)} for key in columns}
    rows, listing = [], []
    for index, (number, length) in enumerate(lengths.items()):
        place = {"from_timestamp": len(rows) / fps, "to_timestamp": (len(rows) + length) / fps}
        place |= {"chunk_index": 0, "file_index": 0}
        listing.append(
            {"episode_index": index, "length": length, "tasks": ["stack"]}
            | {"data/chunk_index": 0, "data/file_index": 0}
            | {f"videos/{TOP}/{key}": value for key, value in place.items()}
        )
        rows += [
            {"episode_index": index, "frame_index": step}
            | {key: value(number, step) for key, value in columns.items()}
            for step in range(length)
        ]
    write_parquet(root / DATA, rows)
    write_parquet(root / LISTING, listing)
    if output:
        features[TOP] = {"dtype": "video"}
        pictures = [paint(n, step) for n, length in lengths.items() for step in range(length)]
        encode(root / CLIP, pictures, output, fps)
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "features": features,
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def in_order(library):
    return list(find_all(library, Query(sort="episode")))


def painted(library, episode, view=None):
    return [read_paint(each) for each in decode(media_path(library, episode.id, "video", view))]


def steps(number, length):
    return [(number, step) for step in range(length)]
