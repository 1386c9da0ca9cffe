"""The same search in Rerun's catalog server, on loopback. It runs in Rerun's own environment."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import rerun as rr
from datafusion import col, functions, lit

folder = Path(sys.argv[1])
with np.load(folder / "observations.npz") as played:
    for name, observations in played.items():
        with rr.RecordingStream("lander", recording_id=name) as recording:
            recording.save(folder / f"{name}.rrd")
            steps = [rr.TimeColumn("step", sequence=np.arange(len(observations)))]
            for place, entity in (1, "y"), (4, "angle"):
                values = rr.Scalars.columns(scalars=observations[:, place])
                recording.send_columns(entity, indexes=steps, columns=values)

with rr.server.Server(host="127.0.0.1", datasets={"lander": folder}) as server:
    dataset = server.client().get_dataset("lander").filter_contents(["/y", "/angle"])
    y, angle = (col(f"/{entity}:Scalars:scalars")[0] for entity in ("y", "angle"))
    times = []
    for turn in range(6):
        start = time.perf_counter()
        is_met = (functions.abs(angle) > lit(0.5 + turn / 1000)) & (y < lit(0.3))
        rows = dataset.reader(index="step").filter(is_met)
        found = rows.select("rerun_segment_id").distinct().count()
        times.append(time.perf_counter() - start)
print(json.dumps([statistics.median(times[1:]), found]))
