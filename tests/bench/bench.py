"""Measures tracyd, beside upstream's tools if they are given. docs/performance.md has the method."""
import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bigger import part_bigger
from flood import flood_of
from gpu import measure_kernels
from grouping import part_grouping
from harness import (MIB, MILLION, Server, Target, call_seconds, median_of, timed, upstream_capture,
                     upstream_load, upstream_save, wait_until)
from report import duration, row, table, verdict

MANY_SITES = 200_000

# What shapes.c makes, and the calls that go through all of it.
ZONE_CALLS = [("zone_stats", {"from_ns": 1000}), ("call_tree", {}), ("find_zones", {})]
SHAPES = {
    "sites": ("zones of 30,000 sites", ZONE_CALLS),
    "threads": ("zones on 1,000 threads", ZONE_CALLS),
    "deep": ("zones nested 10,000 deep", ZONE_CALLS),
    "text": ("zones with text", [("find_zones", {"text": "request 777"})]),
    "allocations": ("allocations", [("memory_report", {}), ("memory_report", {"show": "growth"}),
                                    ("memory_report", {"show": "churn"}), ("plots", {})]),
    "plots": ("plot points", [("plots", {"name": "plot 0"})]),
    "messages": ("messages", [("messages", {"text": "request 777"})]),
    "samples": ("samples", [("call_tree", {})]),
    "sampled_zones": ("samples of 250,000 call stacks, in zones",
                      [("hot_lines", {}), ("hot_lines", {"zone": "site 1"}),
                       ("call_tree", {"zone": "site"})]),
    "switches": ("context switches", [("wait_report", {}), ("critical_path", {"zone_id": 0})]),
}

# What targets/busy.cpp sends, and the SQL table that it must all arrive in.
LIVE_SHAPES = {"sites": "zones", "threads": "zones", "deep": "zones", "text": "zones",
               "allocations": "allocations", "plots": "plots", "messages": "messages"}


def measure_load(options, path):
    """Seconds and peak bytes of a cold load; bytes left after the unload; seconds to load again."""
    def once():
        with Server(options) as server:
            cold, cached = timed(server.load, path), server.await_image()
            peak = server.memory()
            server.ask("unload_capture")
            left, start = server.memory("VmRSS"), time.perf_counter()
            if server.load(path).get("from_cache", False) != cached:
                raise RuntimeError("the cached image was not used")
            return cold, peak, left, time.perf_counter() - start
    return median_of(options.runs, once)


def measure_upstream_load(options, path):
    return median_of(options.runs, lambda: upstream_load(options, path)) if options.upstream else (None, None)


def measure_upstream_capture(options, *command):
    if not options.upstream:
        return None, None, None
    return median_of(options.runs, lambda: upstream_capture(options, *command))


def measure_idle_server(options):
    with Server(options) as server, Target(options.workload, "game") as target:
        return server.startup_seconds, server.memory("VmRSS"), timed(server.connect, target)


