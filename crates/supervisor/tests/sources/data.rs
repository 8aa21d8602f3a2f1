use serde_json::{Value, json};

use crate::{read, rows, time};

fn lineage(kind: &str, minute: u32) -> Value {
    json!({"eventType": kind, "eventTime": format!("2026-10-01T10:{minute:02}:00Z"),
        "run": {"runId": "r1"}, "job": {"namespace": "etl", "name": "nightly.load"}})
}

#[test]
fn an_openlineage_run_gathers_its_parent_data_sets_and_failed_assertions() {
    let mut start = lineage("START", 0);
    let mut running = lineage("RUNNING", 1);
    start["run"]["facets"] = json!({"parent": {"job": {"namespace": "etl", "name": "nightly"}},
        "airflow": {"dag": {"dag_id": "nightly"}, "task": {"upstream_task_ids": "['fetch', 'clean']"}}});
    start["outputs"] = json!([{"namespace": "s3://lake", "name": "/orders"}]);
    running["inputs"] = json!([{"namespace": "pg", "name": "orders", "inputFacets": {"dataQualityAssertions": {
        "assertions": [{"assertion": "unique", "success": true}, {"assertion": "not_null", "column": "id", "success": false}]}}}]);
    let events = read("openlineage", &[start, running, lineage("COMPLETE", 2), lineage("OTHER", 3)]);
    assert_eq!(
        rows(&events),
        ["etl/nightly.load complete degraded COMPLETE: data quality: not_null failed on orders.id"]
    );
    let event = &events[0];
    assert_eq!(
        (event.parent.as_deref(), event.started_at),
        (Some("etl/nightly"), Some(time("2026-10-01T10:00:00Z")))
    );
    assert_eq!([&event.inputs, &event.outputs], [&["pg/orders"], &["s3://lake/orders"]]);
    assert_eq!(event.depends_on, ["etl/nightly.clean", "etl/nightly.fetch"]);
}

#[test]
fn a_description_of_a_job_is_not_a_run() {
    assert_eq!(read("openlineage", &[json!({"job": {"namespace": "etl", "name": "nightly"}})]), []);
}

#[test]
fn dbt_gives_a_row_for_each_node_and_a_skipped_one_still_waits() {
    let file = json!({"metadata": {"invocation_id": "i1"}, "results": [
        {"unique_id": "model.shop.a", "status": "success", "adapter_response": {"rows_affected": 12}},
        {"unique_id": "model.shop.b", "status": "error", "message": "Database Error\n  no such table"},
        {"unique_id": "model.shop.c", "status": "skipped"},
        {"unique_id": "test.shop.d", "status": "warn", "failures": 2}]});
    let events = read("dbt", &[file]);
    assert_eq!(
        rows(&events),
        [
            "model.shop.a complete healthy success",
            "model.shop.b failed degraded error: Database Error",
            "model.shop.c waiting progressing skipped",
            "test.shop.d complete degraded warn"
        ]
    );
    assert_eq!((events[0].metrics["rows"], events[3].metrics["failures"]), (12.0, 2.0));
}

#[test]
fn each_alert_has_its_own_status_and_a_resolution_ends_its_firing() {
    let alert = |host: &str, status: &str| {
        json!({"status": status, "labels": {"alertname": "DiskFull", "host": host},
            "startsAt": "2026-10-01T10:00:00Z", "endsAt": "0001-01-01T00:00:00Z"})
    };
    let first = json!({"status": "firing", "alerts": [alert("a", "firing"), alert("b", "firing")]});
    let second = json!({"status": "firing", "alerts": [alert("a", "resolved"), alert("b", "firing")]});
    assert_eq!(
        rows(&read("alertmanager", &[first, second])),
        ["DiskFull{host=a} complete healthy resolved", "DiskFull{host=b} running degraded firing"]
    );
}

#[test]
fn an_assertion_that_was_skipped_has_not_failed() {
    for (status, health) in [("skip", "healthy"), ("fail", "degraded"), ("error", "degraded")] {
        let mut done = lineage("COMPLETE", 2);
        done["inputs"] = json!([{"name": "orders", "inputFacets": {"dataQualityAssertions": {
            "assertions": [{"assertion": "unique", "success": false, "status": status}]}}}]);
        assert_eq!(json!(read("openlineage", &[done])[0].health), health, "{status}");
    }
}
