#!/usr/bin/env bash
# Builds the wheel for this machine into target/wheels. Any arguments are passed on to `maturin build`.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf target/wheels
maturin build --out target/wheels "$@"
