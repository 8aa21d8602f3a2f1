"""Prometheus scrapes a gauge and fires an alert, which Alertmanager delivers. Then the gauge recovers."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import Trial, eventually, expect, free_address, http


class Target(ThreadingHTTPServer):
    """Serves the gauge, and keeps a copy of each notification."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.used = 0.95
        self.notifications: list[str] = []


class Handler(BaseHTTPRequestHandler):
    server: Target

    def do_GET(self) -> None:
        self.reply(f'disk_used{{mount="/data"}} {self.server.used}\n')

    def do_POST(self) -> None:
        self.server.notifications.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.reply("")

    def reply(self, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def start_alertmanager(trial: Trial, target: Target) -> str:
    hooks: list[dict[str, object]] = [{"url": f"http://{target.address}/"}]
    if trial.with_server:
        authorization = {"authorization": {"credentials": trial.hook_secret}}
        hooks.append({"url": trial.hook_url("alertmanager"), "http_config": authorization})
    settings = {
        "route": {"receiver": "trial", "group_wait": "1s", "group_interval": "1s"},
        "receivers": [{"name": "trial", "webhook_configs": hooks}],
    }
    address = free_address()
    trial.start(
        shutil.which("prometheus-alertmanager") or "alertmanager",
        f"--config.file={trial.write('alertmanager.yml', json.dumps(settings))}",
        "--storage.path=alerts",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    )
    eventually(lambda: http(f"http://{address}/-/ready"))
    return address


def start_prometheus(trial: Trial, address: str, target: Target, alertmanager: str) -> None:
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "disk", "static_configs": [{"targets": [target.address]}]}],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
    }
    trial.start(
        "prometheus",
        f"--config.file={trial.write('prometheus.yml', json.dumps(settings))}",
        "--storage.tsdb.path=series",
        f"--web.listen-address={address}",
    )
    eventually(lambda: http(f"http://{address}/-/ready"))


def prometheus(trial: Trial) -> None:
    target = trial.enter_context(Target())
    threading.Thread(target=target.serve_forever, daemon=True).start()
    trial.callback(target.shutdown)
    address = free_address()
    query = f"""
        [[supervisor.prometheus]]
        name = "disk"
        url = "http://{address}"
        query = "max by (mount) (disk_used)"
        every_seconds = 1
        above = 0.9
    """
    trial.serve(trial.hook_settings("alertmanager") + query)
    start_prometheus(trial, address, target, start_alertmanager(trial, target))

    def comes_to(alert: str, series: str) -> None:
        expected = {"DiskFull{": alert}
        eventually(lambda: expect(trial.inspect("alertmanager", "".join(target.notifications)), expected))
        trial.expect_status(expected | {"disk{mount=/data}": series})

    comes_to("running degraded firing: /data is nearly full", "running degraded 0.95 is above 0.9")
    target.used = 0.5
    comes_to("complete healthy resolved", "running healthy")
