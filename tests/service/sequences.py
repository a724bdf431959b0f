"""Drives a server through seeded random sequences of load, upload, connect (with or without a window),
overwrite, save, group, evict, delete, quota pressure, stop and kill. Every capture must come back
with the answers that it first gave, unless somebody destroyed it; and no id may ever give another
capture's answers.

usage: sequences.py TRACYD FOLDER STEPS SEED...
"""
import json
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(TESTS / "support"))
from replay_client import play  # noqa: E402

FILES = ["game-0.14.0.tracy", "game-slow.tracy", "game-0.11.1.tracy", "crash.tracy",
         "kinds.chrome.json"]
STREAMS = ["game-76.tracyrec", "game-82.tracyrec", "rare-82.tracyrec", "flood-76.tracyrec"]
QUESTIONS = ["SELECT process_id, name, count(*), total(ts), total(dur), total(self_dur) "
             "FROM zones GROUP BY 1, 2",
             "SELECT count(*), total(ts), max(text) FROM messages",
             "SELECT count(*), total(value) FROM plots"]


def until(condition):
    deadline = time.monotonic() + 120  # only there to end a hang
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Run:
    def __init__(self, binary, folder, seed):
        self.binary, self.folder, self.state = binary, folder, folder / "state"
        self.random, self.counts, self.server = random.Random(seed), Counter(), None
        self.answers, self.user_files, self.names = {}, [], 0
        self.destroyed = set()  # by the user, or by a kill while only in memory
        self.exposed = set()  # may have no copy on disk at the moment

    def start(self, *flags):
        self.server = subprocess.Popen([self.binary, "serve", "--port", "0", "--state-dir", self.state,
                                        "--max-instances", "3", "--sweep-interval-s", "3600", *flags])
        pid_file = self.state / "tracyd.pid"
        until(lambda: pid_file.exists() and pid_file.read_text().strip() == str(self.server.pid))
        self.url = (self.state / "tracyd.url").read_text().strip()

    def call(self, tool, **arguments):
        try:
            return json.load(urllib.request.urlopen(f"{self.url}/tools/{tool}",
                                                    json.dumps(arguments, default=str).encode()))
        except urllib.error.HTTPError as refusal:
            return json.load(refusal)

    def must(self, tool, **arguments):
        reply = self.call(tool, **arguments)
        assert "error" not in reply, (tool, arguments, reply)
        return reply

    def in_memory(self):
        found = {row["id"]: row for row in self.must("list_instances")["instances"]}
        self.exposed &= set(found)
        return found

    def new_name(self):
        self.names += 1
        return f"c{self.names}"

    def ask(self, alias):
        return [self.must("query", instance_id=alias, sql=sql, limit=10000)["rows"] for sql in QUESTIONS]

    def way_back(self, alias):
        return self.call("query", instance_id=alias, sql="SELECT 1")["error"].get("path")

    def check(self, alias):
        """Brings it back if need be. Returns whether it is there."""
        if alias not in self.in_memory():
            path = self.way_back(alias)
            reply = self.call("load_capture", path=path, alias=alias, wait_s=250) if path else {"error": None}
            if alias in self.destroyed and ("error" in reply or reply["partial"]):
                self.call("unload_capture", instance_id=alias)
                del self.answers[alias]
                self.counts["destroyed"] += 1
                return False
            assert "error" not in reply, (alias, reply)
            self.counts["back from a kept file" if "-kept-" in path else "back"] += 1
        assert self.ask(alias) == self.answers[alias], f"{alias} answers differently"
        self.destroyed.discard(alias)
        return True

    def some_capture(self):
        alias = self.random.choice(list(self.answers)) if self.answers else None
        return alias if alias and self.check(alias) else None

    def about_to_destroy(self, path):
        """What is in memory must survive it; what has already left memory for that file cannot."""
        present = self.in_memory()
        self.exposed |= set(present)
        for alias in set(self.answers) - set(present):
            home = self.way_back(alias) or ""
            if home == str(path) or (home.endswith(".tracygroup") and self.group_needs(home, path)):
                self.destroyed.add(alias)

    @staticmethod
    def group_needs(manifest, path):
        members = [word[5:] for word in Path(manifest).read_text().split() if word.startswith("path=")]
        return str(path) in members or not all(Path(member).exists() for member in members)

    def load(self):
        alias = self.new_name()
        source = TESTS / "data" / self.random.choice(FILES)
        self.user_files.append(shutil.copyfile(source, self.folder / alias))
        self.must("load_capture", path=self.user_files[-1], alias=alias, wait_s=250)
        self.answers[alias] = self.ask(alias)

    def upload(self):
        alias, data = self.new_name(), (TESTS / "data" / self.random.choice(FILES)).read_bytes()
        try:
            request = urllib.request.Request(f"{self.url}/captures/up", data, method="PUT")
            reply = urllib.request.urlopen(request)
        except urllib.error.HTTPError as refusal:
            assert json.load(refusal)["error"]["code"] == "disk_full"
            return
        except urllib.error.URLError:  # it was refused before all of it had been sent
            return
        self.must("load_capture", path=json.load(reply)["path"], alias=alias, wait_s=250)
        self.answers[alias] = self.ask(alias)
        self.counts["uploads"] += 1

    def connect(self):
        window = self.random.choice([{}, {}, {"keep_last_s": 0.05}, {"keep_last_s": 100}])
        alias, stream = self.new_name(), TESTS / "data/streams" / self.random.choice(STREAMS)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            def serve():
                try:
                    play(listener, stream, True)
                except OSError:  # nobody came
                    pass
            client = threading.Thread(target=serve)
            client.start()
            reply = self.call("live_connect", port=listener.getsockname()[1], alias=alias, **window)
            if "error" in reply:
                listener.shutdown(socket.SHUT_RDWR)
            client.join()
        if "error" in reply:
            assert reply["error"]["code"] == "disk_full", reply
            self.counts["disk_full"] += 1
            return
        until(lambda: self.in_memory()[alias]["state"] == "ended")
        self.answers[alias] = self.ask(alias)
        self.counts["windows"] += bool(window)
        if "recording_problem" in self.in_memory()[alias]:
            self.exposed.add(alias)
            self.counts["recorded in part"] += 1

    def overwrite(self):
        if not self.user_files:
            return
        loaded = [Path(row["path"]) for row in self.in_memory().values() if row["path"]]
        in_use = [path for path in self.user_files if path in loaded]
        path = self.random.choice(in_use * 8 + self.user_files[-4:])
        self.about_to_destroy(path)
        if self.random.random() < 0.5:
            path.unlink()
        shutil.copyfile(TESTS / "data/deep.tracy", path)

    def save(self):
        if alias := self.some_capture():
            self.user_files.append(self.folder / f"{self.new_name()}.tracy")
            self.must("save_trace", instance_id=alias, path=self.user_files[-1], async_mode=False)

    def group(self):
        members, alias = [self.some_capture(), self.some_capture()], self.new_name()
        if not all(member in self.in_memory() for member in members):
            return
        reply = self.call("group", instance_ids=members, alias=alias, wait_s=250)
        if "error" in reply:
            assert "twice" in reply["error"]["message"], reply
            return
        self.answers[alias] = self.ask(alias)
        if self.exposed & set(members):
            self.exposed.add(alias)
        self.counts["groups"] += 1

    def evict(self):
        for _ in range(3):
            self.must("load_capture", path=TESTS / "data/open-zone.tracy", alias=self.new_name(), wait_s=250)

    def delete(self):
        stored = sorted(path for path in self.state.glob("recordings/*/*")
                        if "tracy" in path.suffix or path.suffix == ".upload")
        if not stored:
            return
        path = self.random.choice(stored)
        self.about_to_destroy(path)
        self.destroyed |= set(self.must("delete_capture", path=path)["unloaded"])
        assert not path.exists()

    def stop(self, *flags):
        self.server.terminate()
        assert self.server.wait() == 0
        self.exposed.clear()
        self.start(*flags)

    def kill(self):
        self.in_memory()
        self.destroyed |= self.exposed
        self.server.kill(), self.server.wait()
        self.start()

    def squeeze(self):
        """The quota takes all that it may, and then leaves room for a part of one recording."""
        self.stop("--disk-quota-mb", "0.001")
        self.connect()
        metrics = urllib.request.urlopen(f"{self.url}/metrics").read().decode()
        used = int(metrics.split("\ntracyd_disk_bytes ")[1].split()[0])
        self.stop("--disk-quota-mb", str(used * 1.15 / 2**20))
        self.connect()

    def play(self, steps):
        moves = {self.load: 4, self.upload: 1, self.connect: 4, self.overwrite: 4, self.save: 3,
                 self.group: 3, self.evict: 2, self.delete: 1, self.squeeze: 1, self.stop: 1, self.kill: 1,
                 self.some_capture: 3}
        self.start()
        try:
            for move in self.random.choices(list(moves), list(moves.values()), k=steps):
                print("step:", move.__name__, file=sys.stderr, flush=True)
                move()
            for alias in list(self.answers):
                self.check(alias)
        finally:
            self.server.terminate()
            self.server.wait()


def main(binary, folder, steps, *seeds):
    counts = Counter()
    for seed in seeds:
        print("seed:", seed, file=sys.stderr, flush=True)
        run = Run(binary, Path(folder).resolve() / seed, int(seed))
        run.folder.mkdir()
        run.play(int(steps))
        counts += run.counts
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
