import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rollreel.errors import InputError
from rollreel.rollout.spec import JobSpec
from rollreel.rollout.spec_sources import make_spec

SPEC = """\
# Landings in the wind
env: LunarLander-v3
run: 007
seeds: 0-99
max-steps: 1e6
checkpoint: 600k
sampled: yes
frame_skip: 4
film: no
success: return>=200
policy:
action_names: [no, 1, né]
env_args: &wind
  enable_wind: yes
  wind_power: 1e-3
  steps: 1e6
  code: "007"
  on: 12:30
reset_options:
  <<: *wind
  steps: 2
sweep:
  goal: [[0, 1], [1, 0]]
  side: left, right
wrappers:
  - Plain
  - Called(k=2, name='x')
  - pkg.mod:Nested:
      k: 3
"""
WIND = {"enable_wind": True, "wind_power": 0.001, "steps": 10**6, "code": "007", "on": "12:30"}
MEANT = JobSpec(
    env="LunarLander-v3",
    run="007",
    seeds="0-99",
    max_steps=10**6,
    checkpoint=600_000,
    deterministic=False,
    action_repeat=4,
    film="none",
    success="return>=200",
    action_names=["no", "1", "né"],
    env_args=WIND,
    reset_options=WIND | {"steps": 2},
    sweep={"goal": [[0, 1], [1, 0]], "side": ["left", "right"]},
    wrappers=[{"Plain": {}}, {"Called": {"k": 2, "name": "x"}}, {"pkg.mod:Nested": {"k": 3}}],
)


def read(text, encoding="utf-8", **flags):
    Path("spec.yaml").write_bytes(text.encode(encoding))
    return make_spec(flags, Path("spec.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_spec_reads_the_same_however_it_was_saved(encoding, line_end):
    assert read(SPEC.replace("\n", line_end), encoding) == MEANT


def test_a_spec_in_a_code_page_is_refused():
    with pytest.raises(InputError, match=r"spec.yaml: Line 2 .* as UTF-8"):
        read("env: CartPole-v1\nrun: próba\n", "cp1250")


def test_a_spec_pasted_from_a_page_reads_the_same():
    assert read("```yaml\n" + SPEC.replace(" ", "\xa0") + "```\n") == MEANT


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_a_stored_spec_reads_back(dump):
    assert read(dump(MEANT.model_dump(mode="json"))) == MEANT


@pytest.mark.parametrize("name", ["no", "1e6", "1.10", "2026-12-25", "none", "0x10"])
def test_a_name_stays_text(name):
    assert read(f"env: A-v0\nrun: {name}").run == name


def test_flags_override_the_file_key_by_key_and_replace_its_alternatives():
    spec = read(
        "{run: a, env: A-v0, checkpoints: logs, watch: yes, env_args: {a: 1, b: 2}, seeds: 5}",
        run="b",
        factory="mine:make",
        policy="mine:act",
        env_args={"b": 3},
    )
    assert spec == JobSpec(
        run="b", factory="mine:make", policy="mine:act", env_args={"a": 1, "b": 3}, seeds="5"
    )


BOMB = (
    "env_args:\n  a0: &a0 "
    + "x" * 1000
    + "\n"
    + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20))
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_step: 5", "line 3: Unknown key 'max_step'. Did you mean 'max_steps'"),
        ("\n\nmax_steps: yes", "line 5: max_steps is 'yes'. Give a whole number"),
        ("max_steps: true", "line 3: max_steps is 'true'"),
        ("stride: 0", "line 3: .* greater than or equal to 1"),
        ("seeds: 9-0", "line 3: .*backwards"),
        ("film:\n  sucess: 5", "line 3: .*Did you mean 'success'"),
        ("sampled: maybe", "line 3: .*yes or no"),
        ("wrappers:\n  - A\n  - B(1)", "line 5: Cannot read 'B"),
        ("run: b", "line 3: run is given on line 2 too"),
        ("frame_skip: 2\naction_repeat: 3", "line 4: .* on line 3 too"),
        ("env_args:\n  a: 1\n  a: 2", "line 5: a is given on line 4 too"),
        ("env_args:\n\ta: 1", "line 4: .*tab"),
        ("env_args: {a: .inf}", "line 3: .*finite"),
        ("env_args: {a:1}", "line 3: .*with a space"),
        ("env_args: [", "line 3: This is not YAML"),
        ("policy: !!python/name:math.sqrt ''", "line 3: Remove the tag"),
        ("actions: gone.npz", "line 3: Cannot read gone.npz"),
        ("jobs: 2", "line 3: .*--jobs"),
        ("fps: \x07", "line 3: .*control character"),
        ("---\nrun: b", "line 4: A file holds one spec"),
        ("env_args: &a {b: *a}", "nested too deeply"),
        ("env_args: &a {<<: *a}", "nested too deeply"),
        pytest.param("actions: " + "[\n" * 5000, "nested too deeply", id="deep"),
        pytest.param(BOMB, "too many values", id="aliases"),
        pytest.param("#" * 10**6, "larger than 1 MB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=f"^spec.yaml.*{message}"):
        read(f"env: A-v0\nrun: a\n{text}")


def test_a_bad_flag_is_not_blamed_on_the_file():
    with pytest.raises(InputError, match=r"^stride is '0'"):
        read("env: A-v0\nrun: a\nstride: 2", stride="0")


@settings(max_examples=60)
@given(
    st.integers(0, len(SPEC)),
    st.integers(0, 12),
    st.text(" \t\n:-[]{}&*!|>'\"#,?<=e1\\", max_size=5),
)
def test_a_damaged_spec_is_refused_or_can_be_stored(at, cut, inserted):
    try:
        spec = read(SPEC[:at] + inserted + SPEC[at + cut :])
    except InputError:
        return
    assert JobSpec.parse(json.loads(spec.model_dump_json(exclude_defaults=True))) == spec
