"""Turning steps and frames into bundles, in the process that produces them.

A wrapper (wrapper.py, vector.py, agents.py, raw.py) gives each step to an `EpisodeBuffer`
(buffer.py). Its `Recorder` (recorder.py) asks selector.py what to film, and gives each ended
episode to writer.py, which puts it in the spool. Jobs and evaluations have rollout/runner.py in the
place of the wrapper and the recorder.
"""
