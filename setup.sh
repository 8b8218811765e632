#!/usr/bin/env bash
# Sets fixwright up on a fresh machine. Works with bash 3.2, and is safe to run twice.
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")"

usage() {
  cat <<'TEXT'
Usage: ./setup.sh COMMAND

  install                   make .venv/bin/fixwright, getting uv and bubblewrap if they are missing
  demo [crash] [FLAGS]      install, then take a wrong order, or a crash, to a draft pull request
  test [FLAGS]              install, then lint, check types and test; --all adds the slow tests
  test-cluster [FLAGS]      run the cluster tests, on Kind or on TEST_KUBECONFIG

On Kubernetes. Kind is the default, and --context NAME picks another cluster:

  full-deploy [COMPONENT]   build the images and bring every pod to Ready
  order                     send the retail service an order that it gets wrong
  smoke                     follow an order to its pull request, trace and logs
  status                    the pods and the cases
  logs [--case ID]          the latest log lines, or all of one case's
  open                      sign in to the viewer; serve the forge, Jaeger and Loki here too
  collect on [--cases N]    resume collection; `collect off` pauses it
  service add FILE          maintain a service of your own
  keys list|rotate|revoke   the components' signing keys
  preflight                 check each profile, from inside the cluster
  skills-sync               publish skills/; skills-check reports drift
  fixwright COMMAND         run any other command in the cluster, such as `case ID`
  rebuild COMPONENT         build one component again, and restart it
  build                     only build the images
  teardown                  delete the Kind cluster, or take fixwright off another

FLAGS go to `fixwright demo` and to pytest; the others answer to --help. Settings come from
.env: see .env.example.
TEXT
}

say() { printf '%s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif have sudo && { [ -t 0 ] || sudo -n true 2>/dev/null; }; then
    sudo "$@"
  else
    return 1
  fi
}

system_package() {
  say "Installing $1..."
  if have apt-get; then
    as_root apt-get update -qq && as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$1"
  elif have dnf; then
    as_root dnf install -y -q "$1"
  elif have pacman; then
    as_root pacman -S --needed --noconfirm "$1"
  elif have zypper; then
    as_root zypper --non-interactive install "$1"
  elif have apk; then
    as_root apk add "$1"
  else
    return 1
  fi >&2
}

# A missing uv goes into .tools, so that nothing outside this folder changes.
find_uv() {
  for UV in .tools/bin/uv uv; do
    "$UV" --version >/dev/null 2>&1 && return
  done
  say "Installing uv into .tools..."
  UV=.tools/bin/uv
  if have python3 && python3 -m pip --version >/dev/null 2>&1; then
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --upgrade --target .tools uv >&2
  elif have python3 && python3 -m venv .tools >/dev/null 2>&1; then
    .tools/bin/python -m pip install --quiet uv >&2
  elif have curl; then
    curl -LsSf https://astral.sh/uv/install.sh | env UV_UNMANAGED_INSTALL=.tools/bin sh >&2
  else
    say "error: install uv, or pip or curl to fetch it with, and run this again."
    exit 2
  fi
}

packages() {
  have git || system_package git || { say "error: install git, and run this again."; exit 2; }
  find_uv
  # Not every locked package has a wheel for a later Python.
  env -u VIRTUAL_ENV UV_PROJECT_ENVIRONMENT=.venv \
    "$UV" sync --quiet --frozen --inexact --python '>=3.11,<3.15' "$@" >&2
}

install() {
  if [ "$(uname -s)" = Linux ] && ! have bwrap; then
    system_package bubblewrap || say "warning: could not install bubblewrap, which is the sandbox."
  fi
  packages --compile-bytecode "$@"
  .venv/bin/python -m compileall -q src agents tools
}

# From the caller's folder, so that a FILE is found where they meant it.
deployer() {
  local checkout=$PWD
  packages --no-dev
  cd "$caller"
  PYTHONPATH="$checkout/deploy" exec "$checkout/.venv/bin/python" -P -m deployer "$@"
}

check() {
  .venv/bin/ruff check .
  .venv/bin/ruff format --check .
  .venv/bin/mypy
  .venv/bin/lint-imports --no-logo
  # Many tests mostly wait, so three workers suit even two cores.
  env -u PYTHONDONTWRITEBYTECODE .venv/bin/pytest -n 3 --dist loadfile --no-loadscope-reorder "$@"
}

command=${1:-help}
[ $# -eq 0 ] || shift
case $command in
  install)
    install --no-dev
    say "Installed. Try: .venv/bin/fixwright --help"
    ;;
  demo)
    install --no-dev
    case ${1:--} in -*) set -- retail "$@" ;; esac
    exec .venv/bin/fixwright demo "$@"
    ;;
  test)
    install
    check "$@"
    ;;
  test-cluster)
    if [ -n "${TEST_KUBECONFIG:-}" ]; then packages; else packages --group cluster; fi
    exec .venv/bin/pytest --cluster tests/cluster "$@"
    ;;
  full-deploy | rebuild | build | service | keys | skills-sync | skills-check | preflight | order | \
    collect | status | logs | open | smoke | fixwright | teardown)
    deployer "$command" "$@"
    ;;
  help | -h | --help) usage ;;
  *)
    say "error: there is no command $command."
    usage >&2
    exit 2
    ;;
esac
