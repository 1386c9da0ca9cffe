"""The rules that turn tests into a verdict."""

import math

import numpy as np
import pytest
from scipy import stats

from rollreel.analysis.comparison import Sample, compare

KINDS = {
    "+": ("success", "terminated"),
    "-": ("failure", "terminated"),
    "?": ("unknown", "truncated"),
    "E": ("unknown", "error"),
    "I": ("unknown", "interrupted"),
}


def side(letters, *, task=None, value=None, seeded=None):
    """An episode for each letter. The first `seeded` have their place as a seed; all by default."""
    samples = []
    for seed, letter in enumerate(letters):
        outcome, ended = KINDS[letter]
        case = seed if seeded is None or seed < seeded else None
        number = None if value is None or letter in "EI" else value + math.sin(seed)
        samples.append(Sample(task, case, outcome, number, ended))
    return samples


def wins(count, of):
    return "+" * count + "-" * (of - count)


def found(result):
    return [finding.subject for finding in result.findings if finding.is_significant]


def verdicts(result):
    return [(row.task, row.verdict) for row in result.tasks]


def test_episodes_without_a_seed_count():
    result = compare(side("+" * 200, seeded=1), side("-" * 200, seeded=1))
    assert (result.verdict, result.lead.test, result.lead.change) == (
        "regression",
        "stratified",
        -1,
    )


def test_repeats_of_a_seed_count():
    result = compare(side("+" * 10) * 3, side("+" * 10) + side("-" * 10) * 2)
    assert (result.verdict, result.lead.change) == ("regression", pytest.approx(-2 / 3))


def test_a_seed_pairs_only_within_its_task():
    a = side("+" * 30, task="easy") + side("-" * 3, task="hard")
    b = side("+" * 3, task="easy") + side("-" * 30, task="hard")
    result = compare(a, b)
    assert (result.verdict, result.lead.change) == ("no_change", 0)


def test_the_return_takes_no_power_from_success():
    a, b = side("+" * 20, value=0), side(wins(14, 20), value=0)
    b = [sample._replace(value=sample.value + (-1) ** sample.case) for sample in b]
    assert (compare(a, b).verdict, found(compare(a, b))) == ("regression", ["success"])
    assert compare(b, a).verdict == "improvement"


def test_errors_too_few_to_be_significant_take_no_power():
    assert compare(side("+" * 20), side(wins(13, 19) + "E")).verdict == "regression"


def test_several_tasks_are_corrected_for():
    def tasks(*rows):
        return [each for task, row in zip("xy", rows, strict=True) for each in side(row, task=task)]

    result = compare(tasks("+" * 20, "+++---"), tasks(wins(14, 20), "---+++"))
    assert (result.tasks[0].task, result.tasks[0].lead.p_value) == ("x", pytest.approx(2 / 2**6))
    assert result.verdict == "no_change"


def test_a_collapsed_task_is_named_though_the_whole_shows_nothing():
    a = [each for task in "abcdefg" for each in side(wins(15, 20), task=task)]
    b = [each for task in "abcdefg" for each in side(wins(18, 20), task=task)]
    result = compare(a + side(wins(18, 20), task="h"), b + side("-" * 20, task="h"))
    assert (result.verdict, found(result)) == ("regression", [])
    assert verdicts(result)[:2] == [("h", "regression"), ("a", "no_change")]


def test_a_loss_outweighs_any_gain():
    a = side("+" * 10, task="x") + side("-" * 90, task="y")
    b = side("-" * 10, task="x") + side("+" * 90, task="y")
    result = compare(a, b)
    assert (result.verdict, result.lead.is_loss) == ("regression", False)
    assert verdicts(result) == [("x", "regression"), ("y", "improvement")]


def test_a_lower_return_with_equal_outcomes_is_a_regression():
    result = compare(side("-" * 20, value=-88), side("-" * 20, value=-194))
    assert (result.verdict, result.lead.subject) == ("regression", "success")
    assert (found(result), result.findings[1].change) == (["value"], pytest.approx(-106))


