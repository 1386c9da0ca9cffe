import base64
import re
from pathlib import Path

import pytest

import rollreel
from rollreel import limits
from tests.support import commands
from tests.support.gifs import pictures
from tests.support.painted import decode, read_paint
from tests.support.stock import episode, stock


def embedded(shown):
    found = re.findall(r'src="data:([\w/]+);base64,([^"]+)"', shown._repr_html_())
    return [(kind, base64.b64decode(data)) for kind, data in found]


@pytest.mark.parametrize("steps", ["2-4", (2, 4), range(2, 5)])
def test_steps_are_given_in_any_usual_way(painted, steps):
    made = rollreel.export_clip(painted(9), "new folder/a:b.MP4", steps=steps)
    assert made.path == Path("new folder/a:b.MP4")
    assert [read_paint(frame)[1] for frame in decode(made.path.resolve())] == [2, 3, 4]


def test_a_mistake_leaves_the_old_file(painted):
    id, old = painted(9), commands.write("clip.gif", "old")
    for arguments, message in [
        ({"path": old, "steps": (5, 50)}, "Choose within 0-9"),
        ({"path": old, "layout": "rows"}, "Did you mean 'row'"),
        ({"path": "clip.webm"}, "End it in .mp4, .gif or .png"),
        ({"path": old / "clip.png"}, "Cannot write clip.gif/clip.png"),
    ]:
        with pytest.raises(rollreel.RollreelError, match=message):
            rollreel.export_clip(id, **arguments)
    assert old.read_text() == "old"


@pytest.mark.slow
def test_the_command_films_an_episode_first():
    rollreel.evaluate(commands.PAINTED, lambda _: 0, "a", seeds=[3], film="none")
    [found] = rollreel.find_episodes()
    done = commands.rollreel("clip", found.id, "--steps", "2-4", "-o", "clip.gif")
    assert done.stdout == "clip.gif\n"
    assert [read_paint(frame) for frame in pictures("clip.gif")] == [(3, 2), (3, 3), (3, 4)]


def test_episodes_and_clips_hold_their_media_in_a_notebook(painted):
    painted(5, run="<b>bold</b>")
    [found] = rollreel.find_episodes()
    assert embedded(found) == [("video/mp4", found.video_path().read_bytes())]
    clip = rollreel.export_clip(found, "clip.gif", steps="1-2")
    assert embedded(clip) == [("image/gif", clip.path.read_bytes())]
    for shown in found, clip:
        assert "&lt;b&gt;bold" in shown._repr_html_()


def test_a_notebook_is_kept_small(library, painted, monkeypatch):
    painted(5)
    stock(library, [episode() for _ in range(20)])
    found = rollreel.find_episodes()
    assert "The first 12 of 21 episodes" in found._repr_html_()
    assert "has no video" in found[1:2]._repr_html_()
    monkeypatch.setattr(limits, "MAX_NOTEBOOK_BYTES", 100)
    assert [kind for kind, _ in embedded(found)] == ["image/jpeg"]
    assert embedded(rollreel.export_clip(found[0])) == []
