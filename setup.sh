#!/usr/bin/env bash
# Sets fixwright up on a fresh machine. Works with bash 3.2, and is safe to run twice.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

usage() {
  cat <<'TEXT'
Usage: ./setup.sh COMMAND

  install          make .venv/bin/fixwright, getting uv and bubblewrap if they are missing
  demo [FLAGS]     install, then take a wrong order to a draft pull request
  test [FLAGS]     install, then lint, check types and run the tests; --all adds the slow ones
  help             show this

FLAGS go to `fixwright demo retail` and to pytest. Settings come from .env: see .env.example.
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

install() {
  have git || system_package git || { say "error: install git, and run this again."; exit 2; }
  if [ "$(uname -s)" = Linux ] && ! have bwrap; then
    system_package bubblewrap || say "warning: could not install bubblewrap, which is the sandbox."
  fi
  find_uv
  env -u VIRTUAL_ENV UV_PROJECT_ENVIRONMENT=.venv \
    "$UV" sync --quiet --frozen --inexact --compile-bytecode "$@" >&2
}

check() {
  .venv/bin/ruff check .
  .venv/bin/ruff format --check .
  .venv/bin/mypy
  .venv/bin/lint-imports --no-logo
  .venv/bin/pytest -n auto --maxprocesses 4 --dist worksteal "$@"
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
    exec .venv/bin/fixwright demo retail "$@"
    ;;
  test)
    install
    check "$@"
    ;;
  help | -h | --help) usage ;;
  *)
    say "error: there is no command $command."
    usage >&2
    exit 2
    ;;
esac
