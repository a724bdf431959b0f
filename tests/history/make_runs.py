#!/usr/bin/env python3
"""Writes runs whose times are known, as Chrome traces: make_runs.py FOLDER.

There are 16 nights, a day apart, in which every zone varies by up to 2% from night to night.
- `parse` takes 100 us a call, and from night 9 on 130 us.
- `render` takes 2 ms, except on night 5 alone, when it takes twice that.
- `index` is called 20 times, and from night 13 on 60 times.
- A zone with an awkward name comes on night 4.
slow-NN.json are the first 8 nights on a machine that takes twice as long, and odd.json is one more.
"""
import json
import os
import random
import sys

AWKWARD = "it's \"x\"\\'); DROP TABLE figures; --\tż"


def write(name, night, scale, seed):
    rng = random.Random(seed)
    zones = [("parse", 40, 130 if night >= 9 else 100), ("render", 10, 4000 if night == 5 else 2000),
             ("index", 60 if night >= 13 else 20, 50), (AWKWARD, 10 if night >= 4 else 0, 300)]
    events, now = [], 0
    for zone, calls, microseconds in zones:
        microseconds *= scale * rng.uniform(0.98, 1.02)
        for _ in range(calls):
            duration = round(microseconds * rng.uniform(0.995, 1.005), 3)
            events.append({"ph": "X", "name": zone, "ts": now, "dur": duration, "pid": 1, "tid": 1})
            now += int(duration) + 2
    path = os.path.join(sys.argv[1], name)
    with open(path, "w") as file:
        json.dump(events, file)
    os.utime(path, (0, 1767225600 + (night - 1) * 86400 + seed))


os.makedirs(sys.argv[1], exist_ok=True)
for number in range(1, 17):
    write(f"night-{number:02}.json", number, 1, number)
for number in range(1, 9):
    write(f"slow-{number:02}.json", number, 2, 100 + number)
write("odd.json", 1, 1, 200)
