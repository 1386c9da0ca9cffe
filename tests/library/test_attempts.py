"""Which episodes a resumption abandons, from episodes that are stored as producers send them."""

import itertools
import random
from pathlib import Path

import pytest

from rollreel.core.bundle import read_bundle
from rollreel.core.episode import Episode, new_id
from rollreel.library.ingest import ingest_records
from rollreel.library.query import Query
from rollreel.library.stats.summaries import summarise
from tests.support.bundles import bundle, record

TEN = range(1, 11)
TENS = range(10, 101, 10)
UNSEEDED = {"seeds": [None, None], "phase": None}


def play(checkpoints, score, *, seeds=(0, 1), **fields):
    """One attempt, in which every episode has the return `score`."""
    known = {"origin": "loop", "attempt": new_id(), "phase": "eval", "env": "E"}
    return [
        known | {"checkpoint": checkpoint, "seed": seed, "return_": score} | fields
        for checkpoint in checkpoints
        for seed in seeds
    ]


def job(checkpoints, score, *, path="ckpt", **fields):
    """Of files whose content is `score`."""
    known = {"origin": "job", "job": new_id(), "attempt": None} | fields
    return [
        episode
        for each in checkpoints
        for episode in play([each], score, policy=f"policy:{path}{each}={score}", **known)
    ]


def together(*attempts):
    return [each for some in itertools.zip_longest(*attempts) for each in some if each]


def on_tasks(tasks, checkpoints, score, **fields):
    attempt = new_id()
    return together(
        *(play(checkpoints, score, task=task, attempt=attempt, **fields) for task in tasks)
    )


def flat(checkpoints, score):
    return dict.fromkeys(checkpoints, score)


def stamp(*attempts, run="a"):
    moments = enumerate(itertools.chain(*attempts))
    return [Episode(id=new_id(), run=run, created_at=1e9 + at, **fields) for at, fields in moments]


def store(library, episodes):
    """As from another machine, where the episodes' times tell which file is the latest."""
    Path("sent").write_bytes(bundle(*map(record, episodes)))
    ingest_records(library, read_bundle(Path("sent")), "uploader")


def curve(library, **query):
    groups = summarise(library, Query.of(**query), ["checkpoint"], "return").groups
    return {each.key["checkpoint"]: each.value for each in groups if each.episodes}


def count_abandoned(library, run="a"):
    groups = summarise(library, Query.of(run=run, where=["left_out=abandoned"])).groups
    return sum(each.episodes for each in groups)


