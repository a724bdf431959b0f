"""Behaves as a Tracy client with TRACY_NO_EXIT does whose protocol number no release has: it refuses
every other number, and does not exit until it has had a profiler."""
import socket
import struct
import threading
from pathlib import Path


def serve(listener):
    Path(f"/proc/self/task/{threading.get_native_id()}/comm").write_text("Tracy Profiler")
    listener.bind(("127.0.0.1", 0))
    listener.listen(4)
    while True:
        with listener.accept()[0] as peer:
            is_ours = peer.recv(12, socket.MSG_WAITALL) == b"TracyPrf" + struct.pack("<I", 300)
            peer.sendall(b"\1" if is_ours else b"\2")
        if is_ours:
            return


threading.Thread(target=serve, args=[socket.socket()]).start()
