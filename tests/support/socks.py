"""A SOCKS5 proxy that leads only to this machine's loopback address."""

import contextlib
import select
import socket
import socketserver
import threading


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request

        def read(count):
            return client.recv(count, socket.MSG_WAITALL)

        read(read(2)[1])
        client.sendall(b"\x05\x00")
        read(4 if read(4)[3] == 1 else read(1)[0])  # The address, or a name after its length.
        port = int.from_bytes(read(2))
        self.server.ports.add(port)
        with socket.create_connection(("127.0.0.1", port)) as target:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with contextlib.suppress(ConnectionError):
                _relay(client, target)


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128


@contextlib.contextmanager
def socks_proxy():
    """Gives its URL, and the set of the ports that it was asked for."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.ports = set()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"socks5://127.0.0.1:{server.server_address[1]}", server.ports
        server.shutdown()
