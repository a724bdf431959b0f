"""Runs a command on a terminal, interrupts it once it has printed "ready", and prints its exit status.

usage: interrupt.py key|signal COMMAND...
"""
import os
import pty
import signal
import sys
import time

pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])

printed = b""
while b"ready" not in printed:
    printed += os.read(terminal, 4096)
time.sleep(0.5)  # so that it more likely meets a running capture
if sys.argv[1] == "key":
    os.write(terminal, b"\x03")
else:
    os.kill(pid, signal.SIGINT)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
