#!/usr/bin/env bash
# Installs redtape from its package and from a git URL, outside the checkout, and runs the demo with each.
# The git URL gives the last commit. Any arguments are passed on to `cargo install`.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The dependencies are built once, and shared with the checkout.
build=(--locked --target-dir "${CARGO_TARGET_DIR:-$project/target}" "$@")

runs_the_demo() {
  mkdir "$scratch/$1/empty"
  (cd "$scratch/$1/empty" && ../bin/redtape demo --events 2 --json >demo.json)
  grep -Eq '"outcome": ?"(passed|failed)"' "$scratch/$1/empty/demo.json"
  echo "installed from $1: the demo runs"
}

cd "$project"
cargo package --locked --no-verify --allow-dirty --quiet --target-dir "$scratch"
tar -xzf "$scratch"/package/redtape-*.crate -C "$scratch"
cargo install --quiet --path "$scratch"/redtape-*/ --root "$scratch/crate" "${build[@]}"
runs_the_demo crate

cargo install --quiet --git "file://$project" --rev "$(git rev-parse HEAD)" --root "$scratch/git" "${build[@]}" redtape
runs_the_demo git

cargo install --quiet --debug --no-default-features --path "$scratch"/redtape-*/ --root "$scratch/bare" "${build[@]}"
cd "$scratch/bare"
if bin/redtape demo 2>said.txt; then
  echo "a build without the embedded models ran the demo" >&2
  exit 1
fi
grep -q "no embedded models" said.txt
echo "built without the embedded models: it says so"
