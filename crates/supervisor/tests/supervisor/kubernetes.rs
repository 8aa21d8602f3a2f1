//! The shipped runbooks and the watch, against a real API server and its controllers. The test plays the kubelet.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use hivewright_supervisor::CancellationToken;
use serde_json::{Value, json};

use crate::*;

const PATIENCE: Duration = Duration::from_secs(240);

struct Cluster {
    folder: tempfile::TempDir,
    processes: Vec<Child>,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in self.processes.iter_mut().rev() {
            drop(process.kill().and_then(|()| process.wait()));
        }
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

async fn eventually<T>(what: &str, look: impl AsyncFn() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look().await {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "there never was {what}");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

impl Cluster {
    async fn start() -> Self {
        let mut cluster = Self { folder: tempfile::tempdir().unwrap(), processes: Vec::new() };
        let [clients, peers, api] = [(); 3].map(|()| free_port());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{ "name": "test", "cluster": { "server": format!("https://127.0.0.1:{api}"), "certificate-authority": "certs/apiserver.crt" } }],
            "users": [{ "name": "admin", "user": { "token": "test" } }],
            "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "admin" } }],
        });
        std::fs::write(cluster.kubeconfig(), config.to_string()).unwrap();
        std::fs::write(cluster.folder.path().join("tokens"), "test,admin,admin,system:masters").unwrap();
        assert!(cluster.command("openssl genrsa -out key 2048").output().unwrap().status.success());
        cluster.spawn(&format!(
            "etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{clients} --advertise-client-urls=http://127.0.0.1:{clients} \
             --listen-peer-urls=http://127.0.0.1:{peers}"
        ));
        cluster.spawn(&format!(
            "kube-apiserver --etcd-servers=http://127.0.0.1:{clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --secure-port={api} --cert-dir=certs --token-auth-file=tokens \
             --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test \
             --service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount"
        ));
        eventually("an API server", async || cluster.kubectl("get namespace default", &Value::Null)).await;
        cluster.spawn(
            "kube-controller-manager --kubeconfig=kubeconfig --controllers=deployment,replicaset --leader-elect=false --secure-port=0",
        );
        cluster
    }

    fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(self.folder.path()).env("KUBECONFIG", self.kubeconfig());
        command
    }

    fn spawn(&mut self, line: &str) {
        let log = File::create(self.folder.path().join(format!("{}.log", self.processes.len()))).unwrap();
        self.processes.push(self.command(line).stdout(Stdio::null()).stderr(log).spawn().unwrap());
    }

    /// What it prints, if it succeeds. It may read `input` from the file of that name.
    fn kubectl(&self, line: &str, input: &Value) -> Option<String> {
        write!(File::create(self.folder.path().join("input")).unwrap(), "{input}").unwrap();
        let output = self.command(&format!("kubectl {line}")).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    fn deploy(&self, name: &str, image: &str) {
        let labels = json!({ "app": name });
        let pod = json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "main", "image": image }] } });
        let spec = json!({ "selector": { "matchLabels": labels }, "template": pod });
        let deployment = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name }, "spec": spec });
        self.kubectl("apply -f input", &deployment).unwrap();
    }

    /// The name of a pod with this image, other than `not`.
    async fn pod(&self, image: &str, not: &str) -> String {
        let look = async || {
            let pods: Value = serde_json::from_str(&self.kubectl("get pods -o json", &Value::Null)?).unwrap();
            let is_it = |pod: &&Value| {
                pod["spec"]["containers"][0]["image"] == image && pod["metadata"]["name"] != not
            };
            Some(pods["items"].as_array()?.iter().find(is_it)?["metadata"]["name"].as_str()?.to_owned())
        };
        eventually("a pod", look).await
    }

    fn report(&self, pod: &str, state: Value) {
        let is_ready = state.get("running").is_some();
        let container = json!({ "name": "main", "image": "any", "imageID": "", "restartCount": 0, "ready": is_ready, "state": state });
        let ready = json!({ "type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": Timestamp::now() });
        let status = json!({ "status": { "phase": "Running", "conditions": [ready], "containerStatuses": [container] } });
        self.kubectl(
            &format!("patch pod {pod} --subresource=status --type=merge --patch-file=input"),
            &status,
        )
        .unwrap();
    }
}

