"""The questions that a column store is good at."""
import re
import statistics
import subprocess

from flood import flood_of
from harness import MILLION, Server, median_of
from report import duration, row, table

# Each question as arguments of zone_stats, and in SQL.
GROUPINGS = {
    "By name": ({"group_by": ["name"]}, "SELECT name, count(*), sum(dur) FROM zones GROUP BY name"),
    "By parent and child": (
        {"group_by": ["parent", "name"]},
        "SELECT p.name, c.name, count(*), sum(c.dur) FROM zones c JOIN zones p ON c.parent_id = p.id "
        "GROUP BY 1, 2"),
    "By 10 ms of time": ({"bucket_ns": 10 * MILLION},
                         "SELECT ts / 10000000, count(*), sum(dur) FROM zones GROUP BY 1"),
    "By name, with a filter": (
        None, "SELECT name, count(*), sum(dur) FROM zones WHERE dur > 100 GROUP BY name"),
    "By name, row by row in SQLite": (
        None, "SELECT name, count(*), sum(dur - self_dur) FROM zones GROUP BY name"),
}


def call_cpu(server, tool, arguments, runs):
    def once():
        start = server.cpu_seconds()
        server.ask(tool, **arguments)
        return [server.cpu_seconds() - start]
    return median_of(runs, once)[0]


def copy_to_duckdb(options, server):
    text, database = options.folder / "zones.csv", options.folder / "zones.duckdb"
    server.ask("export", path=text, sql="SELECT id, parent_id, name, ts, dur, self_dur FROM zones")
    subprocess.run([options.duckdb, database, f"CREATE TABLE zones AS FROM '{text}'"], check=True)
    text.unlink()
    return database


def duckdb_cpu(options, database, sql):
    """On one thread, once a first run has read the columns into memory."""
    script = "SET threads = 1; SET integer_division = true;\n.timer on\n" + f"{sql};\n" * (options.runs + 1)
    report = subprocess.check_output([options.duckdb, database], input=script, text=True)
    times = re.findall(r"user ([\d.]+) sys ([\d.]+)", report)[1:]
    return statistics.median(float(user) + float(system) for user, system in times)


def duckdb_export_cpu(options, text):
    """To write the same rows and columns again."""
    database = options.folder / "all.duckdb"
    subprocess.run([options.duckdb, database, f"CREATE TABLE zones AS FROM '{text}'"], check=True)
    return duckdb_cpu(options, database, f"COPY zones TO '{text}'")


def measure_export(options, server):
    text = options.folder / "all.csv"
    ours = call_cpu(server, "export", {"path": text, "overwrite": True}, options.runs)
    theirs = duration(duckdb_export_cpu(options, text)) if options.duckdb else ""
    row(f"Every column as CSV, {text.stat().st_size / 1e9:.1f} GB", "", duration(ours), theirs)
    text.unlink()


def part_grouping(options):
    """zones grouped by zone_stats and by SQL, and exported, beside DuckDB if it is given"""
    flood = flood_of(options, options.zones)
    table(f"Grouping {options.zones:g} million zones, in CPU time",
          "Question", "`zone_stats`", "SQL", "DuckDB")
    with Server(options) as server:
        server.load(flood.path)
        server.await_image()
        database = options.duckdb and copy_to_duckdb(options, server)
        for question, (arguments, sql) in GROUPINGS.items():
            row(question,
                duration(call_cpu(server, "zone_stats", arguments, options.runs)) if arguments else "",
                duration(call_cpu(server, "query", {"sql": sql, "timeout_s": 600}, options.runs)),
                duration(duckdb_cpu(options, database, sql)) if database else "")
        measure_export(options, server)
