#!/usr/bin/env python3
"""ClickHouse's HTTP interface, as far as tracyd uses it, in front of chDB: a current ClickHouse as a
library, which $CHDB_LIBRARY names.

usage: chdb_server.py PORT FOLDER
"""
import ctypes
import http.server
import os
import sys
import threading
import urllib.parse
from pathlib import Path

FOLDER = Path(sys.argv[2])
chdb = ctypes.CDLL(os.environ["CHDB_LIBRARY"])
for function, result in {"connect": ctypes.POINTER(ctypes.c_void_p), "query": ctypes.c_void_p,
                         "result_error": ctypes.c_char_p, "result_buffer": ctypes.c_void_p,
                         "result_length": ctypes.c_size_t}.items():
    getattr(chdb, f"chdb_{function}").restype = result
FOLDER.mkdir(exist_ok=True)
arguments = (ctypes.c_char_p * 2)(b"clickhouse", f"--path={FOLDER}/db".encode())
connection = ctypes.c_void_p(chdb.chdb_connect(2, arguments)[0])
one_at_a_time = threading.Lock()


def execute(sql):
    """Returns an HTTP status and a body."""
    result = ctypes.c_void_p(chdb.chdb_query(connection, sql.encode(), b"TabSeparated"))
    error = chdb.chdb_result_error(result)
    answer = (500, error) if error else (200, ctypes.string_at(chdb.chdb_result_buffer(result) or 0,
                                                               chdb.chdb_result_length(result)))
    chdb.chdb_destroy_query_result(result)
    return answer


def answer(parameters, body):
    sql = parameters.pop("query", None)
    if sql:
        (FOLDER / "rows").write_bytes(body)
        sql = sql.replace(" FORMAT ", f" FROM INFILE '{FOLDER}/rows' FORMAT ")
    # This one belongs to the HTTP interface, and is no setting.
    parameters.pop("wait_end_of_query", None)
    if parameters:
        settings = ", ".join(f"{name} = '{value}'" for name, value in parameters.items())
        status, error = execute(f"SET {settings}")
        if status != 200:
            return status, error
    return execute(sql or body.decode())


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        parameters = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with one_at_a_time:
            status, body = answer(parameters, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
