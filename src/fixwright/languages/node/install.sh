#!/bin/sh
# install.sh NPM ENVIRONMENT [PACKAGE COMMAND...], in a folder that toolchain.py lays out.
# PACKAGE holds the project's own package manager, and COMMAND installs its lock as it stands.
# No package's script runs until the registry's login is in no variable and no file.
npm=$1 given=$PWD login=$(cat login)
rm login
cd "$2" || exit
shift 2

start_from() { find . -mindepth 1 -delete && cp -R "$given/$1/." .; }

with_its_own() {
  "$npm" install --prefix "$TMPDIR/manager" --ignore-scripts --loglevel=error "$1" &&
    node "$given/build_packages.cjs" "$npm" "$TMPDIR/manager" &&
    shift && start_from own && PATH=$TMPDIR/manager/node_modules/.bin:$PATH "$@"
}

with_npm() {
  start_from "$1" && shift && printf '%s\n' "$login" | "$npm" install --userconfig=/dev/stdin \
    --ignore-scripts --no-audit --no-fund --include=dev --loglevel=error "$@"
}

if [ $# -eq 0 ] || ! with_its_own "$@" >"$TMPDIR/said" 2>&1; then
  # An outage must not be kept as the answer.
  outage='ETIMEDOUT|ECONNRESET|FETCH_5[0-9]{2}|50[234] (Bad|Service|Gateway)'
  grep -sE "$outage" "$TMPDIR/said" >&2 && exit 1
  with_npm full || with_npm full --legacy-peer-deps || with_npm least --legacy-peer-deps || exit
  [ $# -eq 0 ] || echo "$1 could not install the lock, so npm chose the versions." >left-out.txt
fi
rm -f .npmrc
cat "$given/notes" >>left-out.txt
node "$given/build_packages.cjs" "$npm" . "$given/needed"
