"""Real folders from other projects, which lie beside the repository and not in it."""

from pathlib import Path

import pytest

from tests.support.commands import call, stored

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "samples"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not SAMPLES.is_dir(), reason="there is no ../shared/samples folder"),
]


def test_maniskill():
    call("import", SAMPLES / "maniskill")
    episodes = stored()
    assert [(e["env"], e["outcome"], e["length"], e["video"]["frames"]) for e in episodes] == [
        ("PickCube-v1", "failure", 50, 51)
    ] * 2
    assert {e["seed"] for e in episodes} == {"0", None}  # only the first reset was seeded
    assert sorted(round(e["return"], 4) for e in episodes) == [1.0320, 1.1488]


def test_sb3_monitor():
    call("import", SAMPLES / "sb3-monitor")
    assert [
        (e["env"], e["length"], e["return"], e["video"]["state"]) for e in stored("--limit", 1000)
    ] == [("CartPole-v1", 500, 500, "none")] * 300