def test_a_lower_return_in_one_task_is_named():
    a = side("+" * 20, task="x", value=9) + side("+" * 20, task="y", value=900)
    b = side("+" * 20, task="x", value=5) + side("+" * 20, task="y", value=1000)
    assert verdicts(compare(a, b)) == [("x", "regression"), ("y", "improvement")]


@pytest.mark.parametrize(("now", "verdict"), [(20, "improvement"), (11, "cannot_tell")])
@pytest.mark.parametrize("tasks", ["x", "xy"])
def test_a_lower_return_is_no_regression_where_success_rose(now, verdict, tasks):
    a = [each for task in tasks for each in side(wins(10, 20), task=task, value=100)]
    b = [each for task in tasks for each in side(wins(now, 20), task=task, value=50)]
    assert compare(a, b).verdict == verdict


def test_the_value_leads_without_outcomes_or_when_asked():
    for result in (
        compare(side("?" * 9, value=5), side("?" * 9, value=1)),
        compare(side("+" * 9, value=5), side("?" * 9, value=1)),
        compare(side("-" * 9, value=5), side("+" * 9, value=1), by_success=False),
    ):
        assert (result.verdict, result.lead.subject) == ("regression", "value")


@pytest.mark.parametrize(("count", "verdict"), [(3, "cannot_tell"), (4, "regression")])
def test_constant_values_that_differ_are_found(count, verdict):
    a, b = ([Sample(None, None, "unknown", value, "truncated")] * count for value in (0.3, 0.1))
    assert compare(a, b).verdict == verdict
    assert compare(a * 10, a * 7).verdict == "no_change"


def test_errors_are_a_regression_and_fewer_an_improvement():
    whole, crashing = side("+" * 50, value=1), side("+" * 5 + "E" * 45, value=1)
    result = compare(whole, crashing)
    assert (result.verdict, found(result)) == ("regression", ["errors"])
    assert result.findings[-1].change == pytest.approx(0.9)
    assert compare(whole, side("E" * 50)).verdict == "regression"
    assert compare(crashing, whole).verdict == "improvement"


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("+" * 40, "+" * 36 + "I" * 4, "no_change"),
        ("+" * 40, "+" * 35 + "I" * 5, "cannot_tell"),
        ("+" * 40, "-" * 30 + "I" * 10, "regression"),
        ("-" * 40, "+" * 30 + "I" * 10, "improvement"),
        (wins(8, 40), "-" * 8 + "I" * 32, "cannot_tell"),
        ("-" * 8 + "+" * 32, "+" * 8 + "I" * 32, "cannot_tell"),
        ("+" * 10, "+" * 5 + "E" * 5, "cannot_tell"),
        ("E" * 40, "+" * 20 + "I" * 20, "cannot_tell"),
    ],
)
def test_a_verdict_must_hold_however_the_missing_had_ended(a, b, verdict):
    assert compare(side(a), side(b)).verdict == verdict


def test_the_value_of_what_is_left_can_only_show_a_loss():
    a, cut = side("?" * 40, value=5), "?" * 20 + "I" * 20
    assert compare(a, side(cut, value=1)).verdict == "regression"
    for value in 5, 9:
        result = compare(a, side(cut, value=value))
        assert (result.verdict, found(result)) == ("cannot_tell", [])
        assert result.cause == "20 of the candidate's 40 episodes were interrupted"


