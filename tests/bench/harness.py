"""What the benchmark measures with: the yardstick, a server, the workload and upstream's tools."""
import contextlib
import ctypes
import http.client
import itertools
import json
import os
import re
import shutil
import statistics
import struct
import subprocess
import tempfile
import time
from pathlib import Path

MILLION, MIB = 10**6, 2**20

ports = itertools.count(21000, 20)


def timed(action, *arguments, **named):
    start = time.perf_counter()
    action(*arguments, **named)
    return time.perf_counter() - start


def median_of(runs, measure):
    """The median of each figure in the tuples that measure() gives."""
    return [statistics.median(column) for column in zip(*(measure() for _ in range(runs)))]


def call_seconds(server, tool, arguments, runs):
    return median_of(runs, lambda: [timed(server.ask, tool, **arguments)])[0]


def wait_until(condition, interval=0.01, seconds=900):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s")
        time.sleep(interval)


class ZstdBuffer(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t)]


def yardstick(path):
    """The seconds that one thread needs just to decompress a .tracy file of zstd streams."""
    zstd, data, block = ctypes.CDLL("libzstd.so.1"), path.read_bytes(), ctypes.create_string_buffer(65536)
    zstd.ZSTD_createDStream.restype = ctypes.c_void_p
    streams = [ctypes.c_void_p(zstd.ZSTD_createDStream()) for _ in range(data[5])]
    base, offset, start = ctypes.cast(data, ctypes.c_void_p).value, 6, time.perf_counter()
    for stream in itertools.cycle(streams):
        if offset >= len(data):
            break
        size, = struct.unpack_from("<I", data, offset)
        out, packed = ZstdBuffer(ctypes.addressof(block), len(block)), ZstdBuffer(base + offset + 4, size)
        zstd.ZSTD_decompressStream(stream, ctypes.byref(out), ctypes.byref(packed))
        if packed.position != size:
            raise ValueError(f"{path} does not decompress")
        offset += 4 + size
    seconds = time.perf_counter() - start
    for stream in streams:
        zstd.ZSTD_freeDStream(stream)
    return seconds


class Process(subprocess.Popen):
    """A child that is ended with its `with` block."""

    def __init__(self, command, stdout=subprocess.DEVNULL, **variables):
        super().__init__([str(word) for word in command], stdin=subprocess.DEVNULL, stdout=stdout,
                         stderr=subprocess.DEVNULL, env={**os.environ, **variables})

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)

    def memory(self, field="VmHWM"):
        """In bytes: the peak, or with VmRSS what is resident now."""
        return int(re.search(field + r":\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) * 1024

    def cpu_seconds(self):
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)


class Server(Process):
    """A fresh tracyd with an empty state folder, so that it has nothing cached."""

    def __init__(self, options, **variables):
        self.port, self.state = next(ports), Path(tempfile.mkdtemp(dir=options.folder))
        start = time.perf_counter()
        command = [options.tracyd, "serve", "--port", self.port, "--state-dir", self.state]
        super().__init__(command, **variables)
        wait_until(self.is_healthy, 0.0005, 30)
        self.startup_seconds = time.perf_counter() - start

    def __exit__(self, *details):
        super().__exit__(*details)
        shutil.rmtree(self.state)

    def request(self, method, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.read()

    def is_healthy(self):
        try:
            return self.request("GET", "/healthz")[0] == 200
        except ConnectionError:
            return False

    def call(self, tool, **arguments):
        status, body = self.request("POST", f"/tools/{tool}", json.dumps(arguments, default=str).encode())
        if status != 200:
            raise RuntimeError(f"{tool}: {body.decode()}")
        return json.loads(body)

    def ask(self, tool, **arguments):
        """Calls a tool on the one instance."""
        return self.call(tool, instance_id="bench", **arguments)

    def load(self, path):
        """Goes on to the first zone_stats, and returns the reply to the load."""
        reply = self.call("load_capture", path=path, alias="bench", wait_s=900)
        self.ask("zone_stats")
        return reply

    def connect(self, target):
        self.call("live_connect", port=target.port, alias="bench", memory_limit_mb=0, wait_s=10)

    def has_ended(self):
        return self.call("list_instances")["instances"][0]["state"] == "ended"

    def save(self, path):
        self.ask("save_trace", path=path, level=3, streams=4, overwrite=True, async_mode=False)

    def await_image(self):
        """Returns whether there is a cached image: a small capture gets none."""
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: list(self.state.glob("images/*.image")), seconds=30)
            return True
        return False

    def expect_zones(self, zones):
        reply = self.ask("zone_stats", limit=100000)
        found = sum(row[reply["columns"].index("count")] for row in reply["rows"])
        if found != zones:
            raise RuntimeError(f"{found} zones instead of {zones}")


class Target(Process):
    """An instrumented program, waiting for a profiler."""

    def __init__(self, *command):
        self.port = next(ports)
        super().__init__(command, TRACY_PORT=str(self.port), TRACY_NO_EXIT="1",
                         TRACY_NO_SYS_TRACE="1", TRACY_NO_INVARIANT_CHECK="1")
        wait_until(self.is_listening, seconds=30)

    def is_listening(self):
        sockets = "".join(table.read_text() for table in Path("/proc/self/net").glob("tcp*"))
        return re.search(f":{self.port:04X} [0:]+ 0A ", sockets)


def upstream_load(options, path):
    """Seconds and peak bytes for tracy-csvexport to load a file and give its statistics."""
    peak = options.folder / "peak"
    command = ["time", "-f", "%M", "-o", peak, options.upstream / "tracy-csvexport", path]
    return timed(subprocess.run, command, stdout=subprocess.DEVNULL, check=True), int(peak.read_text()) * 1024


def upstream_save(options, path):
    """Seconds for tracy-update to write a file that it has loaded, by its own clock."""
    saved = options.folder / "upstream.tracy"
    command = [options.upstream / "tracy-update", "-z", "3", "-j", "4", path, saved]
    report = subprocess.check_output(command, text=True, timeout=900)
    number, unit = re.search(r"([\d.]+) (m?s) save", report).groups()
    return float(number) / (1000 if unit == "ms" else 1)


def read_past(stream, words):
    text = b""
    while words not in text:
        more = stream.read1()
        if not more:
            raise RuntimeError("tracy-capture failed. Are the programs built with its version of Tracy?")
        text = text[-len(words):] + more


def upstream_capture(options, *command):
    """CPU seconds and peak bytes for tracy-capture to take in a program's events, and seconds to save."""
    path = options.folder / "upstream.tracy"
    with Target(*command) as target, \
            Process([options.upstream / "tracy-capture", "-f", "-o", path, "-p", target.port],
                    stdout=subprocess.PIPE) as tool:
        read_past(tool.stdout, b"Saving trace")
        figures = tool.cpu_seconds(), tool.memory(), timed(read_past, tool.stdout, b"done!")
    path.unlink()
    return figures
