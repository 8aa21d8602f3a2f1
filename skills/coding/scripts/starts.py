"""Starts each Python program that serves HTTP, and fails unless it answers a GET request.

A sandbox may have no network, so the server's requests come through a pair of connected sockets.
"""

import ast
import re
import runpy
import socket
import socketserver
import subprocess
import sys
from pathlib import Path
from typing import Any


def routes(source: str) -> list[str]:
    texts = {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
    words = {text.strip("/^$") for text in texts if isinstance(text, str)}
    return ["/", *sorted(f"/{word}" for word in words if re.fullmatch(r"[a-z][\w/-]{0,30}", word))][:100]


def status_of(server: socketserver.BaseServer, route: str) -> int:
    client, served = socket.socketpair()
    client.sendall(f"GET {route} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
    server.finish_request(served, ("127.0.0.1", 0))
    served.close()
    found = re.match(rb"HTTP/\S+ (\d+)", client.recv(100))
    return int(found[1]) if found else 0


def start(path: str) -> None:
    """Runs the program up to the point where it would wait for requests, and then makes some."""
    wanted = [route for source in Path().glob("[!.]*.py") for route in routes(source.read_text())]

    def set_up(self: Any, address: tuple[str, int], handler: Any, *_: object, **__: object) -> None:
        socketserver.BaseServer.__init__(self, address, handler)
        self.server_name, self.server_port = address
        self.socket, _other = socket.socketpair()
        getattr(self, "setup_environ", lambda: None)()

    def serve(self: socketserver.BaseServer, *_: object, **__: object) -> None:
        answered = any(200 <= status_of(self, route) < 400 for route in wanted)
        sys.exit(0 if answered else f"{path} starts, but answers no GET request with success.")

    for owner, name, stand_in in [
        (socketserver.TCPServer, "__init__", set_up),
        (socketserver.BaseServer, "serve_forever", serve),
    ]:
        setattr(owner, name, stand_in)
    sys.argv = [path]
    sys.path[:1] = [str(Path(path).parent), "."]
    runpy.run_path(path, run_name="__main__")
    sys.exit(f'Running {path} does not start its server. Start it under `if __name__ == "__main__":`.')


def main() -> None:
    if len(sys.argv) > 1:
        start(sys.argv[1])
    sources = [path for path in Path().rglob("*.py") if not str(path).startswith(".") and "test" not in path.name]
    for path in sources:
        text = path.read_text(errors="replace")
        is_program = "__main__" in text or len(sources) == 1
        if is_program and "serve_forever(" in text and subprocess.call([sys.executable, __file__, path]):
            sys.exit(1)


if __name__ == "__main__":
    main()
