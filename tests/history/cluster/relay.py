#!/usr/bin/env python3
"""Stands between tracyd and one server of the test's cluster, to kill a part at an exact moment.

usage: relay.py PORT TARGET_PORT FOLDER [CERTIFICATE]

If FOLDER/trap holds a text and a pid file, then halfway through the next request with that text
(for a GET, through its answer) that process is killed, and the file removed. The statement in each
request is added to FOLDER/requests. With a certificate it speaks TLS.
"""
import http.client
import http.server
import json
import os
import signal
import ssl
import sys
import time
import urllib.parse
from pathlib import Path

PORT, TARGET_PORT, FOLDER = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])


def is_dead(pid):
    try:
        is_zombie = ") Z " in Path(f"/proc/{pid}/stat").read_text()
        return is_zombie and os.listdir(f"/proc/{pid}/task") == [str(pid)]
    except OSError:
        return True


def spring_trap(request):
    trap = FOLDER / "trap"
    text, pid_file = trap.read_text().splitlines() if trap.exists() else (None, None)
    if not text or text not in request:
        return False
    pid = int(Path(pid_file).read_text())
    os.kill(pid, signal.SIGKILL)
    os.unlink(pid_file)
    trap.unlink()
    while not is_dead(pid):
        time.sleep(0.01)
    return True


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(self.path).query).get("query")
        text = query[0] if query else body.decode() if self.command == "POST" else ""
        request = f"{self.command} {self.path.partition('?')[0]} {text}"
        with open(FOLDER / "requests", "a") as log:
            log.write(json.dumps(text) + "\n")
        target = http.client.HTTPConnection("127.0.0.1", TARGET_PORT)
        try:
            target.putrequest(self.command, self.path, skip_host=True, skip_accept_encoding=True)
            for name, value in self.headers.items():
                target.putheader(name, value)
            target.endheaders(body[:len(body) // 2])
            if self.command != "GET":
                spring_trap(request)
            target.send(body[len(body) // 2:])
            response = target.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self.close_connection = True
            return
        finally:
            target.close()
        self.send_response(response.status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.close_connection = self.command == "GET" and spring_trap(request)
        self.wfile.write(answer[:len(answer) // 2] if self.close_connection else answer)

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", PORT), Relay)
if sys.argv[4:]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[4])
    server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
