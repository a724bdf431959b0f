#!/usr/bin/env python3
"""Writes the Chrome traces that compare.sh reads, into the current folder. Times are in µs."""
import json


def write(name, events, program="app"):
    named = {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": program}}
    with open(f"{name}.json", "w", encoding="utf-8") as file:
        json.dump({"traceEvents": [named, *events]}, file)


def in_turn(calls):
    ts = 1000
    for name, dur in calls:
        yield {"ph": "X", "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1}
        ts += dur + 10


def steps(calls):
    """Twenty steps, which the importer takes for frames."""
    ts = 1000
    for step in range(20):
        length = sum(dur for _, dur in calls) + 2
        yield {"ph": "X", "cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": ts, "dur": length,
               "pid": 1, "tid": 1}
        for name, dur in calls:
            yield {"ph": "X", "name": name, "ts": ts + 1, "dur": dur, "pid": 1, "tid": 1}
            ts += dur
        ts += 2


def kernels(compute, count=20, slowest=3000, collective="AllReduce"):
    """Each rank computes, and then waits in an all-reduce for the slowest."""
    for step in range(count):
        ts = 1000 + step * (slowest + 200)
        reduce = (f"ncclDevKernel_{collective}", ts + compute, slowest - compute + 100)
        for name, start, dur in (("gemm", ts, compute), reduce):
            yield {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": dur, "pid": 0, "tid": 7,
                   "args": {"device": 0, "stream": 7}}
        yield {"ph": "X", "cat": "cpu_op", "name": "step", "ts": ts, "dur": 50, "pid": 1, "tid": 1}


HOSTILE = "a|b `c` <img src=x> [d](http://e) @f\n# g"
for side, dur in (("base", 100), ("slow", 300)):
    loads = [(f"load{{id={i + dur}}}", dur) for i in range(40)]
    write(f"fields-{side}", in_turn(loads + [("tick", 100)] * 10))
    write(f"hostile-{side}", in_turn([(HOSTILE, dur)] * 40))
for side, dur in (("base", 94e6), ("again", 96e6), ("slow", 250e6)):
    write(f"uneven-{side}", in_turn([("compile", 5), ("compile", dur), ("compile", 7)]))
for rank in range(4):
    solve = 3000 if rank == 2 else 1000 + rank
    write(f"solver-{rank}", steps([("solve", solve), ("exchange", 3100 - solve)]), f"solver-{rank}")
    write(f"rank-{rank}", kernels(3000 if rank == 1 else 2000, count=20))
write("gateway", steps([("route", 9000), ("reply", 500)]), "gateway")
write("short-rank", kernels(2000, count=15))
for rank, compute in enumerate((2000, 3000)):
    write(f"exchange-{rank}", kernels(compute, collective="SendRecv"))
