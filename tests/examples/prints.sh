# shellcheck shell=bash
# usage: prints.sh EXPECTED COMMAND...: the command succeeds, and prints what the file holds.
set -euo pipefail
"${@:2}" | diff -u "$1" -
