name: Hivewright compare
description: Tests a pull request's prompt against the base branch's, and posts the report as a comment.

inputs:
  prompt:
    description: The prompt file or the skill's folder, from the root of the repository
    required: true
  cases:
    description: The file of cases
    required: true
  arguments:
    description: More flags for `hivewright compare`, such as `--strict` or `--expected Queue`
    default: ""
  wheel:
    description: A path or URL of Hivewright's wheel. Without it, Hivewright is built once and cached.
    default: ""
  token:
    description: A token that may comment on pull requests
    default: ${{ github.token }}

outputs:
  outcome:
    description: better, no_worse, undecided or worse
    value: ${{ steps.compare.outputs.outcome }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.wheel == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.* crates skills examples -type f -exec git hash-object {} + | sort | git hash-object --stdin)
        echo "hash=$hash" >>"$GITHUB_OUTPUT"
    - id: built
      if: inputs.wheel == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hivewright-wheel
        key: hivewright-wheel-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: python3 -m pip wheel --wheel-dir "$RUNNER_TEMP/hivewright-wheel" "$GITHUB_ACTION_PATH"
    - if: inputs.wheel == '' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hivewright-wheel
        key: ${{ steps.built.outputs.cache-primary-key }}
    - shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        python3 -m venv "$RUNNER_TEMP/hivewright"
        [[ -n $WHEEL ]] || WHEEL=$(echo "$RUNNER_TEMP"/hivewright-wheel/*.whl)
        "$RUNNER_TEMP/hivewright/bin/pip" install --quiet "$WHEEL"

    - id: replies
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hivewright-replies
        key: hivewright-replies-${{ inputs.prompt }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: hivewright-replies-${{ inputs.prompt }}-
    - id: compare
      shell: bash
      env:
        PROMPT: ${{ inputs.prompt }}
        CASES: ${{ inputs.cases }}
        ARGUMENTS: ${{ inputs.arguments }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: >-
        python3 "$GITHUB_ACTION_PATH/integrations/pull_request.py" "$PROMPT" "$CASES" --arguments="$ARGUMENTS"
        --hivewright "$RUNNER_TEMP/hivewright/bin/hivewright" --cache "$RUNNER_TEMP/hivewright-replies"
    # A run that failed or was cancelled has paid for its replies too.
    - if: always() && steps.compare.outcome != 'skipped'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hivewright-replies
        key: ${{ steps.replies.outputs.cache-primary-key }}
