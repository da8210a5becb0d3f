"""A loopback relay to one port, which can delay, throttle, stall and cut its links, or act as an HTTP proxy."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress


class Relay:
    def __init__(self, port, *, connect=False):
        self._target, self._connect = ("127.0.0.1", port), connect
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        # Seconds added in each direction.
        self.delay = 0.0
        # Bytes a second in each direction, or 0 for no limit.
        self.rate = 0
        self.connections = 0
        self.flowing = threading.Event()
        self.flowing.set()
        self.requests, self._links, self._abandoned = [], [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _shut(self._listener, *self._abandoned)
        self._listener.close()
        self.cut()
        self.flowing.set()

    def cut(self, *, one_end=False):
        """With `one_end`, the coordinator is not told, as when a firewall forgets a link."""
        links, self._links = self._links, []
        for near, far in links:
            if one_end:
                self._abandoned.add(far)
            _shut(near, *([] if one_end else [far]))

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, near):
        with suppress(OSError), near:
            if self._connect and not self._agree(near):
                return
            with socket.create_connection(self._target) as far:
                for end in (near, far):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._links.append((near, far))
                self.connections += 1
                outward = threading.Thread(target=self._pump, args=[near, far], daemon=True)
                outward.start()
                self._pump(far, near)
                outward.join()

    def _agree(self, near):
        request = b""
        while not request.endswith(b"\r\n\r\n") and (byte := near.recv(1)):
            request += byte
        self.requests.append(request.decode())
        allowed = request.startswith(b"CONNECT 127.0.0.1:%d " % self._target[1])
        near.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if allowed else b"HTTP/1.1 403 Forbidden\r\n\r\n")
        return allowed

    def _pump(self, source, sink):
        def send(data, due):
            time.sleep(max(due - time.monotonic(), len(data) / self.rate if self.rate else 0))
            sink.sendall(data)

        with suppress(OSError), ThreadPoolExecutor(1) as line:
            while data := source.recv(self.rate // 50 or 65536):
                self.flowing.wait()
                if self.delay or self.rate:
                    line.submit(send, data, time.monotonic() + self.delay)
                else:
                    sink.sendall(data)
        _shut(*({source, sink} - self._abandoned))


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
