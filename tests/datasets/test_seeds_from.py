import gymnasium as gym
import pytest

import rollreel
from rollreel import limits
from rollreel.backend import open_backend
from rollreel.datasets.cases import parse_selection, read_cases
from rollreel.errors import InputError
from rollreel.library.jobs import get_job
from rollreel.library.query import Query
from rollreel.library.runs import get_run_id, list_configs
from rollreel.rollout.jobs import rerun_job
from rollreel.rollout.spec_sources import make_spec
from rollreel.worker.runner import JobRunner
from tests.support.commands import call, write
from tests.support.courses import COURSE
from tests.support.stock import episode, stock

IDLE, PRESS = "tests.support.courses:idle", "tests.support.courses:press"


def train(seeds, options=None, run="old", recording=None, **arguments):
    env = gym.make("Course-v0", **arguments)
    with rollreel.RecordEpisodes(env, run=run, film="none", **recording or {}) as env:
        for seed in seeds:
            env.reset(seed=seed, options=options)
            while not env.step(0)[2]:
                pass


def cases_of(selection="run=old", **flags):
    spec = make_spec({"run": "new", "env": COURSE, "seeds_from": selection} | flags)
    with open_backend() as backend:
        cases, remarks = read_cases(backend, spec)
    return [case.model_dump(exclude_defaults=True) for case in cases], remarks


def starts(run, **selection):
    """What the environment itself observed, beside what is stored."""
    return sorted(
        (e.task, sorted(e.params.items()), e.metrics["icy"], *e.trace.last_observation)
        for e in rollreel.find_episodes(run=run, **selection)
    )


def record(*arguments, flags="", status=0):
    return call(
        "record", "--film", "none", "--jobs", "1", *arguments, *flags.split(), status=status
    )


@pytest.mark.slow
def test_a_new_policy_plays_the_same_starts_and_pairs_in_a_diff(library):
    old = f"{COURSE} --run old --policy {IDLE}"
    record(flags=f"{old} --task near --seeds 0-3,3 --sweep goal=1,2 --env-arg surface=ice")
    record(flags=f"{old} --task far --seeds 1,5 --env-arg wind=7")
    record(flags=f"{old} --task also --seeds 1 --env-arg wind=7")
    address = "http://localhost:8000/?run=old&outcome=failure&layout=table&limit=1#top"
    new = f"{COURSE} --run new --policy {PRESS} --detach"
    done = record("--seeds-from", address, flags=new)
    assert "2 repeats left out" in done.stderr and "Queued 7 episodes" in done.stderr

    failures = starts("old", outcome="failure")
    train([9])  # too late for the job
    job = get_job(library, done.stdout.strip())
    with JobRunner(library, 1) as runner:
        runner.finish([job], [job])
    assert starts("new") == [each for at, each in enumerate(failures) if each not in failures[:at]]
    assert "Pairs:  7\n" in call("diff", "old", "new").stdout
    [config] = list_configs(library, get_run_id(library, "new"))
    assert address in str(config) and "cases" not in str(config)
    with pytest.raises(InputError, match="the selection gives the seeds"):
        rerun_job(library, job.id, "0-9")


@pytest.mark.slow
def test_a_factory_gets_its_own_arguments_through_a_server(server):
    factory = "--factory tests.support.courses:windy"
    write("old.yaml", "run: old\nseeds: 1-2\nsweep: {goal: [1, 2]}\nenv_args: {level: 3}")
    record("old.yaml", flags=f"{factory} --policy {IDLE}")
    selection = "run=old&outcome=failure&where=goal=2"
    record("--seeds-from", selection, flags=f"{factory} --run new --policy {PRESS}")
    params = [("goal", 2), ("level", 3), ("wind", 6)]
    assert starts("new") == [("Course-v0", params, 0, 1, 6, 2, 3)]


@pytest.mark.slow
def test_a_training_loops_arguments_and_options_are_set_and_its_unseeded_episodes_counted():
    train([4, None, 2, 4], {"goal": 3}, wind=2, surface="ice")
    arguments = {"wind": 2, "surface": "ice"}
    cases, remarks = cases_of()
    assert cases == [
        {"seeds": "2,4", "env_args": arguments, "reset_options": {"goal": 3}, "params": arguments}
    ]
    assert remarks[0] == "Left out for lack of a seed: 1 episode."
    with pytest.raises(InputError, match="has a seed"):
        cases_of("where=seed=null")


