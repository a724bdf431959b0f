#!/usr/bin/env python3
"""Measures how often `tracyd compare --fail-above 10` raises a false alarm, and how often it finds
a zone that does 25% more work, on the programs in mixed.cpp. It needs g++, the Tracy client that
tests/run.sh installs, and leave to make a network namespace. Runs that FOLDER has are used again."""
import argparse
import collections
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CLIENT = Path(os.environ.get("TRACYD_TEST_DEPS", CACHE / "tracyd-tests")) / "tracy-0.13.1"
# For each program, a zone under a millisecond and one that is longer or more varied.
SLOWED = {"game": ("physics", "draw"), "server": ("sign", "decode"), "batch": ("read", "solve")}
RUNS_A_SIDE = 3


def build(options):
    program = options.folder / "mixed"
    if options.switches:
        client = ["-g", "-fno-omit-frame-pointer", "-DTRACY_DISALLOW_HW_TIMER", "-DTRACY_TIMER_FALLBACK",
                  f"-I{options.switches}/public", options.switches / "public/TracyClient.cpp"]
    else:
        client = [f"-I{CLIENT}/include", f"-I{CLIENT}/include/tracy", f"-L{CLIENT}/lib",
                  f"-Wl,-rpath,{CLIENT}/lib", "-lTracyClient"]
    if not program.exists():
        subprocess.run(["g++", "-std=c++17", "-O2", "-w", "-DTRACY_ENABLE", HERE / "mixed.cpp", *client,
                        "-pthread", "-o", program], check=True)
    return program


def record(options, program, path, *arguments):
    """A stock client broadcasts, so it runs where there is nothing but loopback."""
    tracing = ("mount -t tracefs tracefs /sys/kernel/tracing" if options.switches
               else "export TRACY_NO_SYS_TRACE=1")
    if not path.exists():
        subprocess.run(["unshare", "-mn" if os.geteuid() == 0 else "-rn",
                        "sh", "-c", f'ip link set lo up && {tracing} && exec "$@"', "-",
                        options.tracyd, "record", "-o", path, "--", program, *arguments], check=True,
                       env=dict(os.environ, TRACY_NO_INVARIANT_CHECK="1"), stderr=subprocess.DEVNULL)


def record_all(options):
    program = build(options)
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(options.load)]
    try:
        for run, (kind, zones) in itertools.product(range(options.runs), SLOWED.items()):
            record(options, program, options.folder / f"{kind}-base-{run}.tracy", kind)
            for zone in zones if run < options.runs // 2 else ():
                record(options, program, options.folder / f"{kind}-{zone}-{run}.tracy", kind, zone, "125")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def gate(options, base, new):
    """Whether the gate failed, and each zone's verdict."""
    done = subprocess.run([options.tracyd, "compare", base, new, "--fail-above", "10", "--json"],
                          stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        sys.exit(f"cannot compare {base} with {new}")
    return done.returncode == 1, {row[0]: row[1] for row in json.loads(done.stdout)["rows"]}


def sides(options, kind, variant, size):
    """Every set of that many runs, each with a pattern that names it."""
    count = options.runs if variant == "base" else options.runs // 2
    for runs in itertools.combinations(range(count), size):
        which = "[" + "".join(map(str, runs)) + "]" if size > 1 else runs[0]
        yield set(runs), options.folder / f"{kind}-{variant}-{which}.tracy"


def some(pairs, most=60):
    pairs = list(pairs)
    return pairs[::-(-len(pairs) // most)]


def measure(options, kind, size):
    bases = list(sides(options, kind, "base", size))
    reruns = some((a, b) for (runs, a), (others, b) in itertools.product(bases, bases) if not runs & others)
    alarms = sum(gate(options, *pair)[0] for pair in reruns)
    print(f"{kind}, {size} against {size}: {alarms} false alarms in {len(reruns)}")
    for zone in SLOWED[kind]:
        pairs = some(itertools.product(bases, sides(options, kind, zone, size)))
        verdicts = [gate(options, base[1], new[1])[1] for base, new in pairs]
        counts = collections.Counter(verdict[zone] for verdict in verdicts)
        blamed = sum(any(name != zone and said == "slower" for name, said in verdict.items())
                     for verdict in verdicts)
        print(f"  {zone} +25%, in {len(pairs)}: {dict(counts)}; another zone too in {blamed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=10, choices=range(6, 11),
                        help="of each unchanged program")
    parser.add_argument("--load", type=int, default=0, help="busy processes to run meanwhile")
    parser.add_argument("--tracyd", default=HERE.parent.parent / "src/tracyd")
    parser.add_argument("--switches", type=Path, metavar="TRACY_SOURCE",
                        help="record context switches, as root, with a client built from this folder")
    parser.add_argument("--single", action="store_true", help="compare only single runs")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    record_all(options)
    for size, kind in itertools.product((1,) if options.single else (1, RUNS_A_SIDE), SLOWED):
        measure(options, kind, size)


if __name__ == "__main__":
    main()
