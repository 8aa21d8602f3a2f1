//! GitLab's pipeline and job webhooks.

use std::collections::{BTreeMap, BTreeSet};

use hivewright_core::{Invalid, invalid};
use jiff::Timestamp;
use serde_json::Value;

use super::bounds::{LINKS, brief};
use super::format::{Events, Format};
use super::payload::{self, Fields, joined, labels, metrics};
use crate::event::{Event, State};

pub(super) const FORMAT: Format = Format {
    name: "gitlab",
    expects: "a GitLab webhook, which has an object_kind",
    parse: payload::json,
    recognises: |document| document.has("object_kind") || document.has("event_name"),
    events,
};

/// Links between stages grow with the square of the jobs, so only this many jobs get them.
const MOST_LINKED: usize = 500;

fn events(documents: &[Value], now: Timestamp) -> Events {
    let mut events = Vec::new();
    for hook in documents {
        match hook.text("object_kind") {
            "pipeline" => events.extend(pipeline(hook, now)?),
            kind @ ("build" | "job") => {
                let pipeline = Pipeline::new(hook, hook, hook.id("pipeline_id"));
                events.push(pipeline.job(hook, &format!("{kind}_"), now)?);
            }
            _ => {}
        }
    }
    Ok(events)
}

fn pipeline(hook: &Value, now: Timestamp) -> Events {
    let attributes = &hook["object_attributes"];
    let pipeline = Pipeline::new(hook, attributes, hook.required("object_attributes.id")?);
    let builds = hook.list("builds");
    let mut jobs = builds.iter().map(|build| pipeline.job(build, "", now)).collect::<Events>()?;
    let mut stages: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for build in builds.iter().filter(|build| !build.is("allow_failure")) {
        stages.entry(build.text("stage")).or_default().insert(pipeline.name(build.text("name")));
    }
    let order = attributes.list("stages").iter().filter_map(Value::as_str);
    let before: BTreeMap<&str, &str> = order.clone().skip(1).zip(order).collect();
    for (job, build) in jobs.iter_mut().zip(builds).take(MOST_LINKED) {
        let earlier = before.get(build.text("stage")).and_then(|stage| stages.get(stage));
        job.depends_on = earlier.into_iter().flatten().take(LINKS).cloned().collect();
    }

    // A child pipeline has its parent's project and branch, so its success would hide the parent's failure.
    if attributes.text("source") == "parent_pipeline" {
        return Ok(jobs);
    }

    // A pipeline has no time of its latest change, so its jobs' times stand in.
    let times = builds.iter().chain([attributes]);
    let at = times.filter_map(|part| part.latest(&["created_at", "started_at", "finished_at"])).max();
    let mut event = pipeline.event("", &pipeline.id, attributes.text("status"), at.unwrap_or(now))?;
    event.started_at = jobs.iter().filter_map(|job| job.started_at).min();
    event.labels.extend(labels([("url", attributes.text("url"))]));
    let failed = jobs.iter().filter(|job| job.state == State::Failed);
    event.detail = failed.map(|job| format!("{}: {}\n", job.name, job.reason)).collect();
    if event.state == State::Running && !jobs.is_empty() {
        let ended = jobs.iter().filter(|job| job.state >= State::Complete).count();
        event.progress = Some(ended as f64 / jobs.len() as f64);
    }
    Ok([event].into_iter().chain(jobs).collect())
}

struct Pipeline<'a> {
    id: String,
    project: &'a str,
    project_id: String,
    /// The project's page, if the hook gives it.
    page: &'a str,
    /// Empty where the hook gives only a merge request.
    branch: &'a str,
    /// What follows the `@` in names: the branch, or a merge request as `!7`.
    place: String,
    commit: &'a str,
}

impl<'a> Pipeline<'a> {
    fn new(hook: &'a Value, attributes: &'a Value, id: String) -> Self {
        // An older job hook has only a display name, "Group / Project", and the path in its home page.
        let shown = hook.text("project_name");
        let from_page =
            hook.text("repository.homepage").splitn(4, '/').nth(3).filter(|_| shown.contains(' '));
        // A merge request's pipeline hook gives its source branch as the `ref`, and a job hook gives its own ref. Its
        // number is all that the two share.
        let reference = attributes.text("ref");
        let own_ref = reference.strip_prefix("refs/merge-requests/").and_then(|rest| rest.split('/').next());
        let number = own_ref.map_or_else(|| hook.id("merge_request.iid"), str::to_owned);
        Self {
            id: brief(&id).to_owned(),
            project: brief(hook.at("project.path_with_namespace").as_str().or(from_page).unwrap_or(shown)),
            project_id: brief(&hook.id(if hook.has("project.id") { "project.id" } else { "project_id" }))
                .to_owned(),
            page: brief(hook.first(&["project.web_url", "repository.homepage"])),
            branch: if own_ref.is_some() { "" } else { brief(reference) },
            place: if number.is_empty() {
                brief(reference).to_owned()
            } else {
                format!("!{}", brief(&number))
            },
            commit: brief(attributes.text("sha")),
        }
    }

    fn name(&self, job: &str) -> String {
        joined(&[&joined(&[self.project, brief(job)], "/"), &self.place], "@")
    }

    fn event(&self, job: &str, run: &str, status: &str, at: Timestamp) -> Result<Event, Invalid> {
        let state = match status {
            "created"
            | "pending"
            | "preparing"
            | "scheduled"
            | "manual"
            | "waiting_for_resource"
            | "waiting_for_callback" => State::Waiting,
            "running" | "canceling" => State::Running,
            "success" | "skipped" => State::Complete,
            "failed" | "canceled" => State::Failed,
            _ => return Err(invalid!("{} has the unknown status {status:?}", self.name(job))),
        };
        Ok(Event {
            // A job that is tried again gets a new id, and keeps its pipeline's.
            number: self.id.parse().ok(),
            reason: status.to_owned(),
            labels: labels([
                ("repository", self.project),
                ("project_id", &self.project_id),
                ("pipeline_id", &self.id),
                ("branch", self.branch),
                ("commit", self.commit),
            ]),
            ..Event::new(FORMAT.name, self.name(job), run, at, state)
        })
    }

    /// A job hook has the fields of a pipeline's job, each with a prefix.
    fn job(&self, job: &Value, prefix: &str, now: Timestamp) -> Result<Event, Invalid> {
        let key = |name: &str| format!("{prefix}{name}");
        let id = job.required(&key("id"))?;
        let name = job.required(&key("name"))?;
        let at = job.latest(&[&key("created_at"), &key("started_at"), &key("finished_at")]).unwrap_or(now);
        let mut event = self.event(&name, &id, job.text(&key("status")), at)?;
        // Jobs that have not failed carry a failure reason too.
        if event.reason == "failed" {
            event.reason = joined(&["failed", job.text(&key("failure_reason"))], ": ");
        }
        event.started_at = job.time(&key("started_at"));
        event.parent = Some(self.name(""));
        event.metrics = metrics([("queued_seconds", job.number(&key("queued_duration")))]);
        let url = if self.page.is_empty() { String::new() } else { format!("{}/-/jobs/{id}", self.page) };
        event.labels.extend(labels([
            ("job_id", &id),
            ("url", &url),
            ("stage", job.text(&key("stage"))),
            ("environment", job.text("environment.name")),
            ("allow_failure", if job.is(&key("allow_failure")) { "true" } else { "" }),
        ]));
        Ok(event)
    }
}
