#!/bin/sh
# Records a release's protos, names and data in tests/release/VERSION, by running the code of the commit $1.
set -eu
root="$(cd "$(dirname "$0")/.." && pwd)"
code="$(mktemp -d)"
trap 'rm -rf "$code"' EXIT
git -C "$root" archive "$1" | tar -x -C "$code"
target="$root/tests/release/$(sed -n 's/^version = "\(.*\)"$/\1/p' "$code/pyproject.toml")"
mkdir "$target"
rm -rf "$code/tests"
cp -r "$root/tests" "$code/tests"
cd "$code"
"$root/.venv/bin/buf" build --exclude-source-info --output "$target/protos.binpb"
PYTHONPATH="$code:$code/indexer:$code/assembler:$code/app" "$root/.venv/bin/python" -m tests.release.recording "$target"
