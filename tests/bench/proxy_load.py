"""Both ends of the proxy benchmark.

serve [tls]: announces its port. With tls, cert.pem and key.pem are in the current folder.
    GET /N returns N MiB; on /echo, each further line comes back.
download HOST PORT MIB [tls]: prints MiB/s. It uses CONNECT when HTTPS_PROXY is set.
hold HOST PORT COUNT: opens that many tunnels, uses each while all are open, announces how many answered, and waits.
"""
import os
import resource
import signal
import socket
import ssl
import sys
import threading
import time

MIB = 1 << 20
BLOCK = bytes(MIB)
USES_TLS = sys.argv[-1] == "tls"


def announce(mark: str, number: int) -> None:
    """Leaves the number in the file named `mark`, and prints that name."""
    with open(mark, "w") as file:
        file.write(str(number))
    print(mark, flush=True)


def read_head(peer: socket.socket) -> bytes:
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head


def answer(peer: socket.socket) -> None:
    with peer:
        path = read_head(peer).partition(b" /")[2].partition(b" ")[0]
        if path == b"echo":
            while line := peer.recv(64):
                peer.sendall(line)
        elif path:
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (int(path) * MIB))
            for _ in range(int(path)):
                peer.sendall(BLOCK)


def serve() -> None:
    listener = socket.create_server(("", 0), backlog=4096)
    if USES_TLS:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        listener = context.wrap_socket(listener, server_side=True, do_handshake_on_connect=False)
    announce("ready", listener.getsockname()[1])
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0],)).start()


def request(host: str, port: int, path: str) -> socket.socket:
    if proxy := os.environ.get("HTTPS_PROXY"):
        peer = socket.create_connection(("127.0.0.1", int(proxy.rpartition(":")[2])))
        peer.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
        read_head(peer)
    else:
        peer = socket.create_connection((host, port))
    if USES_TLS:
        peer = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"]).wrap_socket(peer, server_hostname=host)
    peer.sendall(f"GET /{path} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode())
    return peer


def download(host: str, port: int, size: int) -> None:
    room = bytearray(MIB)
    peer = request(host, port, str(size))
    start = time.monotonic()
    read_head(peer)
    left = size * MIB
    while left > 0:
        count = peer.recv_into(room)
        if count == 0:
            sys.exit("the download was cut short")
        left -= count
    print(size / (time.monotonic() - start))


def hold(host: str, port: int, count: int) -> None:
    peers = [request(host, port, "echo") for _ in range(count)]
    for number, peer in enumerate(peers):
        peer.sendall(b"%8d" % number)
    announce("answered", sum(peer.recv(8, socket.MSG_WAITALL) == b"%8d" % at for at, peer in enumerate(peers)))
    signal.pause()


if __name__ == "__main__":
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if sys.argv[1] == "serve":
        serve()
    else:
        {"download": download, "hold": hold}[sys.argv[1]](sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