@pytest.mark.parametrize(
    ("big", "small", "verdict"),
    [
        ("-", "+" * 8 + "II", "cannot_tell"),
        ("+", "+" * 8 + "II", "improvement"),
        ("+", "++" + "I" * 8, "cannot_tell"),
    ],
)
def test_one_task_that_was_cut_short_may_hide_a_collapse(big, small, verdict):
    a = side("-" * 200, task="big") + side("+" * 10, task="small")
    result = compare(a, side(big * 200, task="big") + side(small, task="small"))
    assert (result.verdict, verdicts(result)[0]) == (verdict, ("small", "cannot_tell"))
    assert verdict == "improvement" or result.cause.startswith("in small, ")


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (side("+" * 9, task="x"), side("+" * 9, task="y"), "no task in common"),
        (side("+" * 9), [], "the candidate has no episodes"),
        (side("?" * 9), side("?" * 9), "no outcomes or values"),
        (side("+" * 9), side("?" * 9), "only the baseline has outcomes"),
        (side("+" * 5), side("-" * 5), "so few episodes"),
        (side("+" * 3, seeded=0), side("+" * 3, seeded=0), "so few episodes"),
        (side("?" * 5, value=2), side("?" * 5, value=1), "so few episodes"),
    ],
)
def test_cannot_tell_gives_its_cause(a, b, cause):
    result = compare(a, b)
    assert result.verdict == "cannot_tell"
    assert cause in result.cause


def test_a_task_of_one_side_gets_a_row_and_decides_nothing():
    shared = side("+" * 9, task="x")
    result = compare(shared + side("+" * 9, task="old"), shared)
    assert result.verdict == "no_change"
    assert verdicts(result) == [("old", "cannot_tell"), ("x", "no_change")]
    assert result.tasks[0].cause == "only the baseline has this task"


@pytest.mark.parametrize("seeded", [0, 10, 20])
def test_no_change_says_what_could_have_been_missed(seeded):
    perfect = side("+" * 20, seeded=seeded)
    result = compare(perfect, perfect)
    assert (result.verdict, result.detectable) == ("no_change", 0.1)
    assert -0.2 < result.lead.interval[0] < -0.1
    assert compare(perfect * 9, perfect * 9).more_episodes == 0


def test_the_episodes_asked_for_would_show_a_drop_of_ten_points():
    count = 20 + compare(side("+" * 20), side("+" * 20)).more_episodes
    assert 0.8 <= stats.binom.sf(5, count, 0.1) < 0.9  # six broken seeds are significant

    noisy = side(wins(35, 50), seeded=0)
    count = 50 + compare(noisy, noisy).more_episodes
    draws = np.random.default_rng(0).binomial(count, [0.7, 0.6], (300, 2))
    p_values = [stats.fisher_exact([each, count - each]).pvalue for each in draws]
    assert 0.75 < np.mean(np.less(p_values, 0.05)) < 0.9


def test_the_episodes_asked_for_would_show_a_tenth_of_the_value():
    a = [Sample(None, None, "unknown", value, "truncated") for value in (70.0, 130.0) * 10]
    result = compare(a, a)
    count, deviation = 20 + result.more_episodes, np.std([each.value for each in a], ddof=1)
    shift = 10 / deviation * math.sqrt(count / 2)
    power = stats.nct.sf(stats.t.isf(0.025, 2 * count - 2), 2 * count - 2, shift)
    assert (result.detectable, power) == (pytest.approx(10), pytest.approx(0.8, abs=0.01))


@pytest.mark.filterwarnings("error")
def test_any_episodes_get_a_sound_verdict():
    random = np.random.default_rng(0)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def draw():
        letters, numbers = (
            pick("+-", "+-?EI", "?", "E"),
            pick([None], [0.1], [1, 2, math.inf, None]),
        )
        kinds = [KINDS[pick(*letters)] for _ in range(pick(0, 1, 2, 5, 30))]
        return [
            Sample(pick(None, "x"), pick(None, 0, 1, 2), outcome, pick(*numbers), ended)
            for outcome, ended in kinds
        ]

    for _ in range(400):
        result = compare(draw(), draw())
        for row in result, *result.tasks:
            assert (row.verdict == "cannot_tell") == bool(row.cause)
            for finding in row.findings:
                assert 0 <= finding.p_value <= 1
                if finding.interval:
                    assert finding.interval[0] <= finding.change <= finding.interval[1]
