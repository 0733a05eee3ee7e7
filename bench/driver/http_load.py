"""An HTTP server on loopback: under wrk, or holding idle connections."""

import contextlib
import http.client
import os
import re
import resource
import select
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from .process import Absent, Failed, TooSlow, output_of, parse_figures

GREETING = b"Hello, world!\n"
SPARE_FILES = 100
SETTLING_SECONDS = 3
CONNECTIONS_PER_ADDRESS = 10_000  # well within the ports that the kernel hands out
IP_BIND_ADDRESS_NO_PORT = 24


def process_cpu_seconds(pid):
    # The kernel's encoding of another process's CPU clock, as clock_getcpuclockid gives it.
    return time.clock_gettime((~pid << 3) | 2)


def await_port(server, limit):
    if not select.select([server.stdout], [], [], limit)[0]:
        raise TooSlow(f"over {limit:g} s")
    line = server.stdout.readline()
    listening = re.match(r"listening on http://127\.0\.0\.1:(\d+)", line)
    if not listening:
        raise Failed(f"the server said {line!r}")
    return int(listening[1])


def check_response(port, limit):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=limit)
    try:
        connection.request("GET", "/")
        response = connection.getresponse()
        got = (response.status, response.getheader("Content-Type", "").split(";")[0],
               "Date" in response.headers, response.read())
    except (OSError, http.client.HTTPException) as error:
        raise Failed(f"GET / failed: {error!r}") from None
    finally:
        connection.close()
    if got != (200, "text/plain", True, GREETING):
        raise Failed(f"GET / gave {got}")


def memory_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^Vm(?:RSS|PTE):\s*(\d+)", status, re.MULTILINE)))


def open_files_limit():
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def load(server, port, connections, limit):
    if not shutil.which("wrk"):
        raise Absent("wrk is not installed")
    if open_files_limit() < connections + SPARE_FILES:
        raise Absent(f"the limit on open files is below {connections + SPARE_FILES}")
    # wrk's clock includes connecting, which a longer run dilutes.
    seconds = 1 if connections <= 1000 else 3
    threads = min(connections, max(1, len(os.sched_getaffinity(0)) // 2))
    cpu_before = process_cpu_seconds(server.pid)
    said = output_of(["wrk", f"-t{threads}", f"-c{connections}", f"-d{seconds}s",
                      f"--timeout={seconds + 1}s", "-s", Path(__file__).with_name("wrk_report.lua"),
                      f"http://127.0.0.1:{port}/"], seconds + limit)
    cpu = process_cpu_seconds(server.pid) - cpu_before
    figures = parse_figures(said.partition("figures:\n")[2])
    if figures["errors"] or not figures["requests"]:
        raise Failed(f"wrk saw errors or no answers:\n{said}")
    check_response(port, limit)
    return {"per_second": figures["requests"] / figures["seconds"],
            "per_cpu_second": figures["requests"] / cpu, "p99_us": figures["p99_us"]}


def ask(client):
    client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    answer = b""
    while not answer.endswith(GREETING):
        if not (more := client.recv(4096)):
            raise Failed(f"the server hung up after {answer!r}")
        answer += more


def hold_idle(server, port, most, limit):
    """Each connection makes one request and falls silent."""
    count = min(most, open_files_limit() - SPARE_FILES)
    before = memory_bytes(server.pid)
    with contextlib.ExitStack() as closing:
        clients = [closing.enter_context(socket.socket()) for _ in range(count)]
        for index, client in enumerate(clients):
            client.settimeout(limit)
            # Closing with a reset leaves no ports in TIME_WAIT for the next workload.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
            client.bind((f"127.0.0.{1 + index // CONNECTIONS_PER_ADDRESS}", 0))
            client.connect(("127.0.0.1", port))
            ask(client)
        time.sleep(SETTLING_SECONDS)
        grown = memory_bytes(server.pid) - before
        # A server that had dropped its connections would look lean.
        for client in clients[::100]:
            ask(client)
    return {"bytes": grown / count, "connections": count}


WORKLOADS = {"http": load, "http-idle": hold_idle}


def measure(program, environment, run, limit):
    if program is None:
        raise Absent("the example HTTP server is not part of this build")
    with tempfile.TemporaryFile("w+", errors="replace") as log, subprocess.Popen(
            [program, "127.0.0.1:0"], env=environment, text=True, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=log) as server:
        try:
            port = await_port(server, limit)
            check_response(port, limit)
            return WORKLOADS[run.workload](server, port, run.size, limit)
        except (Failed, OSError) as failure:
            log.seek(0)
            raise Failed(f"{failure}\n{log.read(2000)}") from None
        finally:
            server.kill()
