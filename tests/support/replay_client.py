"""Plays the client's side of recordings, one connection each, on a loopback port.

usage: replay_client.py PORT [--any-queries] RECORDING...
--any-queries is for another profiler, such as tracy-capture. Without it,
like the real client, it answers no question before it is asked. It fails unless the profiler asks
exactly what was asked then, and ends with Terminate.
"""

import collections
import socket
import struct
import sys

FRAME, QUERIES = 2, 3
QUERY_SIZE = 13


def records(path):
    with open(path, "rb") as file:
        file.seek(12)
        while header := file.read(16):
            kind, size = struct.unpack_from("<II", header)
            yield kind, file.read(size)


def welcome_of(hello):
    protocol, welcome = struct.unpack_from("<I", hello)[0], hello[60:-8]
    if not welcome[72] & 1:  # not on demand
        welcome = welcome[:-16]
    return protocol, welcome if protocol < 76 else welcome[:24] + welcome[32:]


def accept(listener, protocol):
    while True:
        peer = listener.accept()[0]
        if peer.recv(12, socket.MSG_WAITALL) == b"TracyPrf" + struct.pack("<I", protocol):
            return peer
        with peer:
            peer.sendall(b"\2")


def play(listener, path, checks_queries):
    stream = records(path)
    protocol, welcome = welcome_of(next(stream)[1])
    with accept(listener, protocol) as peer:
        peer.sendall(b"\1" + welcome)
        early = collections.Counter()  # the order of different kinds depends on timing
        for kind, data in stream:
            if kind == FRAME:
                peer.sendall(struct.pack("<I", len(data)) + data)
            for at in range(0, len(data) if kind == QUERIES and checks_queries else 0, QUERY_SIZE):
                while not early[data[at:at + QUERY_SIZE]]:
                    query = peer.recv(QUERY_SIZE, socket.MSG_WAITALL)
                    assert query, f"{path}: never asked {data[at:at + QUERY_SIZE].hex()}"
                    early[query] += 1
                early[data[at:at + QUERY_SIZE]] -= 1
        peer.shutdown(socket.SHUT_WR)
        rest = peer.makefile("rb").read()
        assert not checks_queries or (rest == bytes(QUERY_SIZE) and not +early), (path, rest, +early)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
        for recording in sys.argv[2:]:
            if recording != "--any-queries":
                play(server, recording, "--any-queries" not in sys.argv)
