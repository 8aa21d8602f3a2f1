"""A Kubernetes control plane with no node. Its controllers and scheduler are real; the trial writes
the container statuses that a kubelet would."""

import json
import secrets
import subprocess

from harness import Trial, eventually, expect, free_address, stop


def start_etcd(trial: Trial) -> str:
    client, peer = f"http://{free_address()}", f"http://{free_address()}"
    trial.start(
        "etcd",
        "--data-dir=etcd",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    )
    return client


def write_credentials(trial: Trial, address: str) -> None:
    token = secrets.token_hex(16)
    trial.write("tokens.csv", f"{token},trial,trial,system:masters\n")
    trial.run("openssl", "genrsa", "-out", "accounts.key", "2048")
    cluster = {"server": f"https://{address}", "certificate-authority": "certificates/apiserver.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "trial", "cluster": cluster}],
        "users": [{"name": "trial", "user": {"token": token}}],
        "contexts": [{"name": "trial", "context": {"cluster": "trial", "user": "trial", "namespace": "shop"}}],
        "current-context": "trial",
    }
    trial.write("kubeconfig", json.dumps(kubeconfig))


def start_api_server(trial: Trial, address: str, etcd: str) -> subprocess.Popen[bytes]:
    server = trial.start(
        "kube-apiserver",
        f"--etcd-servers={etcd}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={address.split(':')[1]}",
        "--endpoint-reconciler-type=none",
        "--cert-dir=certificates",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=trial",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--disable-admission-plugins=ServiceAccount",
    )
    # Without its certificate, kubectl would fail for the wrong reason.
    eventually((trial.folder / "certificates/apiserver.crt").stat)
    eventually(lambda: kubectl(trial, "get", "--raw=/readyz"))
    return server


def kubectl(trial: Trial, *arguments: str) -> str:
    return trial.run("kubectl", "--kubeconfig=kubeconfig", *arguments)


def set_container(trial: Trial, ready: bool, state: dict[str, object]) -> None:
    container = {"name": "app", "image": "web", "imageID": "", "restartCount": 3, "ready": ready, "state": state}
    patch = {"status": {"phase": "Running", "conditions": [], "containerStatuses": [container]}}
    kubectl(trial, "patch", "pod/web", "--subresource=status", "--type=merge", f"--patch={json.dumps(patch)}")


def comes_to(trial: Trial, expected: dict[str, str]) -> None:
    def listed() -> None:
        for style in ("json", "yaml"):
            expect(trial.inspect("kubernetes", kubectl(trial, "get", "pods,jobs,cronjobs", "-o", style)), expected)

    eventually(listed)
    trial.expect_status(expected)


def kubernetes(trial: Trial) -> None:
    address, etcd = free_address(), start_etcd(trial)
    write_credentials(trial, address)
    server = start_api_server(trial, address, etcd)
    alone = ("--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false")
    controllers = trial.start("kube-controller-manager", *alone, "--controllers=cronjob,job")
    scheduler = trial.start("kube-scheduler", *alone)
    trial.serve(f"[[supervisor.kubernetes]]\nkubeconfig = {json.dumps(str(trial.folder / 'kubeconfig'))}\n")

    kubectl(trial, "create", "--filename=objects.yaml")
    comes_to(trial, {"shop/pod/web": "waiting degraded Unschedulable"})
    comes_to(trial, {"shop/cronjob/report": "failed degraded DeadlineExceeded"})
    stop(controllers)
    stop(scheduler)

    set_container(trial, False, {"waiting": {"reason": "CrashLoopBackOff"}})
    comes_to(trial, {"shop/pod/web": "running degraded CrashLoopBackOff"})

    server.kill()
    server.wait()
    trial.expect_status({"kubectl/pods": "running degraded WatchFailed"})
    start_api_server(trial, address, etcd)
    set_container(trial, True, {"running": {}})
    comes_to(trial, {"shop/pod/web": "running healthy Running"})
    trial.expect_status({"kubectl/pods": "running healthy Watching"})
