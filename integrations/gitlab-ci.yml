# Copy this job into .gitlab-ci.yml, and pull_request.py into ci/. In the project's CI/CD variables, set the provider's
# key, and GITLAB_TOKEN to an access token with the `api` scope: the job's own token cannot comment.
compare-prompt:
  image: python:3
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    HIVEWRIGHT_WHEEL: https://example.com/path/to/hivewright.whl
    HIVEWRIGHT_MODEL: openai/MODEL
  cache:
    key: hivewright-replies
    paths: [.hivewright-replies]
    when: always
  script:
    - pip install "$HIVEWRIGHT_WHEEL"
    - python ci/pull_request.py prompts/triage.txt cases.csv --cache .hivewright-replies --arguments="--report report.html"
  artifacts:
    when: always
    paths: [report.html]
