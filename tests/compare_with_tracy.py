#!/usr/bin/env python3
"""Saves captures in each released format, and has Tracy's own tools of that version read them.

usage: tests/compare_with_tracy.py URL TOOLS INSTANCE...

URL is a running tracyd that has the instances. TOOLS is a folder with tracy-csvexport-VERSION and
tracy-update-VERSION for the VERSIONS below. What csvexport prints must equal our SQL on the instance, and
what update writes anew must give all the answers of the file that it read.
"""
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent / "support"))
from same_answers import answers, call, differences, rows  # noqa: E402

VERSIONS = ["0.11.0", "0.11.1", "0.12.2", "0.13.1", "0.14.0"]
URL, TOOLS, *INSTANCES = sys.argv[1:]
SEPARATOR = "\x1f"

# csvexport's flags, the first version that has them, its fields to compare, and our query for those.
# Tracy's statistics leave out zones of no length, and those that never ended.
BY_SITE = ("SELECT name, coalesce(file, '???'), line, sum({0}), count(*), min({0}), max({0}) "
           "FROM zones WHERE dur > 0 GROUP BY 1, 2, 3")
LATER_CRASHES = "SELECT ts FROM (SELECT ts FROM crashes ORDER BY ts LIMIT -1 OFFSET 1)"
REPORTS = [
    ("", "0.11.0", (0, 1, 2, 3, 5, 7, 8), BY_SITE.format("dur")),
    ("-e", "0.11.0", (0, 1, 2, 3, 5, 7, 8), BY_SITE.format("self_dur")),
    ("-u", "0.11.0", (0, 3, 4), "SELECT name, ts + {shift}, dur FROM zones WHERE dur > 0"),
    ("-m", "0.11.0", (1,),
     f"SELECT ts + {{shift}} FROM (SELECT ts FROM messages UNION ALL {LATER_CRASHES})"),
    ("-g", "0.12.2", (0, 2, 3), "SELECT name, ts + {shift}, dur FROM gpu_zones WHERE dur > 0"),
]


def run(tool, version, *arguments):
    command = [f"{TOOLS}/tracy-{tool}-{version}", *arguments]
    return subprocess.check_output(command, timeout=600).decode(errors="replace")


def must(reply):
    return sys.exit(reply["error"]["message"]) if "error" in reply else reply


def by_site(lines):
    """Adds up the lines of sites that read the same, which SQL groups together."""
    sites = {}
    for line in lines:
        sites.setdefault(line[:3], []).append([int(figure) for figure in line[3:]])
    for site, figures in sites.items():
        totals, counts, least, most = zip(*figures)
        yield (*site, *map(str, (sum(totals), sum(counts), min(least), max(most))))


def exported(version, flags, fields, path):
    # csvexport does not wait for its GPU statistics, so now and then it prints only a part of them.
    output = max((run("csvexport", version, "-s", SEPARATOR, *flags.split(), path)
                  for _ in range(8 if flags == "-g" else 1)), key=len)
    # Texts hold newlines, which csvexport does not quote.
    lines = [line.split(SEPARATOR) for line in output.split("\n")[1:] if SEPARATOR in line]
    picked = [tuple(line[field] for field in fields) for line in lines]
    return Counter(by_site(picked) if flags in ("", "-e") else picked)


def file_answers(path):
    must(call(URL, "load_capture", path=path, alias="compared", wait_s=600))
    return answers(URL, "compared", ["processes.capture_name"])  # Tracy puts the path for an empty one


def compare(instance, version, folder):
    saved, updated = f"{folder}/saved.tracy", f"{folder}/updated.tracy"
    reply = must(call(URL, "save_trace", instance_id=instance, path=saved, tracy_version=version,
                      overwrite=True, async_mode=False))
    ours, theirs = {}, {}
    for flags, since, fields, sql in REPORTS:
        if VERSIONS.index(version) >= VERSIONS.index(since):
            found = rows(URL, instance, sql.format(shift=reply.get("time_shift_ns", 0)))
            ours[f"csvexport {flags}"] = Counter(tuple(map(str, row)) for row in found.elements())
            theirs[f"csvexport {flags}"] = exported(version, flags, fields, saved)
    lines = sum(answer.total() for answer in ours.values())
    run("update", version, saved, updated)
    problems = [*differences(ours, theirs), *differences(file_answers(saved), file_answers(updated))]
    changes = " ".join(change["name"] for change in reply["adapted"] + reply["lost"])
    print(f"{instance} as {version}: {lines} lines, {len(problems)} differences. {changes}", *problems,
          sep="\n", flush=True)
    return not problems


with tempfile.TemporaryDirectory() as scratch:
    results = [compare(instance, version, scratch) for instance in INSTANCES for version in VERSIONS]
print(f"{sum(results)} of {len(results)} saved files agree")
sys.exit(not results or not all(results))
