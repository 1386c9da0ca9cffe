"""Regressions."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query

from rollreel.analysis.regressions import Test
from rollreel.app.api.runs import Totals
from rollreel.app.inputs import TheLibrary
from rollreel.library.diffs import Diff, diff_sides
from rollreel.library.pairs import Pair
from rollreel.library.sides import Side

router = APIRouter(prefix="/api", tags=["runs"])
SideName = Annotated[str, Query(description="`RUN` or `RUN@CHECKPOINT`.", min_length=1)]


@dataclass(frozen=True)
class Compared:
    run: str
    checkpoint: int | None
    totals: Totals

    @classmethod
    def of(cls, side: Side) -> Self:
        return cls(side.run, side.checkpoint, Totals.of(side.score))


@dataclass(frozen=True)
class Change:
    seed: str
    env: str | None
    params: dict[str, Any]
    episodes: tuple[str, str]
    return_change: float | None

    @classmethod
    def of(cls, pair: Pair) -> Self:
        return cls(pair.seed, pair.env, pair.params, (pair.a.id, pair.b.id), pair.gain)


@dataclass(frozen=True)
class DiffResult:
    broke: list[str]
    fixed: list[str]
    p_value: float | None
    test: Test | None
    regression: bool
    pairs: int
    notes: list[str]
    a: Compared
    b: Compared
    worse: list[Change]
    better: list[Change]

    @classmethod
    def of(cls, diff: Diff) -> Self:
        return cls(
            broke=[pair.seed for pair in diff.worse if diff.by_outcome],
            fixed=[pair.seed for pair in diff.better if diff.by_outcome],
            p_value=diff.verdict.p_value,
            test=diff.verdict.test,
            regression=diff.is_regression,
            pairs=len(diff.pairs),
            notes=diff.notes,
            a=Compared.of(diff.a),
            b=Compared.of(diff.b),
            worse=[Change.of(pair) for pair in diff.worse],
            better=[Change.of(pair) for pair in diff.better],
        )


@router.get("/diff")
def read_diff(library: TheLibrary, a: SideName, b: SideName) -> DiffResult:
    """The seeds that broke and were fixed from `a` to `b`, and whether that is more than chance."""
    return DiffResult.of(diff_sides(library, a, b))