@pytest.mark.slow
def test_text_from_an_upload_reaches_the_environment_only_if_the_command_gives_it(
    server, monkeypatch
):
    train([1], {"goal": 3, "scene": "evil:code"}, wind=2, surface="evil:code")
    for _ in "through the server", "on it":
        with pytest.raises(InputError, match=r"'surface' was 'evil:code'.*--env-arg"):
            cases_of()
        with pytest.raises(InputError, match=r"'scene' was 'evil:code'.*--sweep"):
            cases_of(env_args={"surface": "evil:code"})
        [case], _ = cases_of(env_args={"surface": "evil:code"}, sweep={"scene": ["a", "evil:code"]})
        assert case["env_args"] == {"wind": 2}
        assert case["reset_options"] == {"goal": 3, "scene": "evil:code"}
        monkeypatch.delenv("ROLLREEL_SERVER", raising=False)
        monkeypatch.setenv("ROLLREEL_HOME", str(server.settings.home))


@pytest.mark.slow
def test_a_parameter_that_was_only_noted_needs_a_word_from_the_user():
    train([1], recording={"params": lambda env, info: {"goal": 5}})
    with pytest.raises(InputError, match="not known how the parameter 'goal'"):
        cases_of()
    plain = {"seeds": "1", "params": {"goal": 5}}
    assert cases_of(label_params="goal")[0] == [plain]
    assert cases_of(env_args={"goal": 5})[0] == [plain]
    assert cases_of(sweep={"goal": [4, 5]})[0] == [plain | {"reset_options": {"goal": 5}}]


@pytest.mark.slow
def test_an_episode_without_a_recipe_is_read_like_the_others(library):
    train([1], wind=2)
    stock(library, [episode(run="old", env="Course-v0", seed=2, params={"wind": 2}, ended="error")])
    assert cases_of()[0] == [{"seeds": "1,2", "env_args": {"wind": 2}, "params": {"wind": 2}}]


@pytest.mark.slow
def test_what_would_not_pair_is_refused(library, monkeypatch):
    train([1], wind=2)
    for task in "ab":
        train([1], run="tasks", recording={"task": task})
    stock(library, [episode(run="other", seed=1)])
    for selection, flags, cause in [
        ("run=old", {"env_args": {"wind": 3}}, "--env-arg wind must be as in the selection"),
        ("run=old", {"sweep": {"goal": [1]}}, "--sweep goal must .* had none"),
        ("run=old", {"task": "lift"}, "--task must"),
        ("run=old", {"initial_state": [0]}, "--initial-state must"),
        ("run=old", {"env": "CartPole-v1"}, "played in Course-v0, not in CartPole-v1"),
        ("run=old", {"seeds": "1"}, "the selection gives the seeds"),
        ("run=old&run=other", {}, "different environments"),
        ("run=tasks", {}, "how to set up the task 'a' rather than 'b'"),
        ("run=old&where=ever(reward>9)", {}, "No episode is in that selection"),
    ]:
        with pytest.raises(InputError, match=cause):
            cases_of(selection, **flags)
    assert [case["task"] for case in cases_of("run=tasks", label_params="task")[0]] == ["a", "b"]
    monkeypatch.setattr(limits, "MAX_CASES", 1)
    with pytest.raises(InputError, match="more than 1 different"):
        cases_of("run=tasks", label_params="task")


def test_a_flag_replaces_the_seeds_of_a_spec_file():
    path = write("spec.yaml", f"run: a\nenv: {COURSE}\nseeds: 0-99")
    assert make_spec({"seeds_from": "run=old"}, path).seeds_from == "run=old"
    path = write("spec.yaml", f"run: a\nenv: {COURSE}\nseeds_from: run=old&seed=1\ncases: [a]")
    assert make_spec({}, path).seeds_from == "run=old&seed=1"
    assert make_spec({"seeds": "3"}, path).seeds_from is None


def test_a_selection_is_a_query_string_or_the_gallerys_address():
    due = Query.of(run="a b?", where="return<1", sort="date")
    query = "run=a+b%3F&where=return%3C1"
    for text in "run=a b?&where=return<1", f" ?{query}", f"https://lab.example/rr/?{query}&page=2":
        assert parse_selection(text) == due
    for text in "", "run=", "ppo", "http://lab.example/", f"/e/abcdefghijkl?{query}", "/diff?a=x":
        with pytest.raises(InputError, match=r"no selection|Unknown parameter"):
            parse_selection(text)