FROM_SIX = flat(range(1, 6), 0) | flat([6, 7], 1)
RESUMED = {
    "with 6 and 7": ([play(TEN, 0), play([6, 7], 1)], FROM_SIX),
    "with 7 and 8": ([play(TEN, 0), play([7, 8], 1)], flat(range(1, 7), 0) | flat([7, 8], 1)),
    "with uneven numbers": (
        [play([1, 2, 4, 8, 16, 32], 0), play([8, 16], 1)],
        flat([1, 2, 4], 0) | flat([8, 16], 1),
    ),
    "with two tasks": ([on_tasks("xy", TEN, 0), on_tasks("xy", [6, 7], 1)], FROM_SIX),
    "with the same results at first": (
        [play(TEN, 0), play([6], 0, attempt="b"), play([7], 1, attempt="b")],
        flat(range(1, 7), 0) | {7: 1},
    ),
    "with offset numbers": (
        [play(TENS, 0), play([65, 75], 1)],
        flat(range(10, 61, 10), 0) | flat([65, 75], 1),
    ),
    "past the old end": (
        [play(TEN, 0), play(range(6, 13), 1)],
        flat(range(1, 6), 0) | flat(range(6, 13), 1),
    ),
    "twice": (
        [play(TEN, 0), play(range(6, 10), 1), play([8, 9], 2)],
        FROM_SIX | flat([8, 9], 2),
    ),
    "twice, and further back": (
        [play(TEN, 0), play([8, 9], 2), play([6, 7], 1)],
        FROM_SIX,
    ),
    "with a process for each evaluation": (
        [*(play([each], 0) for each in TEN), play([6], 1), play([7], 1)],
        FROM_SIX,
    ),
    "in training": ([play(TEN, 0, **UNSEEDED), play([6, 7], 1, **UNSEEDED)], FROM_SIX),
    "in sub-processes": (
        [
            together(*(play(TEN, 0, **UNSEEDED) for _ in range(3))),
            together(*(play([6, 7], 1, **UNSEEDED) for _ in range(3))),
        ],
        FROM_SIX,
    ),
    "with the old wrapper closed last": (
        [
            play(TEN, 0, attempt="a", **UNSEEDED),
            play([6, 7], 1, **UNSEEDED),
            play([10], 0, attempt="a", ended="interrupted", **UNSEEDED),
        ],
        FROM_SIX,
    ),
    "where only the training shows it yet": (
        [together(play(TEN, 0), play(TEN, 0, **UNSEEDED)), play([6, 7], 1, **UNSEEDED)],
        flat(range(1, 7), 0),
    ),
    "beside a watching job": (
        [together(job(TEN, 0), play(TEN, 0, **UNSEEDED)), play([6, 7], 1, **UNSEEDED)],
        flat(range(1, 7), 0),
    ),
    "after episodes without an attempt": (
        [play(TEN, 0, attempt=None, phase=None), play([6, 7], 1, phase=None)],
        FROM_SIX,
    ),
    "in a folder": ([job(TEN, 0), job([6, 7], 1)], FROM_SIX),
    "in a folder that gets more seeds": (
        [job(TEN, 0), job([6, 7], 1), job([8, 9, 10], 0, seeds=[2])],
        FROM_SIX,
    ),
    "in a folder, twice": (
        [job(TEN, 0), job(range(4, 10), 2), job([6, 7], 1)],
        FROM_SIX | flat([4, 5], 2),
    ),
}
NOT_RESUMED = {
    "trainers one after another": [play(TEN, 0), play(range(1, 5), 1)],
    "trainers with other numbers": [play(TENS, 0), play([12, 22, 32], 1)],
    "trainers at the same time": [together(play(TEN, 0), play([6, 7], 1))],
    "trainers at one checkpoint": [play([5], 0), play([5], 1), play([5], 2)],
    "a missed checkpoint": [play([1, 2, 3, 5, 6], 0), play([4], 1)],
    "two missed checkpoints": [play([1, 2, 3, 4, 7, 8], 0), play([5, 6], 1)],
    "missed checkpoints without a phase": [
        play([1, 2, 3, 4, 7, 8], 0, phase=None),
        play([5, 6], 1, phase=None),
    ],
    "a closer look": [play(TENS, 0), play([62, 64, 66], 1)],
    "more seeds": [play(TEN, 0), play([6, 7], 1, seeds=[2, 3])],
    "another task": [play(TEN, 0), play([6, 7], 1, task="other")],
    "another task in training": [play(TEN, 0, **UNSEEDED), play([6, 7], 1, task="b", **UNSEEDED)],
    "other parameters": [play(TEN, 0), play([6, 7], 1, params={"wind": 3})],
    "the same results": [play(TEN, 0), play([6, 7], 0)],
    "another success rule": [play(TEN, 0), play([6, 7], 0, outcome="success", rule="return>=0")],
    "one old checkpoint with other results": [play(TEN, 0), play([6], 1)],
    "one old checkpoint, twice": [play(TEN, 0), play([6], 1), play([6], 2)],
    "old checkpoints far apart": [play(TEN, 0), play([3], 1), play([7], 1)],
    "one task of two": [on_tasks("xy", TEN, 0), on_tasks("x", [6, 7], 1)],
    "one task of two in training": [
        on_tasks("xy", TEN, 0, **UNSEEDED),
        on_tasks("x", [6, 7], 1, **UNSEEDED),
    ],
    "without the task of the last checkpoint": [
        on_tasks("x", TEN, 0),
        on_tasks("y", [10], 0),
        on_tasks("x", [6, 7], 1),
    ],
    "a look back": [play(TEN, 0), play([3, 11], 1)],
    "one old checkpoint in a wrapper": [play(TEN, 0, **UNSEEDED), play([6], 1, **UNSEEDED)],
    "the last checkpoint": [play(TEN, 0), play([10, 11], 1)],
    "every checkpoint for each task": [play(TEN, 0, task=task) for task in "xyz"],
    "files in any order": [job([each], 0) for each in (1, 9, 10, 6, 7, 3, 4)],
    "files at other paths": [job(TEN, 0), job([6, 7], 1, path="other")],
    "one mended file": [job(TEN, 0), job([6], 1)],
    "a folder that began anew": [job(TEN, 0), job([1, 2, 3], 1)],
    "imports": [play(TEN, 0, origin="import", attempt=None), play([6, 7], 1)],
    "episodes without an attempt": [play(TEN, 0, attempt=None), play([6, 7], 1, attempt=None)],
}


@pytest.mark.slow
@pytest.mark.parametrize("order", ["at once", "shuffled"])
def test_the_curve_follows_the_resumed_attempt(library, each_database, order):
    """Each case is a run."""
    for case, (attempts, _) in RESUMED.items():
        episodes = stamp(*attempts, run=case)
        if order == "at once":
            bundles = [list(some) for _, some in itertools.groupby(episodes, lambda each: each.job)]
        else:
            bundles = [episodes[at : at + 4] for at in range(0, len(episodes), 4)]
            random.Random(0).shuffle(bundles)
        for some in bundles:
            store(library, some)
    expected = {case: points for case, (_, points) in RESUMED.items()}
    assert {case: curve(library, run=case) for case in RESUMED} == expected


@pytest.mark.slow
def test_going_back_for_another_reason_abandons_nothing(library, each_database):
    for case, attempts in NOT_RESUMED.items():
        for _, some in itertools.groupby(stamp(*attempts, run=case), lambda each: each.job):
            store(library, some)
    assert [case for case in NOT_RESUMED if count_abandoned(library, case)] == []


def test_a_trainer_that_turns_out_to_go_on_gets_its_episodes_back(library, each_database):
    *before, last = stamp(play(TEN, 0, attempt="a"), play([6, 7], 1), play([11], 0, attempt="a"))
    store(library, before[:-1])
    assert count_abandoned(library) == 10
    store(library, [last])
    assert count_abandoned(library) == 0


def test_training_follows_an_evaluation_that_lags_and_keeps_what_is_new(library, each_database):
    old = together(play(TEN, 0), play(TEN, 0, **UNSEEDED | {"phase": "train"}))
    store(library, stamp(old, play([6, 7, 8, 9], 1, **UNSEEDED | {"phase": "train"}), play([7], 1)))
    assert curve(library, phase=["train"]) == FROM_SIX | flat([8, 9], 1)
    assert curve(library) == flat(range(1, 7), 0) | {7: 1}
