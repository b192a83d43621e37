"""Usage: tls_server.py PORT GIT_ROOT. Keeps its certificates, ports and log of requests in the current folder.

A request is answered with its own head and body, except for:
  .../bytes/N     N bytes
  .../drip        a chunked answer that repeats each chunk of the request as it arrives
  *.git/...       git http-backend
  any upgrade     101, and then an echo; but .../decline gets the usual answer
"""
import http.server
import os
import pathlib
import ssl
import subprocess
import sys
import threading

NAMES = ("DNS:allowed.test,DNS:*.allowed.test,DNS:other.test,DNS:localhost,DNS:github.com,DNS:*.github.com,"
         "DNS:*.githubusercontent.com,IP:192.0.2.10,IP:127.0.0.1")


def make_certificate(name, *arguments):
    subprocess.run(["openssl", "req", "-config", "/dev/null", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", f"/CN=test {name}", "-keyout",
                    f"{name}.key", "-out", f"{name}.pem", *arguments], check=True, capture_output=True)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.serve
        raise AttributeError(name)

    def pieces(self):
        if "Transfer-Encoding" not in self.headers:
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def answer(self, body, fields=b""):
        head = b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n" % (fields, len(body))
        self.wfile.write(head if self.command == "HEAD" else head + body)

    def serve_git(self):
        path, _, query = self.path.partition("?")
        variables = {"GIT_PROJECT_ROOT": sys.argv[2], "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "test",
                     "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command,
                     "CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_CONFIG_GLOBAL": os.path.abspath("git"),
                     "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                     "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}
        output = subprocess.run(["git", "http-backend"], input=b"".join(self.pieces()), env=os.environ | variables,
                                stdout=subprocess.PIPE).stdout
        fields, _, body = output.partition(b"\r\n\r\n")
        self.answer(body, fields + b"\r\n")

    def serve(self):
        head = "".join([self.requestline, "\n", *(f"{name}: {value}\n" for name, value in self.headers.items()), "\n"])
        with open("requests", "a") as log:
            log.write(head)
        if "Upgrade" in self.headers and not self.path.endswith("/decline"):
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            while data := self.rfile.read1():
                self.wfile.write(data)
            self.close_connection = True
        elif self.path.endswith("/drip"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            for piece in self.pieces():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")
        elif "/bytes/" in self.path:
            self.answer(b"x" * int(self.path.rpartition("/")[2]))
        elif ".git/" in self.path and sys.argv[2]:
            self.serve_git()
        else:
            self.answer(head.encode("latin-1") + b"".join(self.pieces()))


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        self.socket.bind(self.server_address)  # The inherited one asks a name server for this machine's name.

    def handle_error(self, *_):
        pass


make_certificate("ca", "-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=critical,keyCertSign",
                 "-addext", "subjectKeyIdentifier=hash")
make_certificate("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={NAMES}", "-addext",
                 "authorityKeyIdentifier=keyid")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.pem", "server.key")
secure, plain = Server(("0.0.0.0", int(sys.argv[1])), Handler), Server(("0.0.0.0", 0), Handler)
secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
for file, text in {"port": secure.socket.getsockname()[1], "plain_port": plain.socket.getsockname()[1], "requests": "",
                   "git": "[safe]\ndirectory = *\n"}.items():
    pathlib.Path(file).write_text(str(text))
os.chmod(".", 0o755)
os.chmod("ca.pem", 0o644)
threading.Thread(target=plain.serve_forever).start()
print("ready", flush=True)
secure.serve_forever()
