"""A network namespace with a few hosts of its own, in which a test runs a command.

Every server answers `hello from HOST`, or with a file from the folder `site`. Each request and each lookup is added
to the file `seen`, so that a test can show that something never left the sandbox.
"""

import base64
import http.server
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

ALLOWED, OTHER, NUMBERED, PROXY = "10.77.0.1", "10.77.0.2", "10.77.0.3", "10.77.0.9"
NUMBERED_V6 = "fd77::3"
NAMED_PORT, OTHER_PORT = 7001, 7002
PROXY_LOGIN = "me:pr0xy-pa55word"
ADDRESSES = {
    **dict.fromkeys(("allowed.test", "a.wild.test", "wild.test", "mirror.test", "ported.test"), ALLOWED),
    **dict.fromkeys(("other.test", "model.test"), OTHER),
    **dict.fromkeys(("rebound.wild.test", "pinned.test"), "127.0.0.1"),
    "proxy.test": PROXY,
}
HOSTS_FILE = (
    f"127.0.0.1 localhost alias.test mine.test\n::1 localhost\n{ALLOWED} listed.test\n{OTHER} unlisted.test\n"
)


def inside(folder):
    """Return what to put before a command, to run it among these hosts. Its files are in `folder`."""
    (folder / "site").mkdir(parents=True, exist_ok=True)
    (folder / "hosts").write_text(HOSTS_FILE)
    (folder / "resolv.conf").write_text(f"nameserver {PROXY}\n")
    names = ",".join(f"DNS:{name}" for name in ADDRESSES)
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    arguments = [*request.split(), "-subj", "/CN=test", "-addext", f"subjectAltName={names}"]
    subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
    return ["unshare", "-rnm", sys.executable, "-IS", __file__, str(folder)]


def read_seen(folder):
    return (folder / "seen").read_text().splitlines() if (folder / "seen").exists() else []


def note(line):
    with open(FOLDER / "seen", "a") as file:
        file.write(f"{line}\n")


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        host, body = self.headers.get("Host", ""), self.read_body()
        note(f"site {self.connection.getsockname()[0]} {host} {self.path}")
        file = FOLDER / "site" / urlsplit(self.path).path.strip("/")
        file = file / "index.html" if file.is_dir() else file
        answer = (
            file.read_bytes() if file.is_file() else f"hello from {host} with {len(body)} bytes\n".encode()
        )
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if file.suffix == ".html" else "application/json")
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer)

    do_POST = do_HEAD = do_GET

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def log_message(self, *args):
        pass


class CompanyProxy(Site):
    """It needs a login, reaches every host, and takes any number of requests on a connection."""

    def do_GET(self):
        if self.is_logged_in():
            self.path = urlsplit(self.path).path
            super().do_GET()

    def do_CONNECT(self):
        if self.is_logged_in():
            host, port = self.path.split(":")
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            join(self.connection, (ADDRESSES[host], int(port)))
            self.close_connection = True

    def is_logged_in(self):
        note(f"proxy {self.command} {self.path}")
        if (
            self.headers.get("Proxy-Authorization")
            == f"Basic {base64.b64encode(PROXY_LOGIN.encode()).decode()}"
        ):
            return True
        self.send_error(407)
        return False


class SocksProxy(socketserver.BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(16)
        client.sendall(b"\5\2")
        if PROXY_LOGIN.partition(":")[2].encode() in client.recv(256):
            client.sendall(b"\1\0")
            request = client.recv(300)
            host, port = request[5:-2].decode(), int.from_bytes(request[-2:])
            note(f"socks {host}:{port}")
            client.sendall(b"\5\0\0\1" + bytes(6))
            join(client, (ADDRESSES[host], port))


class NameServer(socketserver.BaseRequestHandler):
    def handle(self):
        packet, server = self.request
        labels, rest = [], packet[12:]
        while rest[0]:
            labels, rest = [*labels, rest[1 : 1 + rest[0]].decode()], rest[1 + rest[0] :]
        name, question = ".".join(labels), packet[12 : len(packet) - len(rest) + 5]
        note(f"lookup {name}")
        record = b""
        if name in ADDRESSES and rest[2] == 1:
            record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(ADDRESSES[name])
        counts = bytes([0x85, 0x80 if name in ADDRESSES else 0x83, 0, 1, 0, bool(record), 0, 0, 0, 0])
        server.sendto(packet[:2] + counts + question + record, self.client_address)


def join(client, address):
    def copy(source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data)
            destination.shutdown(socket.SHUT_WR)

    with socket.create_connection(address) as server:
        threading.Thread(target=copy, args=(client, server), daemon=True).start()
        copy(server, client)


class TcpServer(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 500

    def __init__(self, address, handler, context=None):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def handle_error(self, *args):
        pass


def start_servers():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
    hosts = (ALLOWED, OTHER, NUMBERED, NUMBERED_V6)
    servers = [
        *(TcpServer((host, port), Site) for host in hosts for port in (80, 8080)),
        *(TcpServer((host, 443), Site, context) for host in hosts),
        *(TcpServer(("127.0.0.1", port), Site) for port in (NAMED_PORT, OTHER_PORT)),
        TcpServer((PROXY, 3128), CompanyProxy),
        TcpServer((PROXY, 3129), CompanyProxy, context),
        TcpServer((PROXY, 1080), SocksProxy),
        socketserver.UDPServer((PROXY, 53), NameServer),
    ]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=(3600,), daemon=True).start()


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    steps = ["link set lo up", *(f"address add {each} dev lo" for each in (ALLOWED, OTHER, NUMBERED, PROXY))]
    steps.append(f"address add {NUMBERED_V6} dev lo nodad")
    subprocess.run(["ip", "-batch", "-"], input="\n".join(steps) + "\n", text=True, check=True)
    for name in ("hosts", "resolv.conf"):
        subprocess.run(["mount", "--bind", FOLDER / name, f"/etc/{name}"], check=True)
    start_servers()
    # Leave the project's folder, or the judge would take these for its dev servers.
    project = os.getcwd()
    os.chdir("/")
    os._exit(subprocess.call(sys.argv[2:], cwd=project))
