"""Programs that run once and leave a report: ansible-runner, dbt and OpenTofu."""

import time

from harness import Trial


def ansible(trial: Trial) -> None:
    trial.serve(trial.hook_settings("ansible"))
    output = trial.run("ansible-runner", "run", ".", "-p", "site.yml", "--ident", "site", "--json", status=2)
    expected = {
        "site.yml": "failed degraded ok=",
        "site.yml/web": "complete healthy",
        "site.yml/db": "failed degraded failed: Migrate",
    }
    rows = trial.check("ansible", output, expected)
    assert trial.inspect("ansible", job_events(trial, "site")) == rows

    trial.run("ansible-runner", "run", ".", "-p", "broken.yml", "--ident", "broken", status=4)
    trial.check("ansible", job_events(trial, "broken"), {"ansible": "failed degraded"})


def job_events(trial: Trial, ident: str) -> str:
    """As `cat job_events/*` gives them: 10 before 2, and with no line breaks."""
    return "".join(path.read_text() for path in sorted(trial.folder.glob(f"artifacts/{ident}/job_events/*")))


def dbt(trial: Trial) -> None:
    trial.serve(trial.hook_settings("dbt"))
    trial.run("dbt", "build", "--profiles-dir", ".", status=1)
    expected = {
        "model.shop.orders": "complete healthy success",
        "model.shop.broken": "failed degraded error",
        "model.shop.revenue": "waiting progressing skipped",
        "test.shop.unique_orders_id": "failed degraded fail",
        "test.shop.not_null_orders_id": "complete healthy pass",
        "test.shop.not_null_orders_amount": "complete degraded warn",
    }
    rows = trial.check("dbt", (trial.folder / "target/run_results.json").read_text(), expected)
    assert len(rows) == len(expected)


def tofu(trial: Trial) -> None:
    trial.serve(trial.hook_settings("terraform"))
    trial.run("tofu", "init")
    log = trial.run("tofu", "apply", "-json", "-auto-approve", "-var=release=1")
    expected = {"terraform": "complete healthy apply", "terraform_data.server": "complete healthy create"}
    trial.check("terraform", log, expected)

    # A plan's time is in whole seconds, and must come after the apply's.
    time.sleep(1)
    trial.run("tofu", "plan", "-out=plan", "-var=release=2")
    plan = trial.run("tofu", "show", "-json", "plan")
    rows = trial.check("terraform", plan, {"terraform_data.server": "waiting progressing replace"})
    assert [(row["name"], row["reason"], row["risk"]) for row in rows] == [
        ("terraform_data.migration[0]", "create", "low"),
        ("terraform_data.old[0]", "delete", "high"),
        ("terraform_data.server", "replace", "high"),
        ("terraform_data.settings", "update", "medium"),
    ]

    expected = {
        "terraform": "failed degraded errored",
        "terraform_data.migration[0]": "failed degraded create",
        "terraform_data.old[0]": "complete healthy delete",
        "terraform_data.server": "complete healthy replace",
        "terraform_data.settings": "complete healthy update",
    }
    trial.check("terraform", trial.run("tofu", "apply", "-json", "plan", status=1), expected)
