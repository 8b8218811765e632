#!/usr/bin/env bash
# The steps of action.yml and of gitlab.yml: fetch, install, sandbox, verify. Inputs arrive as
# INPUT_* variables.
set -euo pipefail
exec 2>&1 # the runner reads the two streams apart, and `as_text` depends on their order
trap '[[ $? != 1 || -n ${failed:-} ]] || exit 3' EXIT # 1 is a verdict's, and no crash's

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$RUNNER_TEMP/fixwright
bin=$work/venv/bin

on_gitlab() { [[ ${GITLAB_CI:-} == true ]]; }

if on_gitlab; then
  origin=$CI_PROJECT_URL.git
  repository=$work/change/${origin##*/}
  results=$CI_PROJECT_DIR/fixwright-verify summary=$results/summary.md outputs=/dev/null
  # In a merged results pipeline, CI_COMMIT_SHA is a trial merge. In any other, it is the head.
  INPUT_BASE=${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}
  INPUT_HEAD=${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
  event_advice="Run this in a merge request pipeline."
  access_advice="The job's token must be able to read the project."
  unset INPUT_TOKEN # gitlab.yml has given git a credential helper
  [[ ${1:-} == fetch ]] ||
    unset CI_JOB_TOKEN CI_REPOSITORY_URL CI_REGISTRY_PASSWORD CI_DEPENDENCY_PROXY_PASSWORD
else
  origin=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
  repository=$work/change/${origin##*/}.git
  results=$work summary=${GITHUB_STEP_SUMMARY:-} outputs=${GITHUB_OUTPUT:-}
  event_advice="Run this on pull_request, or give base and head: each a commit, a branch or a tag."
  access_advice="The job needs the permission contents: read."
fi

# Away from the workspace, where .env, uv.toml and every module are the pull request's.
mkdir -p "$work"
cd "$work"
unset PYTHONPATH PYTHONHOME VIRTUAL_ENV GIT_DIR GIT_WORK_TREE GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN \
  GITLAB_READ_TOKEN

# say LEVEL TEXT
say() {
  if on_gitlab; then echo "fixwright: $1: $2"; else echo "::$1 title=fixwright::$2"; fi
}

fail() {
  say error "$1"
  failed=yes
  exit "${2:-2}"
}

# Runs a command whose output may quote the pull request, with workflow commands turned off.
as_text() {
  local resume status=0
  if on_gitlab; then # its log folds and hides text by these two characters
    "$@" 2>&1 | tr -d '\r\033'
    return
  fi
  resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$resume"
  "$@" || status=$?
  printf '\n::%s::\n' "$resume"
  return "$status"
}

# Git, with the token on no command line and in no file.
logged_in() (
  if [[ -n ${INPUT_TOKEN:-} ]]; then
    login=$(printf 'x-access-token:%s' "$INPUT_TOKEN" | base64 | tr -d '\n')
    count=${GIT_CONFIG_COUNT:-0}
    export "GIT_CONFIG_KEY_$count=http.$GITHUB_SERVER_URL/.extraheader" \
      "GIT_CONFIG_VALUE_$count=Authorization: Basic $login" GIT_CONFIG_COUNT=$((count + 1))
  fi
  GIT_TERMINAL_PROMPT=0 git "$@"
)

# fetch_into FOLDER OPTION BASE HEAD
fetch_into() {
  git init --quiet --bare "$1" &&
    git -C "$1" remote add origin "$origin" &&
    logged_in -C "$1" fetch --quiet --no-tags "$2" origin \
      "$3:refs/change/base" "$4:refs/change/head"
}

# Into repositories of our own, so it does not matter how, or whether, the job checked out. The
# history comes without its files; then come the files of two commits. A fork's head is in the
# base repository too, under refs/pull or refs/merge-requests.
fetch() {
  local name='^[[:alnum:]_][[:alnum:]_./+@-]*$' history=$work/change/history fork head
  [[ ${INPUT_BASE:-} =~ $name && ${INPUT_HEAD:-} =~ $name ]] || fail "$event_advice"
  if [[ ${GITHUB_EVENT_NAME:-} == pull_request_target ]]; then
    say warning "Use pull_request: this event runs a fork's code beside secrets."
  fi

  rm -rf "$work/change"
  as_text fetch_into "$history" --filter=tree:0 "$INPUT_BASE" "$INPUT_HEAD" ||
    fail "The base and the head could not be fetched. $access_advice"
  head=$(git -C "$history" rev-parse 'refs/change/head^{commit}')
  fork=$(git -C "$history" merge-base refs/change/base "$head") ||
    fail "The base and the head have no commit in common."
  as_text fetch_into "$repository" --depth=1 "$fork" "$head" ||
    fail "The files of the merge base and the head could not be fetched. $access_advice"

  # The commits between the two are not here, so git is told that one follows the other.
  if [[ $head != "$fork" ]]; then
    echo "$fork" >"$repository/shallow"
    git -C "$repository" update-ref "refs/replace/$head" "$(
      git -C "$repository" -c user.name=fixwright -c user.email=fixwright@localhost \
        commit-tree --no-gpg-sign -m Change -p "$fork" "$head^{tree}"
    )"
  fi
  # Only this step has the token. `verify` names any object that it needs and cannot get.
  if git -C "$repository" grep -q filter=lfs "$fork" -- ':(glob)**/.gitattributes'; then
    as_text logged_in -C "$repository" lfs fetch origin "$fork" "$head" || true
  fi
}

# uv itself is in the lock file, with its hashes.
install() {
  awk -F '"' '
    /^name = / { found = $2 == "uv" }
    found && /^version = / { printf "uv==%s", $2 }
    found && match($0, /sha256:[0-9a-f]+/) { printf " --hash=%s", substr($0, RSTART, RLENGTH) }
  ' "$checkout/uv.lock" >uv.txt
  python3 -I -m pip install --quiet --disable-pip-version-check --upgrade --require-hashes \
    --only-binary :all: --target "$work/uv" -r uv.txt
  UV_PROJECT_ENVIRONMENT=$work/venv "$work/uv/bin/uv" sync --quiet --no-config --frozen --no-dev \
    --no-editable --reinstall-package fixwright --project "$checkout" \
    ${INPUT_PYTHON_VERSION:+"--python=$INPUT_PYTHON_VERSION"}
}

as_root() { if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi; }

bwrap_works() { bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true; }

# Never fails: without bubblewrap, `verify` turns to Docker, and without that it says so.
sandbox() {
  if ! command -v bwrap >/dev/null; then
    as_root apt-get update -qq || true
    as_root apt-get install -y -qq bubblewrap >/dev/null || true
  fi
  bwrap_works 2>/dev/null && return
  as_root apparmor_parser --replace --skip-cache "$checkout/action/bwrap.apparmor" || true
  bwrap_works || say notice "bubblewrap does not work here, so Docker is tried."
}

answered() {
  "$bin/python" -I -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1" \
    <answer.json 2>/dev/null
}

judge() {
  "$bin/fixwright" verify "$repository" --base refs/change/base --head refs/change/head "$@" \
    --summary "$summary" --home "$work/home" --json >answer.json || true
  cat "$summary"
}

verify() {
  local flags=(--sandbox auto) fail_on=${INPUT_FAIL_ON:-unverified} path verdict case_id evidence
  [[ $fail_on =~ ^(unverified|rejected|never)$ ]] ||
    fail "fail-on must be unverified, rejected or never."
  case ${INPUT_ALLOW_TEST_CHANGES:-false} in
    true) flags+=(--allow-test-changes) ;;
    false) ;;
    *) fail "allow-test-changes must be true or false." ;;
  esac
  [[ -z ${INPUT_ROOT:-} ]] || flags+=("--root=$INPUT_ROOT")
  [[ -z ${INPUT_RUNNER:-} ]] || flags+=("--runner=$INPUT_RUNNER")
  [[ -z ${INPUT_COMMAND:-} ]] || flags+=("--command=$INPUT_COMMAND")
  [[ -z ${INPUT_ALLOW_SECRET:-} ]] || flags+=("--allow-secret=$INPUT_ALLOW_SECRET")
  while read -r path; do
    [[ -z $path ]] || flags+=("--suite=$path")
  done <<<"${INPUT_SUITE:-}"

  mkdir -p "$results"
  touch "$summary"
  as_text judge "${flags[@]}"
  verdict=$(answered verdict) || fail "There is no verdict. The log says why."
  case_id=$(answered case_id)
  printf 'verdict=%s\ncase-id=%s\n' "$verdict" "$case_id" >>"$outputs"
  evidence=$results/evidence/$case_id
  if as_text "$bin/fixwright" evidence export "$case_id" "$evidence" --home "$work/home"; then
    echo "evidence=$evidence" >>"$outputs"
  fi

  case $fail_on/$verdict in
    */verified | never/* | rejected/inconclusive) ;;
    *) fail "The change is $verdict. The job's summary says why." 1 ;;
  esac
}

case ${1:-} in
  fetch) fetch ;;
  install) install ;;
  sandbox) sandbox ;;
  verify) verify ;;
  *) fail "Usage: run.sh fetch|install|sandbox|verify" ;;
esac
