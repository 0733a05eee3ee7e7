#!/usr/bin/env bash
# beside_go.sh GO PROGRAM CC: goro and a Go library both preempt with SIGURG, in one process.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$(dirname "$0")/beside_go.go" "$work"
cd "$work"
CC=$3 CGO_ENABLED=1 "$1" build -buildvcs=false -buildmode=c-shared -o library.so beside_go.go
for order in go_first goro_first; do
    GO_LIBRARY=$work/library.so "$2" "$order"
done
