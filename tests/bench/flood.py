"""The capture that most parts of the benchmark work on."""
from pathlib import Path

from harness import MILLION, Server, Target, median_of, timed, wait_until, yardstick
from report import duration


class Flood:
    """A capture of `workload flood`, recorded and saved by tracyd, with what that cost."""

    def __init__(self, options, zones):
        self.options, self.zones, self.path = options, zones, options.folder / f"flood-{zones}.tracy"
        self.recording = self.path.with_suffix(".tracyrec")
        self.ingest_cpu, self.live_peak, self.save_seconds = median_of(options.runs, self.record)
        self.yardstick, = median_of(max(options.runs, 3), lambda: [yardstick(self.path)])

    def record(self):
        with Server(self.options) as server, Target(self.options.workload, "flood", self.zones) as target:
            server.connect(target)
            wait_until(server.has_ended, 0.1)
            server.expect_zones(self.zones)
            figures = server.cpu_seconds(), server.memory(), timed(server.save, self.path)
            Path(server.call("list_instances")["instances"][0]["recording"]).replace(self.recording)
            return figures

    def time(self, seconds):
        return f"{seconds / self.yardstick:.3g} ({duration(seconds)})"

    def bytes(self, memory):
        return f"{memory / self.zones:.1f} B a zone"


def flood_of(options, millions):
    if millions not in options.floods:
        options.floods[millions] = Flood(options, int(millions * MILLION))
    return options.floods[millions]
