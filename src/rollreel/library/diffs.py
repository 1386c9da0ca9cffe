"""What changed from one checkpoint or run to another."""

from dataclasses import dataclass
from itertools import pairwise

from rollreel import limits
from rollreel.analysis import regressions
from rollreel.analysis.regressions import Verdict
from rollreel.errors import InputError
from rollreel.library.library import Library
from rollreel.library.pairs import Pair, Pairing, pair_episodes
from rollreel.library.query import Query
from rollreel.library.run_names import map_names
from rollreel.library.runs import get_run_id, get_run_name, list_runs_in
from rollreel.library.scores import Score, list_evaluations
from rollreel.library.sides import Side, read_side, spell_side
from rollreel.library.totals import count_groups

_TEST_NAMES = {
    "mcnemar": "exact McNemar test",
    "wilcoxon": "Wilcoxon signed-rank test of returns",
    "fisher": "Fisher's exact test of success rates",
    "welch": "Welch's t-test of returns",
}
# How far back a run's page looks for a regression: in checkpoints, and in dips among them.
_SEARCHED_CHECKPOINTS = 100
_SEARCHED_DIPS = 5


@dataclass(frozen=True)
class Diff:
    a: Side
    b: Side
    verdict: Verdict
    pairs: list[Pair]
    """The pairs that the test counted."""
    worse: list[Pair]
    """What broke or, without outcomes, what lost return, the largest loss first."""
    better: list[Pair]
    notes: list[str]

    @property
    def is_regression(self) -> bool:
        return self.verdict.is_significant and self.verdict.is_loss

    @property
    def by_outcome(self) -> bool:
        return self.verdict.test == "mcnemar"

    @property
    def headline(self) -> str:
        if self.verdict.p_value is None:
            return "Too little to compare"
        if not self.verdict.is_significant:
            return "No significant change"
        return "Regression" if self.verdict.is_loss else "Improvement"

    @property
    def evidence(self) -> str:
        test, p_value = self.verdict.test, self.verdict.p_value
        if test is None or p_value is None:
            return "A test needs outcomes, or returns that vary, on both sides."
        size = "< 0.0001" if p_value < 0.0001 else f"= {p_value:.4f}"
        return f"p {size} ({_TEST_NAMES[test]})"


def diff_sides(library: Library, first: str, second: str) -> Diff:
    """By the best evidence there is: paired outcomes, paired returns, rates, or returns."""
    a, b = read_side(library, first), read_side(library, second)
    pairing = pair_episodes(library, a.query, b.query)
    if pairs := [pair for pair in pairing.pairs if pair.is_decided]:
        changed = [pair for pair in pairs if pair.a.outcome != pair.b.outcome]
        worse = [pair for pair in changed if pair.b.outcome == "failure"]
        better = [pair for pair in changed if pair.b.outcome == "success"]
        verdict = regressions.compare_paired_outcomes(len(worse), len(better))
    elif pairs := [pair for pair in pairing.pairs if pair.gain is not None]:
        by_size = sorted(pairs, key=lambda pair: -abs(_gain(pair)))
        worse = [pair for pair in by_size if _gain(pair) < 0]
        better = [pair for pair in by_size if _gain(pair) > 0]
        verdict = regressions.compare_paired_returns([_gain(pair) for pair in pairs])
    else:
        worse, better, verdict = [], [], _compare_unpaired(a.score, b.score)
    notes = _explain_pairs(pairing, pairs, verdict, a, b) if pairs else [_explain_none(pairing)]
    return Diff(a, b, verdict, pairs, worse, better, notes)


def find_latest_change(library: Library, run: str, envs: list[str]) -> Diff | None:
    """The run's latest regression, else its last step, else its diff with a neighbouring run."""
    names = map_names(library)
    steps = list(pairwise(list_evaluations(library, Query(run=(run,)), _SEARCHED_CHECKPOINTS)))

    def diff_step(step: tuple[Score, Score]) -> Diff:
        return diff_sides(library, *(spell_side(run, each.checkpoint or 0, names) for each in step))

    dips = [step for step in reversed(steps) if _is_dip(*step)][:_SEARCHED_DIPS]
    if found := next((diff for diff in map(diff_step, dips) if diff.is_regression), None):
        return found
    if steps:
        return diff_step(steps[-1])
    if neighbours := next(
        (two for two in pairwise(list_runs_in(library, envs)) if run in two), None
    ):
        diff = diff_sides(library, *neighbours)
        return diff if diff.pairs else None
    return None


def diff_run(library: Library, run: str) -> Diff:
    """The change that the run's page leads with."""
    name = get_run_name(library, get_run_id(library, run))
    groups = count_groups(library, Query(run=(name,)), "env")
    if found := find_latest_change(library, name, [str(e.value) for e in groups if e.value]):
        return found
    raise InputError(f"The run {name!r} has no two checkpoints to compare. Name a second run.")


def _gain(pair: Pair) -> float:
    return pair.gain or 0.0


def _is_dip(a: Score, b: Score) -> bool:
    if a.counts.rate is not None and b.counts.rate is not None:
        return b.counts.rate < a.counts.rate
    return bool(a.returns and b.returns and b.returns.mean < a.returns.mean)


def _compare_unpaired(a: Score, b: Score) -> Verdict:
    if a.counts.decided and b.counts.decided:
        return regressions.compare_rates(a.counts, b.counts)
    if a.returns and b.returns:
        return regressions.compare_returns(a.returns, b.returns)
    return Verdict()


def _explain_pairs(
    pairing: Pairing, counted: list[Pair], verdict: Verdict, a: Side, b: Side
) -> list[str]:
    by_outcome = verdict.test == "mcnemar"
    total = a.score.counts.total + b.score.counts.total
    alone = total - 2 * len(pairing.pairs) - pairing.superseded
    skipped = len(pairing.pairs) - len(counted)
    lack = "an unknown outcome" if by_outcome else "no return of a whole episode"
    notes = [
        not by_outcome and "No pair has an outcome on both sides, so returns are compared.",
        pairing.repeated
        and f"Repeated seeds: {pairing.repeated:,}. Each counts once, by its latest episode.",
        skipped and f"Pairs left out for {lack}: {skipped:,}.",
        alone and f"Episodes left out for want of a partner: {alone:,}.",
        pairing.is_cut
        and f"Only a side's first {limits.MAX_PAIRED_EPISODES:,} episodes by seed are paired.",
    ]
    return [note for note in notes if isinstance(note, str)]


def _explain_none(pairing: Pairing) -> str:
    if pairing.pairs:
        cause = "No pair has an outcome or a return on both sides"
    elif pairing.shares_seeds:
        cause = "There are no shared seeds with the same environment and parameters"
    else:
        cause = "There are no shared seeds"
    return f"{cause}, so overall rates are compared, or returns where outcomes are unknown."
