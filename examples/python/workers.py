"""Goroutines that run Python and wait on a channel, through ctypes.

usage: workers.py [PATH_OF_LIBGORO]

ctypes releases the interpreter's lock during each call, so a wait blocks no other Python code. The
interpreter's state belongs to a thread; goro sees its frames, and keeps the goroutine there.
"""

import ctypes
import errno
import os
import sys
import threading
from ctypes import POINTER, byref, c_int64, c_size_t, c_void_p

goro = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libgoro.so.0")
Entry = ctypes.CFUNCTYPE(None, c_void_p)
WaitGroup = ctypes.c_uint64 * 4

goro.goro_chan_new.argtypes = [c_size_t, c_size_t]
goro.goro_chan_new.restype = c_void_p
goro.goro_chan_send.argtypes = goro.goro_chan_recv.argtypes = [c_void_p, POINTER(c_int64)]
goro.goro_chan_close.argtypes = goro.goro_chan_unref.argtypes = [c_void_p]
goro.goro_wg_go.argtypes = [POINTER(WaitGroup), Entry, c_void_p]


def check(result):
    if result < 0:
        raise OSError(-result, os.strerror(-result))


totals = []


@Entry  # it must stay referenced for as long as a goroutine runs it
def add_squares(numbers):
    thread = threading.get_native_id()
    number, total = c_int64(), 0
    while (result := goro.goro_chan_recv(numbers, byref(number))) != -errno.EPIPE:
        check(result)
        assert threading.get_native_id() == thread
        total += number.value ** 2
    totals.append(total)


def main():
    numbers = goro.goro_chan_new(ctypes.sizeof(c_int64), 0)
    if not numbers:
        raise MemoryError
    workers = WaitGroup()
    for _ in range(8):
        check(goro.goro_wg_go(workers, add_squares, numbers))
    for number in range(1, 1001):
        check(goro.goro_chan_send(numbers, byref(c_int64(number))))
    goro.goro_chan_close(numbers)
    goro.goro_wg_wait(workers)
    goro.goro_chan_unref(numbers)
    print(f"{len(totals)} workers added up {sum(totals)}")


main()
