"""The shipped Kubernetes runbooks, carried out by a real kubectl on a control plane with no node."""

import json

from cluster import kubectl, start_api_server, start_etcd, write_credentials
from harness import Row, Trial, eventually, free_address

RUNNING: Row = {"running": {}}


def pods(trial: Trial, tag: str) -> list[str]:
    listed = json.loads(kubectl(trial, "get", "pods", "--output=json"))["items"]
    return [pod["metadata"]["name"] for pod in listed if pod["spec"]["containers"][0]["image"].endswith(tag)]


def act_as_kubelet(trial: Trial, tag: str, state: Row, but: str = "") -> str:
    """Puts the one pod of an image into a state, and returns its name."""
    names = [name for name in pods(trial, tag) if name != but]
    assert len(names) == 1, f"the pods of {tag} are {names}"
    ready = state == RUNNING
    container = {"name": "app", "image": "web", "imageID": "", "restartCount": 0, "ready": ready, "state": state}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": [container]}
    patch = json.dumps({"status": status})
    kubectl(trial, "patch", f"pod/{names[0]}", "--subresource=status", "--type=merge", f"--patch={patch}")
    return names[0]


def has_succeeded(trial: Trial, runbook: str) -> None:
    listed = json.loads(trial.run(str(trial.binary), "watch", "runbook", "list", "--json"))
    record = next(one["record"] for one in listed if one["name"] == runbook)
    assert (record["successes"], record["failures"]) == (1, 0), record


def approve(trial: Trial) -> None:
    asked = json.loads(trial.run(str(trial.binary), "approvals", "--json"))
    assert asked, "nothing awaits approval"
    trial.run(str(trial.binary), "approve", asked[0]["id"])


def runbooks(trial: Trial) -> None:
    assert trial.with_server, "runbooks need the server"
    address, etcd = free_address(), start_etcd(trial)
    write_credentials(trial, address)
    start_api_server(trial, address, etcd)
    alone = ("--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false")
    trial.start("kube-controller-manager", *alone, "--controllers=deployment,replicaset")
    kubectl(trial, "create", "--filename=objects.yaml")
    eventually(lambda: act_as_kubelet(trial, "good", RUNNING))
    # No context is named, so the runbooks pass an empty one. The model is never asked.
    trial.serve(
        '[supervisor]\nmode = "automatic"\ntick_seconds = 1\nuse_runbooks = ["pod-restart", "rollout-undo"]\n'
        'kubernetes = [{ kinds = ["pods"] }]\n'
    )

    killed = act_as_kubelet(trial, "good", {"terminated": {"reason": "OOMKilled", "exitCode": 137}})
    eventually(lambda: act_as_kubelet(trial, "good", RUNNING, but=killed))
    eventually(lambda: has_succeeded(trial, "pod-restart"))
    assert killed not in pods(trial, "good")

    kubectl(trial, "set", "image", "deployment/web", "app=example.invalid/web:bad")
    eventually(lambda: act_as_kubelet(trial, "bad", {"waiting": {"reason": "CrashLoopBackOff"}}))
    eventually(lambda: approve(trial))
    eventually(lambda: has_succeeded(trial, "rollout-undo"))
    assert (len(pods(trial, "good")), pods(trial, "bad")) == (1, [])
