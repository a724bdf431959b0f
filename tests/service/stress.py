"""The clients of stress.sh. usage: stress.py URL DATA SCRATCH WORKLOAD"""

import collections
import json
import os
import random
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

URL, DATA, SCRATCH, WORKLOAD = sys.argv[1:]
CLIENTS, ROUNDS = 16, 12
FILES = {"game-0.14.0": 5161, "game-0.9.1": 5161, "deep": 5000, "on-demand": 213}
HONEST_REFUSALS = {"evicted", "not_found", "at_capacity", "not_ready"}
ANALYSES = ["overview", "zone_stats", "call_tree", "timeline"]
answered = collections.Counter()


def call(tool, **arguments):
    try:
        body = json.dumps(arguments).encode()
        with urllib.request.urlopen(f"{URL}/tools/{tool}", body, timeout=250) as reply:
            answered[tool] += 1
            return json.load(reply)
    except urllib.error.HTTPError as refusal:
        error = json.load(refusal)["error"]
        assert error["code"] in HONEST_REFUSALS, (tool, error)
        return None


def work_on(instance, dice, client, zones=None):
    counted = call("query", instance_id=instance, sql="SELECT count(*) FROM zones")
    assert not counted or zones is None or counted["rows"] == [[zones]], (instance, counted)
    if zones:
        call(dice.choice(ANALYSES), instance_id=instance)
    else:
        call("overview", instance_id=instance)
    if dice.random() < 0.3:
        call("save_trace", instance_id=instance, path=f"{SCRATCH}/{client}.tracy", overwrite=True)
    call(dice.choice(["list_instances", "list_captures", "task"]))


def attach(dice, client, port):
    environment = dict(os.environ, TRACY_PORT=str(port))
    with subprocess.Popen([WORKLOAD, "game", "300"], env=environment) as target:
        try:
            reply = call("live_connect", port=port, wait_s=100)
            if reply:
                work_on(reply["instance_id"], dice, client)
                call(dice.choice(["stop_capture", "unload_capture"]), instance_id=reply["instance_id"])
        finally:
            target.kill()


def run_client(client):
    dice = random.Random(client)
    for turn in range(ROUNDS):
        if (client + turn) % 8 == 0:
            attach(dice, client, 22000 + client * ROUNDS + turn)
            continue
        name = dice.choice(list(FILES))
        reply = call("load_capture", path=f"{DATA}/{name}.tracy", wait_s=dice.choice([0, 100]))
        if reply:
            work_on(reply["instance_id"], dice, client, FILES[name])
            if dice.random() < 0.3:
                call("unload_capture", instance_id=reply["instance_id"])


# Refusals are honest, but a run of nothing else would prove nothing.
for _ in range(20):
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(run_client, range(CLIENTS)))
    if answered["query"] >= 40 and answered["live_connect"] >= 4:
        break
else:
    sys.exit(f"too few calls were answered: {answered}")
print(dict(answered))
