#!/usr/bin/env python3
"""Compares a pull request's prompt with its base's, and posts the report. It runs in GitHub Actions and in GitLab CI.

The exit status is that of `hivewright compare`. A comment that cannot be posted, as from a fork, is only a warning.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PAGE_SIZE = 100
TOKENS = ("GITHUB_TOKEN", "GITLAB_TOKEN")


@dataclass(frozen=True)
class PullRequest:
    base: str
    """The commit to compare with."""
    comments: str
    """The URL that lists its comments and takes a new one."""
    comment: str
    """The URL of one comment, less its id."""
    edit_method: str
    token: str

    def call(self, method: str, url: str, body: dict[str, str] | None = None) -> Any:
        request = urllib.request.Request(url, json.dumps(body).encode() if body else None, method=method)
        request.add_header("Content-Type", "application/json")
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        with urllib.request.urlopen(request, timeout=30) as response:
            return json.load(response)

    def post(self, marker: str, report: str) -> None:
        """Replaces the comment that begins with `marker`, so that each push does not add one."""
        body = {"body": f"{marker}\n{report}"}
        for page in itertools.count(1):
            listed = self.call("GET", f"{self.comments}?per_page={PAGE_SIZE}&page={page}")
            for comment in listed:
                if comment["body"].startswith(marker):
                    self.call(self.edit_method, f"{self.comment}/{comment['id']}", body)
                    return
            if len(listed) < PAGE_SIZE:
                self.call("POST", self.comments, body)
                return


def pull_request() -> PullRequest:
    env = os.environ
    if "CI_MERGE_REQUEST_IID" in env:
        project = f"{env['CI_API_V4_URL']}/projects/{env['CI_MERGE_REQUEST_PROJECT_ID']}"
        notes = f"{project}/merge_requests/{env['CI_MERGE_REQUEST_IID']}/notes"
        # Only a pipeline for merged results has the target's commit, and it runs on a merge with that one.
        base = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env["CI_MERGE_REQUEST_DIFF_BASE_SHA"]
        return PullRequest(base, notes, notes, "PUT", env.get("GITLAB_TOKEN", ""))
    event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes()) if "GITHUB_EVENT_PATH" in env else {}
    if "pull_request" not in event:
        sys.exit("error: this is not the run of a pull request or a merge request, so there is no base to compare with")
    pull = event["pull_request"]
    issues = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/issues"
    comments = f"{issues}/{pull['number']}/comments"
    return PullRequest(pull["base"]["sha"], comments, f"{issues}/comments", "PATCH", env.get("GITHUB_TOKEN", ""))


def git_has(name: str) -> bool:
    return subprocess.run(["git", "cat-file", "-e", name], capture_output=True, check=False).returncode == 0


def copy_from(commit: str, path: str, folder: Path) -> Path | None:
    """`path` as it is in `commit`, if it is there."""
    if not git_has(f"{commit}^{{commit}}"):
        subprocess.run(["git", "fetch", "--quiet", "--depth=1", "origin", commit], check=True)
    if not git_has(f"{commit}:./{path}"):
        return None
    archive = subprocess.run(["git", "archive", commit, "--", path], stdout=subprocess.PIPE, check=True).stdout
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder / path


def whole_skill(path: str) -> str:
    """A SKILL.md stands for its folder, which has the graders and the examples."""
    return os.path.relpath(Path(path).parent if Path(path).name.lower() == "skill.md" else path)


def append(variable: str, text: str) -> None:
    if variable in os.environ:
        with open(os.environ[variable], "a", encoding="utf-8") as file:
            file.write(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", type=whole_skill, help="a prompt file or a skill's folder, in the repository")
    parser.add_argument("cases")
    parser.add_argument("--arguments", default="", help="more flags for `hivewright compare`, as one string")
    parser.add_argument("--cache", help="a folder for replies, which CI should keep between runs")
    parser.add_argument("--hivewright", default="hivewright", help="the program")
    given = parser.parse_args()
    pull = pull_request()

    # The folder is in the checkout, so that the report names the old side by a short path.
    with tempfile.TemporaryDirectory(prefix=".", dir=".") as name:
        scratch = Path(os.path.relpath(name))
        old = copy_from(pull.base, given.prompt, scratch / "base")
        if old is None:
            print(f"{given.prompt} is new, so there is nothing to compare it with.")
            return 0 if os.path.exists(given.prompt) else 2
        report = scratch / "report.md"
        command = [given.hivewright, "compare", str(old), f"./{given.prompt}", "--cases", given.cases]
        command += ["--json", "--report", str(report), *(["--cache", given.cache] if given.cache else [])]
        environment = {name: value for name, value in os.environ.items() if name not in TOKENS}
        ran = subprocess.run(command + shlex.split(given.arguments), stdout=subprocess.PIPE, env=environment, check=False)
        if ran.returncode in (0, 3):
            # The temporary folder means nothing to a reader. Markdown has a backslash before each underscore.
            folder = f"{scratch / 'base'}{os.sep}".replace("\\", "\\\\").replace("_", "\\_")
            text = report.read_text(encoding="utf-8").replace(folder, "base:", 1)
            append("GITHUB_OUTPUT", f"outcome={json.loads(ran.stdout)['outcome']}\n")
        else:
            # An earlier push's verdict must not stand for this one.
            text = "**The comparison failed, so there is no verdict.** The job's log says why.\n"

    print(text)
    append("GITHUB_STEP_SUMMARY", text)
    try:
        pull.post(f"<!-- hivewright {hashlib.sha256(given.prompt.encode()).hexdigest()[:12]} -->", text)
    except OSError as error:
        print(f"warning: the report was not posted ({error}); the token must be allowed to comment", file=sys.stderr)
    return ran.returncode


if __name__ == "__main__":
    sys.exit(main())
