"""A capture that is larger than the server's memory, beside one of 20 million zones."""
import shutil
import time

from harness import Server, Target, wait_until

MEMORY_MB, USUAL_ZONES, DISK_BYTES_PER_ZONE = 1024, 20_000_000, 16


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
    """CPU nanoseconds a zone to take it in and to scan it, the peak of memory, and a snapshot's ms."""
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
        scan = server.cpu_ns(lambda: [server.ask("zone_stats", group_by=["site", "thread"]) for _ in range(scans)])
        server.has_ended()
        latest = sorted(snapshots[-20:])
        return ingest / zones, scan / zones / scans, server.peak_anonymous / 2**20, latest[len(latest) // 2] * 1e3


def measure_bigger(options, zones):
    if shutil.disk_usage(options.folder).free < zones * DISK_BYTES_PER_ZONE:
        raise SystemExit(f"{options.folder} needs {zones * DISK_BYTES_PER_ZONE / 1e9:.0f} GB free")
    print(f"\n| Zones, in {MEMORY_MB} MiB | Ingest, CPU ns a zone | Scan, CPU ns a zone | Peak MiB | Live SELECT 1, ms |")
    print("|---|---|---|---|---|")
    for count in USUAL_ZONES, zones:
        print(f"| {count:,} | " + " | ".join(f"{figure:.1f}" for figure in measure(options, count)) + " |", flush=True)
