"""The rules that turn tests into a verdict."""

import math

import numpy as np
import pytest
from scipy import stats

from rollreel.analysis.comparison import compare
from rollreel.analysis.tabulation import Sample

KINDS = {
    "+": ("success", "terminated"),
    "-": ("failure", "terminated"),
    "?": ("unknown", "truncated"),
    "E": ("unknown", "error"),
    "I": ("unknown", "interrupted"),
}


def side(letters, *, task=None, value=None, seeded=None, **setting):
    """An episode for each letter. The first `seeded` have their place as a seed; all by default."""
    samples = []
    for seed, letter in enumerate(letters):
        outcome, ended = KINDS[letter]
        case = seed if seeded is None or seed < seeded else None
        number = None if value is None or letter in "EI" else value + math.sin(seed)
        samples.append(Sample(task, case, outcome, number, ended, **setting))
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
    assert {row.task: row.lead.p_value for row in result.tasks}["x"] == pytest.approx(2 / 2**6)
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
    assert (result.verdict, found(result)) == ("regression", ["success", "errors"])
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
        ("E" * 40, "+" * 3 + "I" * 37, "cannot_tell"),
        ("+" * 40, "+" * 36 + "?" * 4, "no_change"),
        ("+" * 40, "+" * 35 + "?" * 5, "cannot_tell"),
        ("+" * 8 + "?" * 32, "+" * 40, "cannot_tell"),
        ("+" * 40, "-" * 30 + "?" * 10, "regression"),
        ("-" * 8 + "+" * 32, "+" * 8 + "?" * 32, "cannot_tell"),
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


@pytest.mark.parametrize("big", "-+")
@pytest.mark.parametrize("small", ["+" * 8 + "II", "++" + "?" * 8, "?" * 10])
def test_a_task_that_cannot_be_told_stops_all_but_a_regression(big, small):
    a = side("-" * 200, task="big") + side("+" * 10, task="small")
    result = compare(a, side(big * 200, task="big") + side(small, task="small"))
    assert (result.verdict, verdicts(result)[0]) == ("cannot_tell", ("small", "cannot_tell"))
    assert result.cause.startswith("in small, ")
    a = side("+" * 200, task="big") + side("+" * 10, task="small")
    assert (
        compare(a, side("-" * 200, task="big") + side(small, task="small")).verdict == "regression"
    )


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


def test_a_task_that_the_candidate_lacks_blocks_and_a_new_one_does_not():
    one = side("+" * 9, task="x")
    both = one + side("+" * 9, task="y")
    result = compare(both, one)
    assert (result.verdict, result.cause) == ("cannot_tell", "the candidate has no episodes of y")
    assert verdicts(result) == [("y", "cannot_tell"), ("x", "no_change")]
    assert compare(one, both).verdict == "no_change"
    assert compare(both, side("-" * 9, task="x")).verdict == "regression"


@pytest.mark.parametrize(("seeds", "small"), [(5, 10), (6, 10), (7, 0)])
def test_tasks_are_counted_as_small_exactly_where_a_collapse_passes(seeds, small):
    a = [each for task in "abcdefghij" for each in side("+" * seeds, task=task)]
    assert (compare(a, a).verdict, compare(a, a).small_tasks) == ("no_change", small)
    collapse = side("-" * seeds, task="a") + a[seeds:]
    assert compare(a, collapse).verdict == ("no_change" if small else "regression")


def test_missing_values_count_like_episodes_that_were_cut_short():
    a = side("?" * 50, value=5)
    assert compare(a, a[:45] + side("?" * 50)[45:]).verdict == "no_change"
    result = compare(a, a[:44] + side("?" * 50)[44:])
    assert result.cause == "6 of the candidate's 50 episodes have no value to compare"
    lucky = side("+" * 8, value=9) + side("+" * 50)[8:]
    assert compare(side("+" * 50, value=5), lucky).verdict == "no_change"


def test_an_episode_that_raised_did_not_succeed():
    a = side("+" * 100)
    result = compare(a, side("E" * 5 + "-" * 5 + "+" * 90))
    assert (result.verdict, result.lead.p_value) == ("regression", pytest.approx(2 / 2**10))
    assert compare(a, side("E" * 6 + "+" * 94)).verdict == "regression"
    assert compare(side("E" * 10 + "+" * 40), side("-" * 10 + "+" * 40)).verdict == "no_change"
    assert compare(side("-" * 10 + "+" * 40), side("E" * 10 + "+" * 40)).verdict == "regression"


def test_errors_alone_are_no_outcomes():
    result = compare(side("?" * 19 + "E", value=5), side("?" * 19 + "E", value=1))
    assert (result.verdict, result.lead.subject) == ("regression", "value")


@pytest.mark.parametrize("letter", "EI?")
def test_what_could_have_been_missed_is_as_if_the_missing_had_failed(letter):
    a = side("+" * 50)
    failed = compare(a, side("-" * 5 + "+" * 45)).lead.interval[0]
    assert compare(a, side(letter * 5 + "+" * 45)).missable == pytest.approx(-failed)


def test_a_gain_in_one_environment_hides_no_loss_in_another():
    a = side("+" * 20, value=100, env="A") + side("+" * 20, value=-1, env="B")
    b = side("+" * 20, value=-100, env="A") + side("+" * 20, value=1, env="B")
    result = compare(a, b)
    assert result.verdict == "regression"
    assert [(each.env, each.change) for each in result.grounds] == [("A", pytest.approx(-200))]
    assert "an environment that the candidate lacks" in compare(a, a[:20]).cause
    assert compare(a[:20], a).verdict == "no_change"


def unseeded(**settings):
    return [each for key, row in settings.items() for each in side(row, seeded=0, params=key)]


def test_another_mix_of_settings_is_no_change():
    a, b = (
        unseeded(easy=wins(45, 50), hard=wins(2, 10)),
        unseeded(easy=wins(9, 10), hard=wins(10, 50)),
    )
    assert (compare(a, b).verdict, compare(a, b).lead.change) == ("no_change", pytest.approx(0))
    assert compare(a, b + unseeded(stray="-")).verdict == "no_change"


@pytest.mark.parametrize(
    "params",
    [
        (range(20), range(20, 40)),
        (["calm"] * 20, ["windy"] * 20),
        (["calm"] * 20, ["calm"] + ["windy"] * 19),
    ],
)
def test_settings_of_one_side_are_compared_as_the_rest_of_the_task(params):
    a, b = (
        [each._replace(params=p) for each, p in zip(side(row, seeded=0), own, strict=True)]
        for row, own in zip((wins(18, 20), wins(8, 20)), params, strict=True)
    )
    expected = stats.fisher_exact([[18, 2], [8, 12]]).pvalue
    assert compare(a, b).lead.p_value == pytest.approx(expected)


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
            Sample(pick(None, "x"), pick(None, 0, 1, 2), outcome, pick(*numbers), ended)._replace(
                params=pick(0, 0, 1, 2), env=pick("A", "A", "B")
            )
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
