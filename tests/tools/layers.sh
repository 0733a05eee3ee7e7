#!/usr/bin/env bash
# layers.sh TOOL
# shellcheck source=tests/tools/common.sh
source "$(dirname "$0")/common.sh"
tool=$1

printf '#include "os/clock.h"\n#include "core/lock.h"\n#include <goro.h>\n' >src/core/lock.c
"$tool" .

# plant FILE LINE MESSAGE
plant() {
    mkdir -p "$(dirname "$1")"
    echo "$2" >"$1"
    refuses "$1:1: $3" "$tool" .
    rm "$1"
}
plant src/os/clock.c '#include "core/lock.h"' "os may not include from core"
plant src/os/clock.c '#include "os/../core/lock.h"' "write"
plant src/sched/procs/idle.c '#include "sched/run/gate.h"' "sched/procs may not include from sched/run"
plant src/sched/new.c 'int x;' "not in a layer"
plant src/extra/new.c 'int x;' "not in a layer"
plant include/goro/chan.h '#include "core/lock.h"' "a public header includes only"
plant include/time.h 'int x;' "a public header belongs"
