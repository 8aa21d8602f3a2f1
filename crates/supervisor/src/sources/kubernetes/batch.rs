//! Jobs and CronJobs. A CronJob's Jobs are its runs, so they share its name and its history.

use hivewright_core::Invalid;
use jiff::Timestamp;
use serde_json::Value;

use super::object::{Status, condition, event, name, owner};
use crate::event::Health::{Degraded, Healthy, Progressing};
use crate::event::{Event, Schedule, State};
use crate::sources::payload::{Fields, labels, metrics};

pub(super) fn job(job: &Value, gone: bool, now: Timestamp) -> Result<Event, Invalid> {
    let holds = |kinds: [&str; 2]| kinds.into_iter().find_map(|kind| condition(job, kind, "True"));
    let failure = holds(["Failed", "FailureTarget"]);
    let verdict = match failure {
        Some(failure) => Status(State::Failed, Degraded, failure.first(&["reason", "type"])),
        None if holds(["Complete", "SuccessCriteriaMet"]).is_some() => {
            Status(State::Complete, Healthy, "Complete")
        }
        None if gone && owner(job, "CronJob").is_some() => Status(State::Failed, Degraded, "Deleted"),
        None if job.is("spec.suspend") => Status(State::Waiting, Progressing, "Suspended"),
        None if job.has("status.startTime") || job.has("status.active") => {
            Status(State::Running, Progressing, "Running")
        }
        None => Status(State::Waiting, Progressing, "Pending"),
    };
    let mut event = event(job, "job", verdict, job.time("status.completionTime"), now)?;
    event.detail = failure.map_or("", |failure| failure.text("message")).to_owned();
    event.metrics = metrics([("failed_pods", job.number("status.failed"))]);
    let completions = job.number("spec.completions").filter(|completions| *completions > 1.0);
    event.progress = completions.map(|all| job.number("status.succeeded").unwrap_or_default() / all);
    match owner(job, "CronJob") {
        Some(cron_job) => {
            event.name = name(job, "cronjob", cron_job);
            event.run = job.id("metadata.name");
            event.labels.extend(labels([("cronjob", cron_job)]));
        }
        None => event.deleted = gone,
    }
    Ok(event)
}

/// A CronJob's status never says that a run failed: only its Job does.
pub(super) fn cron_job(cron_job: &Value, gone: bool, now: Timestamp) -> Result<Event, Invalid> {
    let due = cron_job.time("status.lastScheduleTime");
    let succeeded = cron_job.time("status.lastSuccessfulTime").filter(|time| Some(*time) >= due);
    let suspended = cron_job.is("spec.suspend");
    let verdict = match succeeded {
        _ if !cron_job.list("status.active").is_empty() => Status(State::Running, Progressing, "Active"),
        _ if suspended => Status(State::Waiting, Healthy, "Suspended"),
        Some(_) => Status(State::Complete, Healthy, "Complete"),
        None => Status(State::Waiting, Healthy, "Scheduled"),
    };
    let mut event = event(cron_job, "cronjob", verdict, due.max(succeeded), now)?;
    event.deleted = gone;
    if let Some(due) = due {
        event.run = format!("{}-{}", cron_job.id("metadata.name"), due.as_second() / 60);
    }
    event.started_at = due;
    event.schedule = if suspended { Some(Schedule::WITHDRAWN) } else { schedule(&cron_job["spec"]) };
    Ok(event)
}

/// Before `timeZone` existed, a zone was written in front of the schedule.
fn schedule(spec: &Value) -> Option<Schedule> {
    let written = spec["schedule"].as_str()?;
    let zoned = ["CRON_TZ=", "TZ="].iter().find_map(|prefix| written.strip_prefix(prefix)?.split_once(' '));
    let (zone, cron) = zoned.map_or((spec["timeZone"].as_str(), written), |(zone, cron)| (Some(zone), cron));
    // Kubernetes reads `?` as `*` in every field, and other crons only in the days.
    Some(Schedule { cron: cron.trim().replace('?', "*"), time_zone: zone.map(str::to_owned) })
}

/// The workflow of a pod's Job. A pod does not name the CronJob, but a CronJob ends each Job's name with the
/// minute that it was due.
pub(super) fn workflow_of(pod: &Value, job: &str) -> String {
    const WEEK: u64 = 7 * 24 * 60;
    let created = pod.time("metadata.creationTimestamp").map(|time| time.as_second() / 60);
    let is_recent =
        |minute: &str| minute.parse::<i64>().ok().zip(created).is_some_and(|(a, b)| a.abs_diff(b) < WEEK);
    match job.rsplit_once('-') {
        Some((cron_job, minute)) if is_recent(minute) => name(pod, "cronjob", cron_job),
        _ => name(pod, "job", job),
    }
}
