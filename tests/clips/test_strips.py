import pytest
from PIL import Image, ImageDraw

import rollreel
from tests.support.painted import read_strip


@pytest.fixture
def written(monkeypatch):
    """The texts that are drawn, in order."""
    texts, draw = [], ImageDraw.ImageDraw.text

    def note(pen, at, text, *others, **options):
        texts.append(text)
        draw(pen, at, text, *others, **options)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", note)
    return texts


def labelled_steps(texts):
    return [int(text.split()[1]) for text in texts if text.startswith("step ")]


@pytest.mark.parametrize(
    ("length", "stride", "first", "steps", "shown"),
    [
        (30, 1, 0, "10-19", [10, 13, 16, 19]),
        (29, 5, 0, None, [0, 10, 20, 29]),
        (30, 5, 0, "7-23", [5, 10, 15, 20]),
        (29, 3, 11, None, [11, 17, 23, 29]),
        (2, 1, 0, None, [0, 1, 2]),
    ],
)
def test_each_label_is_the_step_shown(painted, written, length, stride, first, steps, shown):
    id = painted(length, views={"main": (30, stride, first)}, seed=4)
    made = rollreel.export_clip(id, "strip.png", steps=steps, frames=4)
    assert read_strip(made.path) == [[(4, step) for step in shown]]
    assert written == [f"step {step}" for step in shown]
    assert ("from 4 to 3" in "".join(made.reductions)) == (len(shown) == 3)


@pytest.mark.slow
def test_a_comparison_keeps_its_rows_on_the_same_steps(painted, written):
    ids = [
        painted(24, stride=2, seed=1),
        painted(14, stride=3, seed=2),
        painted(24, views={"main": (30, 1, 9)}, seed=3),
    ]
    rows = read_strip(rollreel.export_clip(ids, "strip.png", frames=5).path)
    shown = [[0, 6, 12, 18, 24], [0, 6, 12, 14, 14], [9, 9, 12, 18, 24]]
    assert rows == [[(seed, step) for step in steps] for seed, steps in enumerate(shown, 1)]
    assert labelled_steps(written) == [step for steps in shown for step in steps]
    assert [text for text in written if "ended" in text] == ["step 14 (ended)"] * 2
    assert all(f"seed {seed}" in "".join(written) for seed in (1, 2, 3))


def test_a_range_of_its_own_starts_in_the_first_column(painted, written):
    id = painted(30, seed=1)
    rows = read_strip(rollreel.export_clip([f"{id}:20-30", f"{id}:4-14"], "a.png", frames=2).path)
    assert rows == [[(1, 20), (1, 30)], [(1, 4), (1, 14)]]
    assert labelled_steps(written) == [20, 30, 4, 14]


def test_strips_are_cached_by_their_number_of_frames(painted, export, written):
    id = painted(9)
    paths = [export(id, format="png", frames=count).path for count in (2, 3, 2)]
    assert [len(read_strip(path)[0]) for path in paths] == [2, 3, 2]
    assert len(written) == 2 + 3
    with Image.open(paths[0]) as image:
        assert round(image.info["dpi"][0]) >= 300
