"""Listens on a loopback port, and is not the client that a profiler hopes for.

usage: odd_peer.py PORT http|mismatch
       odd_peer.py PORT broken RECORDING     breaks the protocol after its first frame
"""

import socket
import struct
import sys

from replay_client import FRAME, records, welcome_of

port, mode = int(sys.argv[1]), sys.argv[2]
REPLIES = {"http": b"HTTP/1.1 400 Bad Request\r\n\r\n", "mismatch": b"\2"}

with socket.create_server(("127.0.0.1", port)) as server:
    while True:
        with server.accept()[0] as peer:
            peer.recv(12, socket.MSG_WAITALL)
            if mode in REPLIES:
                peer.sendall(REPLIES[mode])
                continue
            stream = records(sys.argv[3])
            peer.sendall(b"\1" + welcome_of(next(stream)[1])[1])
            frames = [data for kind, data in stream if kind == FRAME]
            peer.sendall(struct.pack("<I", len(frames[0])) + frames[0] + b"\xff" * 8)
            peer.makefile("rb").read()
