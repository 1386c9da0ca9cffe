"""From a policy to a success rate with a few videos, beside filming everything with RecordVideo."""

from measure import measure, scratch
from record_video import run_baseline
from startup import warm_up
from tasks import TASKS

RECORD = TASKS["LunarLander"].record


def main(episodes: int = 200) -> None:
    warm_up()
    choice = ["--run", "a", "--seeds", f"0-{episodes - 1}", "--film", "success=5,failure=5"]
    with scratch() as folder:
        ours = measure(*RECORD, *choice, folder=folder).seconds
        print(f"  rollreel: {ours:.1f} s, {len(list(folder.rglob('*.mp4')))} videos")
        theirs = run_baseline("LunarLander", episodes, folder)[0].seconds
    print(f"  RecordVideo: {theirs:.1f} s, {episodes} videos")
    print(f"{episodes} LunarLander episodes with 5 + 5 on film: {theirs / ours:.1f} times as fast.")


if __name__ == "__main__":
    main()