/// Runs a Supervisor, as a server would, until `meanwhile` has ended.
async fn while_watched<T>(rig: &Rig, cluster: &Cluster, meanwhile: impl Future<Output = T>) -> T {
    let settings = format!(
        "mode = 'ask'\ntick_seconds = 1\nuse_runbooks = ['pod-restart', 'rollout-undo']\n\
         kubernetes = [{{ kubeconfig = {:?}, context = 'test', namespaces = ['default'] }}]",
        cluster.kubeconfig()
    );
    let supervisor = Supervisor::new(rig.store.clone(), toml::from_str(&settings).unwrap()).unwrap();
    let stop = CancellationToken::new();
    let work = async {
        let _stops = stop.clone().drop_guard();
        meanwhile.await
    };
    tokio::join!(supervisor.run(&stop), work).1
}

impl Rig {
    async fn action_in(&self, runbook: &str, phase: Phase) -> ActionRun {
        let look = async || {
            let actions = self.actions(true, 20).await.unwrap();
            assert!(actions.iter().all(|action| action.phase != Phase::Failed), "{actions:#?}");
            actions.into_iter().find(|action| action.plan.runbook == runbook && action.phase == phase)
        };
        eventually(&format!("{runbook} in the phase {phase:?}"), look).await
    }

    async fn incidents_come_to(&self, count: usize) {
        let look = async || (self.incidents(false, 20).await.unwrap().len() == count).then_some(());
        eventually(&format!("a count of {count} open incidents"), look).await;
    }
}

#[tokio::test]
#[ignore = "needs the programs that scripts/test installs"]
async fn a_real_cluster_is_watched_and_mended_by_the_shipped_runbooks() {
    let cluster = Cluster::start().await;
    let rig = Rig::new("").await;
    let running = || json!({ "running": {} });
    let crashing = || json!({ "waiting": { "reason": "CrashLoopBackOff" } });
    let image = || cluster.kubectl("get deployment web -o jsonpath={..image}", &Value::Null).unwrap();

    while_watched(&rig, &cluster, async {
        cluster.deploy("web", "web:1");
        let starved = cluster.pod("web:1", "").await;
        cluster.report(&starved, json!({ "terminated": { "reason": "OOMKilled", "exitCode": 137 } }));
        rig.decide(&rig.action_in("pod-restart", Phase::AwaitingApproval).await, true).await;
        cluster.report(&cluster.pod("web:1", &starved).await, running());
        rig.action_in("pod-restart", Phase::Succeeded).await;
        assert_eq!(cluster.kubectl(&format!("get pod {starved}"), &Value::Null), None);
        rig.incidents_come_to(0).await;

        cluster.deploy("web", "web:2");
        cluster.report(&cluster.pod("web:2", "").await, crashing());
        let undo = rig.action_in("rollout-undo", Phase::AwaitingApproval).await;
        assert_eq!(image(), "web:2");
        rig.decide(&undo, true).await;
        rig.action_in("rollout-undo", Phase::Succeeded).await;
        assert_eq!(image(), "web:1");
        rig.incidents_come_to(0).await;

        for pod in ["deleted", "kept"] {
            cluster.kubectl(&format!("run {pod} --image=any"), &Value::Null).unwrap();
            cluster.report(pod, crashing());
        }
        cluster.kubectl("create cronjob sync --image=any --schedule=@hourly", &Value::Null).unwrap();
        cluster
            .kubectl(
                "patch cronjob sync --patch-file=input",
                &json!({ "spec": { "schedule": "@every 90m" } }),
            )
            .unwrap();
        let schedule = async || rig.detail("test/default/cronjob/sync").await.ok()?.status.schedule;
        eventually("the schedule", async || schedule().await.filter(|it| it == "every 1h 30m")).await;
        rig.incidents_come_to(2).await;
    })
    .await;

    cluster.kubectl("delete pod deleted", &Value::Null).unwrap();
    while_watched(&rig, &cluster, rig.incidents_come_to(1)).await;
    assert_eq!(rig.incidents(false, 20).await.unwrap()[0].workflow, "test/default/pod/kept");
}
