"""The speed-up that many workers would give, simulated from the recorded times of the tasks.

Each task of a stage goes to the worker that is free first, and a stage ends with its last task.
All time outside the tasks stays as it is. Starting the workers and sending the tasks count as free.
"""

import heapq
import time

from pypesto_identifiability.adapters.engines.base import StreamingEngine
from pypesto_identifiability.adapters.engines.stock import InlineWorkers


class RecordingEngine(StreamingEngine):
    """Runs the tasks in this process, and keeps the CPU time of each."""

    def __init__(self):
        super().__init__()
        self.stages = []

    def workers(self):
        return _RecordingWorkers(self.stages)

    def speed_up(self, seconds, workers):
        """Of a run that took so many CPU seconds in all."""
        saved = sum(sum(tasks) - _makespan(tasks, workers) for tasks in self.stages)
        return seconds / (seconds - saved)


class _RecordingWorkers(InlineWorkers):
    def __init__(self, stages):
        self.stages = stages

    def stream(self, shared, function, arguments):
        self.stages.append(tasks := [])
        for key, argument in arguments.items():
            started = time.thread_time()
            result = function(shared, argument)
            tasks.append(time.thread_time() - started)
            yield key, result


def _makespan(tasks, workers):
    free_at = [0.0] * workers
    for seconds in tasks:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)
