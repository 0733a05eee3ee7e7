#!/usr/bin/env bash
# rust.sh RUSTC SOURCE LIBRARY_DIR
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$1" --edition 2021 -O -D warnings "$2" -L "$3" -C "link-arg=-Wl,-rpath,$3" -o "$scratch/workers"
for debug in "" alwaysmove=1; do
    GORO_DEBUG=$debug bash "$(dirname "$0")/prints.sh" "1000 workers added up 333833500" \
        "$scratch/workers"
done