def calls_per_second(options, path):
    script = options.folder / "post.lua"
    script.write_text('wrk.method = "POST"\nwrk.body = "{}"\n')
    with Server(options) as server:
        server.load(path)
        server.await_image()
        url = f"http://127.0.0.1:{server.port}/tools/list_instances"
        report = subprocess.check_output(["wrk", "-t1", "-c16", "-d3s", "-s", script, url], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


def part_targets(options):
    """loading, ingest, saving and the server's overheads, against their targets"""
    flood = flood_of(options, options.zones)
    cold, peak, left, again = measure_load(options, flood.path)
    replay, _, _, replay_again = measure_load(options, flood.recording)
    their_cold, their_peak = measure_upstream_load(options, flood.path)
    their_ingest, their_live, their_save = \
        measure_upstream_capture(options, options.workload, "flood", flood.zones)
    table(f"{options.zones:g} million zones, in yardsticks of {duration(flood.yardstick)}",
          "Work", "tracyd", "Upstream", "Target")
    for work, ours, theirs, show, unit, most in (
            ("Cold load to first `zone_stats`", cold, their_cold, flood.time, flood.yardstick, 1.0),
            ("The same from the cached image", again, None, flood.time, flood.yardstick, 0.1),
            ("A recording from its cached image", replay_again, None, flood.time, flood.yardstick, 0.1),
            ("Live ingest CPU, recording included", flood.ingest_cpu, their_ingest, flood.time,
             flood.yardstick, 1.7),
            ("Save, zstd 3", flood.save_seconds, their_save, flood.time, flood.yardstick, 2.0),
            ("Peak memory, loaded", peak, their_peak, flood.bytes, flood.zones, 10),
            ("Peak memory, live", flood.live_peak, their_live, flood.bytes, flood.zones, 10)):
        row(work, show(ours), show(theirs) if theirs else "", verdict(most, ours / unit <= most))

    startup, idle, connect = median_of(5, lambda: measure_idle_server(options))
    rate = calls_per_second(options, flood.path)
    row("Cold load of a recording", flood.time(replay), "", "")
    row("`list_instances`, 16 connections", f"{rate:,.0f} calls/s", "", verdict("24,000", rate >= 24000))
    row("Start-up", flood.time(startup), "", verdict("35 ms", startup <= 0.035))
    row("`live_connect` to a waiting target", flood.time(connect), "", verdict("72 ms", connect <= 0.072))
    row("Idle memory", f"{idle / MIB:.1f} MiB", "", verdict("8 MiB", idle <= 8 * MIB))
    row("Memory after the unload", f"{left / MIB:.1f} MiB", "", "")


def lookups(server, middle):
    """Calls whose cost must not depend on the size of the capture."""
    (zone, start), = server.ask("query", sql=f"SELECT id, ts FROM zones WHERE ts >= {middle} LIMIT 1")["rows"]
    end = start + 100_000
    return [("`zone_detail`", "zone_detail", {"zone_id": zone}),
            ("SQL, by id", "query", {"sql": f"SELECT * FROM zones WHERE id = {zone}"}),
            ("SQL, 100 µs", "query",
             {"sql": f"SELECT sum(dur) FROM zones WHERE ts BETWEEN {start} AND {end}"}),
            ("`zone_stats`, 100 µs", "zone_stats", {"from_ns": start, "to_ns": end})]


def part_analyses(options):
    """each analysis, and lookups"""
    flood = flood_of(options, options.zones)
    table(f"Analyses of {options.zones:g} million zones", "Call", "Yardsticks", "Target")
    with Server(options) as server:
        end = server.load(flood.path)["summary"]["to_ns"]
        server.await_image()
        halves = {"base_to_ns": end // 2, "from_ns": end // 2}
        for work, tool, arguments, most in (
                ("`overview`", "overview", {}, 0.1),
                ("`zone_stats`", "zone_stats", {}, 0.1),
                ("`overview`, 99% of the time", "overview", {"from_ns": end // 100}, 1),
                ("`zone_stats`, 99% of the time", "zone_stats", {"from_ns": end // 100}, 1),
                ("`call_tree`, top down", "call_tree", {}, 1),
                ("`call_tree`, bottom up", "call_tree", {"direction": "bottom_up"}, 1),
                ("`find_zones`, slowest", "find_zones", {}, 1),
                ("`find_zones`, by name", "find_zones", {"name": "site 63"}, 1),
                ("`frame_stats`", "frame_stats", {}, 1),
                ("`explain_frame`", "explain_frame", {}, 1),
                ("`compare`, two halves", "compare", halves, 1)):
            seconds = call_seconds(server, tool, arguments, options.runs)
            row(work, flood.time(seconds), verdict(most, seconds <= most * flood.yardstick))
        for work, tool, arguments in lookups(server, end // 2):
            row(work, flood.time(call_seconds(server, tool, arguments, 21)), "")


def snapshot_seconds(options):
    with Server(options) as server, Target(options.busy, "steady", MANY_SITES) as target:
        server.connect(target)
        wait_until(lambda: server.ask("query", sql="SELECT count(*) FROM sites")["rows"][0][0] >= MANY_SITES)
        return [time.sleep(0.02) or timed(server.ask, "query", sql="SELECT 1") for _ in range(100)]


def part_latency(options):
    """calls while a flood comes in"""
    zones = int(options.zones * MILLION)
    with Server(options) as server, Target(options.workload, "flood", zones) as target:
        server.connect(target)
        calls = {"`/healthz`": lambda: server.is_healthy() or exit("the server was unhealthy"),
                 "`list_instances`": lambda: server.call("list_instances"),
                 "`zone_stats`": lambda: server.ask("zone_stats"),
                 "SQL, 10 zones": lambda: server.ask("query", sql="SELECT * FROM zones LIMIT 10")}
        times = {name: [] for name in calls}
        while not server.has_ended():
            for name, call in calls.items():
                times[name].append(timed(call))
                time.sleep(0.005)
        server.expect_zones(zones)
    table(f"During a flood of {options.zones:g} million zones", "Call", "Calls", "Median", "Slowest")
    times[f"`SELECT 1`, live with {MANY_SITES:,} sites"] = snapshot_seconds(options)
    for name, seconds in times.items():
        row(name, len(seconds), duration(statistics.median(seconds)), duration(max(seconds)))


def measure_size(options, millions):
    flood = flood_of(options, millions)
    cold, peak, _, again = measure_load(options, flood.path)
    their_cold, their_peak = measure_upstream_load(options, flood.path)
    with Server(options) as server:
        end = server.load(flood.path)["summary"]["to_ns"]
        server.await_image()
        linear = {"Cold load": cold, "Cold load, upstream": their_cold, "Load from the cached image": again,
                  "Live ingest CPU": flood.ingest_cpu, "Save": flood.save_seconds,
                  "`call_tree`": call_seconds(server, "call_tree", {}, options.runs)}
        figures = {f"{work}, a zone": f"{seconds / flood.zones * 1e9:.3g} ns"
                   for work, seconds in linear.items() if seconds}
        for work, memory in (("loaded", peak), ("loaded, upstream", their_peak), ("live", flood.live_peak)):
            if memory:
                figures[f"Peak memory, {work}"] = flood.bytes(memory)
        for work, tool, arguments in [("`overview`", "overview", {}), *lookups(server, end // 2)]:
            figures[work] = duration(call_seconds(server, tool, arguments, 21))
    return figures


def part_scale(options):
    """the same work at several sizes"""
    sizes = [measure_size(options, millions) for millions in options.sizes]
    table("Growth", "Zones", *(f"{millions:g} million" for millions in options.sizes))
    for work in sizes[0]:
        row(work, *(figures[work] for figures in sizes))


def call_name(tool, arguments):
    return "`" + " ".join([tool, *(f"{name}={value}" for name, value in arguments.items())]) + "`"


def measure_file(options, name, path, calls):
    """Prints a row, and returns that of its analyses."""
    cold, peak, _, again = measure_load(options, path)
    their_cold, their_peak = measure_upstream_load(options, path)
    with Server(options) as server:
        server.load(path)
        server.await_image()
        analyses = [f"{call_name(tool, arguments)} "
                    f"{duration(call_seconds(server, tool, arguments, options.runs))}"
                    for tool, arguments in [("overview", {}), *calls]]
        save, = median_of(options.runs, lambda: [timed(server.save, options.folder / "saved.tracy")])
    their_save = options.upstream and median_of(options.runs, lambda: [upstream_save(options, path)])[0]
    row(name, f"{duration(cold)}, {peak / MIB:.0f} MiB",
        f"{duration(their_cold)}, {their_peak / MIB:.0f} MiB" if their_cold else "",
        duration(again), duration(save), duration(their_save) if their_save else "")
    return name, "; ".join(analyses)


def part_shapes(options):
    """other shapes of capture, and the files given with --file"""
    table("Other shapes", "Capture", "Cold load", "Upstream", "Second load", "Save", "Upstream")
    analyses = []
    for shape in options.shapes:
        name, calls = SHAPES[shape]
        path = options.folder / "shape.tracy"
        subprocess.run([options.generator, shape, str(int(options.events * MILLION)), path], check=True)
        analyses.append(measure_file(options, f"{options.events:g} million {name}", path, calls))
    for path in options.file:
        analyses.append(measure_file(options, f"`{path.name}`", path.resolve(), []))
    table("Analyses of those", "Capture", "Calls")
    for cells in analyses:
        row(*cells)


def measure_ingest(options, shape, count):
    with Server(options) as server, Target(options.busy, shape, count) as target:
        server.connect(target)
        wait_until(server.has_ended, 0.1)
        figures = server.cpu_seconds(), server.memory()
        (found,), = server.ask("query", sql=f"SELECT count(*) FROM {LIVE_SHAPES[shape]}")["rows"]
    if found < count:  # the client adds a plot and messages of its own
        raise RuntimeError(f"{found} events instead of {count}")
    return figures


def part_live(options):
    """the other shapes, from a running program"""
    table("Other shapes, live", "Capture", "Ingest CPU", "Upstream")
    count = int(options.events * MILLION)
    for shape in (shape for shape in options.shapes if shape in LIVE_SHAPES):
        cpu, peak = median_of(options.runs, lambda: measure_ingest(options, shape, count))
        their_cpu, their_peak, _ = measure_upstream_capture(options, options.busy, shape, count)
        row(f"{options.events:g} million {SHAPES[shape][0]}", f"{duration(cpu)}, {peak / MIB:.0f} MiB",
            f"{duration(their_cpu)}, {their_peak / MIB:.0f} MiB" if their_cpu else "")


def part_gpu(options):
    """a PyTorch trace and an Nsight Systems export of many kernels, and of a tenth as many"""
    counts = [int(options.kernels * MILLION) // 10, int(options.kernels * MILLION)]
    table("GPU work, in CPU time", "Format", "Step", *(f"{count:,} kernels" for count in counts))
    for form in "pytorch", "nsight":
        few, many = (measure_kernels(options, form, count) for count in counts)
        for step in many:
            show = duration if step != "peak memory" else lambda size: f"{size / MIB:.0f} MiB"
            row(form, step, show(few[step]), show(many[step]))


PARTS = {"targets": part_targets, "analyses": part_analyses, "latency": part_latency, "scale": part_scale,
         "grouping": part_grouping, "shapes": part_shapes, "live": part_live, "gpu": part_gpu,
         "bigger": part_bigger}


def parse_options():
    parser = argparse.ArgumentParser(
        prog="make bench BENCH=", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts:\n" + "\n".join(f"  {name:10}{part.__doc__}" for name, part in PARTS.items()))
    add = parser.add_argument
    add("--parts", nargs="+", choices=[*PARTS, "all"], default=["targets", "analyses", "latency"],
        metavar="PART", help="any of those below, or all; by default the first three")
    add("--upstream", type=Path, metavar="FOLDER", help="holds tracy-capture, -csvexport and -update")
    add("--duckdb", metavar="PROGRAM", help="DuckDB's command line, for the part grouping")
    add("--workload", required=True, help="tests/targets/workload.cpp, built for that tracy-capture")
    add("--busy", required=True, help="tests/targets/busy.cpp, likewise")
    add("--runs", type=int, default=3, help="of which each figure is the median (3)")
    add("--zones", type=float, default=20, metavar="MILLIONS", help="in the flood (20)")
    add("--sizes", type=float, nargs="+", default=[2, 20, 200], metavar="MILLIONS", help="for scale")
    add("--events", type=float, default=10, metavar="MILLIONS", help="in each shape (10)")
    add("--kernels", type=float, default=5, metavar="MILLIONS", help="for gpu (5)")
    add("--shapes", nargs="*", choices=SHAPES, default=SHAPES, metavar="SHAPE", help=", ".join(SHAPES))
    add("--file", type=Path, action="append", default=[], help="another capture to measure with the shapes")
    add("--folder", type=Path, default="/var/tmp", help="for the large temporary files (/var/tmp)")
    add("--tracyd", default="src/tracyd", help="the program to measure")
    add("--generator", default="tests/bench/shapes", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not shutil.which(options.workload):
        parser.error(f"there is no {options.workload}: install micromamba, or give --workload")
    return options


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory(prefix="tracyd-bench-", dir=options.folder) as folder:
        options.folder, options.floods = Path(folder).resolve(), {}
        for name in PARTS:
            if name in options.parts or ("all" in options.parts and name != "bigger"):
                PARTS[name](options)


if __name__ == "__main__":
    main()
