"""A capture that is larger than the server's memory, beside one of 20 million zones."""
import shutil
import time

from harness import MIB, MILLION, Server, Target, wait_until
from report import duration, row, table

MEMORY_MB, DISK_BYTES = 1024, 16e9
USUAL_ZONES, MANY_ZONES = 20 * MILLION, 1000 * MILLION


class SmallServer(Server):
    def __init__(self, options):
        super().__init__(options, TRACYD_MEMORY_LIMIT_MB=str(MEMORY_MB), TRACYD_DISK_QUOTA_MB="1e6")
        self.peak_anonymous = 0

    def has_ended(self):
        self.peak_anonymous = max(self.peak_anonymous, self.memory("RssAnon"))
        return super().has_ended()

    def cpu_ns(self, action):
        start = self.cpu_seconds()
        action()
        return (self.cpu_seconds() - start) * 1e9


def measure(options, zones):
    """CPU nanoseconds a zone to take it in and to scan it, the peak of memory, and a snapshot's time."""
    with SmallServer(options) as server, Target(options.workload, "flood", zones) as target:
        snapshots = []

        def look():
            start = time.perf_counter()
            server.ask("query", sql="SELECT 1")
            snapshots.append(time.perf_counter() - start)
            return server.has_ended()

        ingest = server.cpu_ns(lambda: (server.connect(target), wait_until(look, 0.25, 3600)))
        server.expect_zones(zones)
        scans = max(1, 10 * USUAL_ZONES // zones)
        keys = ["site", "thread"]
        scan = server.cpu_ns(lambda: [server.ask("zone_stats", group_by=keys) for _ in range(scans)])
        server.has_ended()
        latest = sorted(snapshots[-20:])
        return ingest / zones, scan / zones / scans, server.peak_anonymous, latest[len(latest) // 2]


def part_bigger(options):
    """a billion zones in 1 GiB of memory; it needs 16 GB of disk, and is not among all"""
    if shutil.disk_usage(options.folder).free < DISK_BYTES:
        raise SystemExit(f"{options.folder} needs {DISK_BYTES / 1e9:.0f} GB free")
    table(f"In {MEMORY_MB} MiB", "Zones", "Ingest CPU, a zone", "Scan CPU, a zone", "Peak memory",
          "`SELECT 1`, live")
    for zones in USUAL_ZONES, MANY_ZONES:
        ingest, scan, peak, snapshot = measure(options, zones)
        row(f"{zones:,}", f"{ingest:.1f} ns", f"{scan:.1f} ns", f"{peak / MIB:.0f} MiB", duration(snapshot))
