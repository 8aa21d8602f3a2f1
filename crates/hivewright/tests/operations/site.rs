//! An installation: a store with skills in it, the model behind them, and processes that share nothing else.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::database::{Database, Postgres};
use crate::node::Node;
use crate::provider::{Provider, job_in};
use crate::support::script::{Reply, in_turn, results, system, task, text, write};
use crate::support::user::{FRUITS, User, call, fruit_cases};

/// No two answers of `echo` or `build` are alike, so a task that is done again ends differently.
fn model(request: &Value) -> Reply {
    static ANSWERS: AtomicUsize = AtomicUsize::new(0);
    let signed = |answer: &str| Ok(format!("{answer} #{}", ANSWERS.fetch_add(1, Ordering::Relaxed)));
    if system(request).contains("Build it.") {
        let job = job_in(task(request)).unwrap();
        if let Some(refusal) = results(request).into_iter().find(|result| result.contains("os error")) {
            return Err((400, refusal.into()));
        }
        return match results(request).get(1) {
            None => {
                in_turn(request, &[write("job.txt", &job), call("read_file", json!({ "path": "job.txt" }))])
            }
            Some(read) => signed(&job_in(read).unwrap_or_else(|| format!("no file: {read}"))),
        };
    }
    if system(request).contains("Repeat it.") {
        return signed(task(request));
    }
    let sees = |fruit: &str| task(request).contains(fruit) && system(request).contains("closely");
    Ok(FRUITS.iter().find(|(fruit, _)| sees(fruit)).map_or("red", |(_, colour)| colour).to_owned())
}

pub(crate) struct Site {
    pub(crate) user: User,
    pub(crate) provider: Provider,
    pub(crate) database: Database,
}

impl Site {
    pub(crate) fn on_postgres(settings: &str) -> Self {
        let server = Postgres::start();
        let settings = format!("database_url = '{}'\n{settings}", server.url());
        Self::new(&settings, |_| Database::Postgres(server))
    }

    pub(crate) fn on_sqlite(settings: &str) -> Self {
        Self::new(settings, |user| Database::Sqlite(user.path("state/hivewright.db")))
    }

    /// Has the skills `echo`, which is one call, and `build`, which is three and two tools.
    pub(crate) fn new(settings: &str, database: impl FnOnce(&User) -> Database) -> Self {
        let user = User::new(model);
        let database = database(&user);
        let always =
            "APP_CANARY_SLICE_RATIO = 0.5\nloop.min_feedback = 1000000\nsupervisor.own_tasks = false";
        user.write("hivewright.toml", format!("{always}\n{settings}"));
        user.write(
            "build/SKILL.md",
            "---\nname: build\ndescription: Builds.\nallowed-tools: write_file read_file\n---\nBuild it.",
        );
        user.ok(&["skill", "add", "build"]);
        user.ok(&["skill", "new", "echo", "--instructions", "Repeat it."]);
        Self { provider: Provider::before(&user.model_url()), user, database }
    }

    /// Adds a skill that calls every fruit red, and returns a candidate that knows better.
    pub(crate) fn candidate(&self, skill: &str) -> String {
        self.user.write("cases.csv", fruit_cases(120));
        self.user
            .write("edit/SKILL.md", format!("---\nname: {skill}\ndescription: Colours.\n---\nLook closely."));
        self.user.ok(&["skill", "new", skill, "--instructions", "Name the colour."]);
        self.user.ok(&["cases", "import", skill, "cases.csv"]);
        text(&self.user.ok(&["skill", "propose", skill, "edit"])["id"]).to_owned()
    }

    /// The same, with the candidate proved and in a canary.
    pub(crate) fn canary(&self, skill: &str) -> String {
        let candidate = self.candidate(skill);
        assert_eq!(self.user.ok(&["candidate", "replay", &candidate])["verdict"], "passed");
        self.user.ok(&["candidate", "canary", &candidate]);
        candidate
    }

    /// The process has an API key of its own and, on PostgreSQL, a state folder of its own.
    pub(crate) fn start(&self, name: &str, arguments: &[&str]) -> Node {
        let mut command = self.user.command(arguments);
        command
            .env("HIVEWRIGHT_BASE_URL", &self.provider.url)
            .env("HIVEWRIGHT_API_KEY", format!("key-of-{name}"));
        if matches!(self.database, Database::Postgres(_)) {
            command.env("HIVEWRIGHT_HOME", format!("home-{name}"));
        }
        Node::new(name, command, self.user.path(&format!("{name}.log")))
    }

    pub(crate) fn serve(&self, name: &str) -> Node {
        self.start(name, &["serve", "--listen", "127.0.0.1:0"])
    }
}

/// A request for the gateway.
pub(crate) fn chat(skill: &str, user: usize, message: &str) -> Value {
    let messages = json!([{ "role": "user", "content": message }]);
    json!({ "model": format!("skill/{skill}"), "user": user.to_string(), "messages": messages })
}

pub(crate) fn job(skill: &str, number: usize) -> Value {
    json!({ "goal": format!("job-{number}"), "skill": skill, "plan": false })
}
