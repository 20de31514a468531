"""Runs one Patroni on orders from standard input, and leaves nothing behind when that ends.

PostgreSQL detaches from Patroni, and each of its processes from the others. As
their subreaper, this process can still find them all, and buries those that die.
"""
import ctypes
import os
import signal
import subprocess
import sys
import time

import psutil

PR_SET_CHILD_SUBREAPER = 36


def signal_all(number):
    for process in psutil.Process().children(recursive=True):
        try:
            os.kill(process.pid, number)
        except ProcessLookupError:
            pass


def end_all(number, seconds):
    deadline = time.monotonic() + seconds
    while psutil.Process().children() and time.monotonic() < deadline:
        signal_all(number)
        time.sleep(0.01)


ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
try:
    for order in map(str.strip, sys.stdin):
        if order == "start":
            patroni = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=sys.stderr,
                                       preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_DFL))
        elif order == "kill-patroni":
            patroni.kill()
            patroni.wait()
        elif order == "kill":
            # Stopped first, so that none of them sees another die and tidies up.
            signal_all(signal.SIGSTOP)
            end_all(signal.SIGKILL, 60)
        print(flush=True)
finally:
    # SIGQUIT lets PostgreSQL give back its shared memory.
    end_all(signal.SIGQUIT, 2)
    end_all(signal.SIGKILL, 60)
