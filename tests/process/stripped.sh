# shellcheck shell=bash
# A stripped program's profile can be read with its unstripped copy: stripped.sh GO STRIP PROGRAM
set -euo pipefail
go=$1 strip=$2 program=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$strip" -o "$scratch/stripped" "$program"
"$scratch/stripped" "$scratch/profile"
pprof=$("$go" tool -n pprof)
"$pprof" -symbolize=none -raw "$scratch/profile" >"$scratch/bare"
"$pprof" -top "$program" "$scratch/profile" | tee "$scratch/named"
if grep planted_function "$scratch/bare"; then
    exit 1
fi
grep -q planted_function "$scratch/named"
grep -q "stripped $(readelf -n "$program" | sed -n 's/.*Build ID: //p')" "$scratch/bare"
