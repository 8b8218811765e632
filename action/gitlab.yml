# A GitLab CI job that runs `fixwright verify` on a merge request: docs/reference/gitlab.md.
spec:
  inputs:
    source:
      description: The git address of fixwright's repository.
    commit:
      description: The full id of the commit of fixwright to run.
      regex: ^[0-9a-f]{40}$
    root:
      description: The project's folder in a larger repository.
      default: ""
    suite:
      description: Run only the tests under these paths, one a line.
      default: ""
    runner:
      description: The test runner. By default the base's profile names it, or it is detected.
      default: ""
    command:
      description: What starts the tests. For JUnit XML, it writes to {report}.
      default: ""
    allow-test-changes:
      description: With "true", in quotes, an altered test is a caution and not a rejection.
      options: ["false", "true"]
      default: "false"
    allow-secret:
      description: VARIABLE=HOST for each variable that the profile's indexes may send, one a line.
      default: ""
    fail-on:
      description: When the job fails.
      options: [unverified, rejected, never]
      default: unverified
---
fixwright-verify:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # No checkout, cache, before_script or other job's artifacts: the change could have made them.
  needs: []
  inherit: {default: false}
  variables:
    GIT_STRATEGY: none
    INPUT_SOURCE: $[[ inputs.source ]]
    INPUT_COMMIT: $[[ inputs.commit ]]
    INPUT_ROOT: {value: "$[[ inputs.root ]]", expand: false}
    INPUT_SUITE: {value: "$[[ inputs.suite ]]", expand: false}
    INPUT_RUNNER: {value: "$[[ inputs.runner ]]", expand: false}
    INPUT_COMMAND: {value: "$[[ inputs.command ]]", expand: false}
    INPUT_ALLOW_TEST_CHANGES: $[[ inputs.allow-test-changes ]]
    INPUT_ALLOW_SECRET: {value: "$[[ inputs.allow-secret ]]", expand: false}
    INPUT_FAIL_ON: $[[ inputs.fail-on ]]
  script:
    - |
      (
        rm -rf "$CI_PROJECT_DIR/fixwright-verify"
        RUNNER_TEMP=$(mktemp -d)
        trap 'rm -rf "$RUNNER_TEMP" || true' EXIT
        export RUNNER_TEMP GIT_CONFIG_GLOBAL="$RUNNER_TEMP/gitconfig"
        cd "$RUNNER_TEMP"
        # The job's token goes to this GitLab alone, and is on no command line and in no file.
        git config --global credential.helper ""
        git config --global "credential.$CI_SERVER_URL.helper" \
          "!f() { echo username=gitlab-ci-token; echo \"password=\$CI_JOB_TOKEN\"; }; f"
        if [ -n "${CI_SERVER_TLS_CA_FILE:-}" ]; then
          git config --global "http.$CI_SERVER_URL.sslCAInfo" "$CI_SERVER_TLS_CA_FILE"
        fi
        git init --quiet source
        git -C source fetch --quiet --depth=1 -- "$INPUT_SOURCE" "$INPUT_COMMIT"
        git -C source checkout --quiet FETCH_HEAD
        bash source/action/run.sh fetch
        bash source/action/run.sh install
        bash source/action/run.sh sandbox
        bash source/action/run.sh verify
      )
  artifacts:
    when: always
    expose_as: fixwright verdict
    paths: [fixwright-verify/]
