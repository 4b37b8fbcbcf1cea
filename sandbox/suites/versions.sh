#!/bin/sh
# Runs the end-to-end tests that FILTERs name with the oldest and the newest git, and the demo on the oldest tmux.
#
#   sandbox/run versions [FILTER...]
set -eu
sandbox=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$(dirname "$sandbox")/target}
downloads=$target/sandbox
# shellcheck source=sandbox/harness/fetch.sh
. "$sandbox/harness/fetch.sh"
cd "$sandbox/.."

for version in $GITS; do
    export PATH="$downloads/git-$version/bin:$PATH"
    git --version | grep -F " $version"
    cargo test --quiet --locked --workspace --test cli -- "$@"
done

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
tmux=$downloads/tmux-$OLDEST_TMUX/bin
"$tmux/tmux" -V
# The fault that this guards against showed in most runs, and not in all.
for _ in 1 2 3; do
    "$sandbox/harness/isolate" env HOME="$home" TMPDIR="$home" PATH="$tmux:/usr/local/bin:/usr/bin:/bin" \
        "${LYX:-$target/debug/lyx}" demo >/dev/null 2>"$home/said" || { cat "$home/said"; exit 1; }
done
grep -qr "\"$tmux/tmux\"" "$home" --include orders.json
