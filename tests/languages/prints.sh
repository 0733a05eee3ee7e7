#!/usr/bin/env bash
# prints.sh WORDS COMMAND...: the command succeeds, and prints those words on any number of lines.
set -euo pipefail
output=$("${@:2}" | xargs)
[[ $output == "$1" ]] || { echo "it printed: $output"; exit 1; }
