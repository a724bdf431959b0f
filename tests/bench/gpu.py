"""Makes traces of many kernels, and measures their import and the analyses of GPU work.

Kernel i is launched at i * 20 us by a call inside an operator, and runs for 10 us on one of four streams.
"""
import contextlib
import sqlite3

from harness import Server

NAMES, STEP_KERNELS, KERNEL_NS = 200, 5000, 10000
CALLS = [("gpu_report", {}), ("overview", {}), ("explain_frame", {}),
         *((tool, {"gpu": True}) for tool in ("zone_stats", "find_zones", "call_tree", "timeline"))]


def write_pytorch(path, count):
    with path.open("w") as out:
        out.write('{"traceEvents":[\n')
        for i in range(count):
            ts, on_cpu = i * 20, '{"ph":"X","pid":9,"tid":9,'
            if i % STEP_KERNELS == 0:
                out.write(f'{on_cpu}"cat":"user_annotation","name":"ProfilerStep#{i // STEP_KERNELS}",'
                          f'"ts":{ts},"dur":{STEP_KERNELS * 20}}},\n')
            out.write(f'{on_cpu}"cat":"cpu_op","name":"op {i % NAMES}","ts":{ts},"dur":10}},\n'
                      f'{on_cpu}"cat":"cuda_runtime","name":"cudaLaunchKernel","ts":{ts + 1},"dur":5,'
                      f'"args":{{"correlation":{i + 1}}}}},\n'
                      f'{{"ph":"X","pid":0,"tid":{i % 4},"cat":"kernel","name":"kernel {i % NAMES}",'
                      f'"ts":{ts + 8},"dur":10,"args":{{"device":0,"stream":{i % 4},"correlation":{i + 1},'
                      f'"grid":[{i % NAMES},1,1]}}}}{"," if i + 1 < count else "]}"}\n')


def write_nsight(path, count):
    process = 9 << 24
    each = f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count}) SELECT"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            PRAGMA journal_mode = OFF;
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS {each} i * 20000 + 8000 AS start,
                i * 20000 + 8000 + {KERNEL_NS} AS end, {process} AS globalPid, 0 AS deviceId,
                i % 4 AS streamId, i + 1 AS correlationId, i % {NAMES} AS shortName,
                i % {NAMES} AS gridX FROM n;
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS {each} i * 20000 + 1000 AS start,
                i * 20000 + 6000 AS end, {process + 9} AS globalTid, i + 1 AS correlationId,
                {NAMES} AS nameId FROM n;
            CREATE TABLE NVTX_EVENTS AS {each} i * 20000 AS start, (i + {STEP_KERNELS}) * 20000 AS end,
                {process + 9} AS globalTid, 59 AS eventType, 'ProfilerStep#' || (i / {STEP_KERNELS}) AS text
                FROM n WHERE i % {STEP_KERNELS} = 0;""")
        database.executemany("INSERT INTO StringIds VALUES (?, ?)",
                             enumerate([*(f"kernel {i}" for i in range(NAMES)), "cudaLaunchKernel"]))
        database.commit()


def measure_kernels(options, form, count):
    """The server's CPU seconds for each step, and its peak memory in bytes."""
    path = options.folder / f"kernels.{form}"
    {"pytorch": write_pytorch, "nsight": write_nsight}[form](path, count)
    with Server(options) as server:
        server.load(path)
        figures = {"import": server.cpu_seconds()}
        server.await_image()
        for tool, arguments in CALLS:
            before = server.cpu_seconds()
            for _ in range(options.runs):
                reply = server.ask(tool, **arguments)
            figures[f"`{tool}`"] = (server.cpu_seconds() - before) / options.runs
            if tool == "gpu_report" and reply["busy_ns"] != count * KERNEL_NS:
                raise RuntimeError(f"busy for {reply['busy_ns']} ns instead of {count * KERNEL_NS}")
        figures["peak memory"] = server.memory()
    path.unlink()
    return figures
