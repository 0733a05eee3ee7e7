#!/usr/bin/env bash
# installed.sh CHECK CMAKE BUILD_DIR CC PATIENT_SOURCE: an -O2 -g program against the installed library.
set -euo pipefail
check=$1 cmake=$2 build=$3 cc=$4 source=$5
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$cmake" --install "$build" --prefix "$scratch/root" >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$scratch/root" -name goro.pc)")
export PKG_CONFIG_PATH LD_LIBRARY_PATH=$PKG_CONFIG_PATH/.. GORO_MAXPROCS=1
wait_line=$(grep -n 'the wait' "$source" | cut -d: -f1)

# build_patient [--static]
build_patient() {
    local flags
    read -r -a flags < <(pkg-config "$@" --cflags --libs goro)
    "$cc" -O2 -g "$@" "$source" "${flags[@]}" -o patient
}

# Each pattern must match a line of the file `output`.
expect() {
    for pattern; do
        grep -aqE -- "$pattern" output || {
            echo "no line matches $pattern in:"
            cat output
            exit 1
        }
    done
}

static_program() {
    build_patient --static 2>/dev/null
    ./patient >output
    expect "^    await_order at .*patient.c:$wait_line\$" '^    waiter at ' '^    cook at '
}

dump_shows_every_state() {
    build_patient
    ./patient >output
    expect '^goroutine 1 \[running, on thread ' '"first" \[chan receive ' '"cook" \[preempted, ' \
        '"migrant" \[runnable\]' '"unmarked" \[blocked in a syscall, ' \
        '"marked" \[in a blocking call, ' '"pinned" \[sleep, .*, locked to thread ' \
        '"woken" \[runnable\]' '"late" \[not started\]' \
        "^    await_order at .*patient.c:$wait_line\$" '^  created by goro_main$'
}

stripped_program() {
    build_patient
    strip -o stripped patient
    ./stripped >dump
    sed -nE "s|^    \? at .*/stripped\+(0x[0-9a-f]+)\$|\1|p" dump | addr2line -fpe patient >output
    expect "^await_order at .*patient.c:$wait_line( |\$)" '^waiter at '
}

debug() {
    # The user's own setting, which the script must undo.
    gdb -q -batch -nx -iex 'set debuginfod enabled off' -iex 'set debug-file-directory' \
        -ex 'handle SIGURG stop' -x "$(find "$scratch/root" -name goro-gdb.py)" "$@" >output 2>&1 || true
}

# expect_goroutine NAME STATE THREAD FUNCTION: it is listed so, and its backtrace is whole.
expect_goroutine() {
    expect "^  [0-9]+ +$3 +$2 +\"$1\" +$4 at .*patient.c:[0-9]+\$"
    sed -n "/^Goroutine [0-9]* \"$1\" \[$2\]:\$/,/^\$/p" output >backtrace
    if ! grep -qE "^#.* $4 \(.*patient.c" backtrace || ! grep -q ' goroutine_base ' backtrace; then
        echo "the backtrace of $1 is not whole:"
        cat output
        exit 1
    fi
}

# Gives gdb the array "before", the questions, and then these arguments.
examine() {
    debug "${before[@]}" -ex 'info goroutines' -ex 'goroutine 2 bt' -ex 'goroutine 3 print order' \
        -ex 'goroutine all bt' -ex 'goroutine 999 bt' -ex 'goroutine' -ex 'bt 1' "$@"
    expect_goroutine first 'chan receive' '' await_order
    expect_goroutine cook preempted '[0-9]+' cook
    expect_goroutine migrant runnable '[0-9]*' cook # on a thread if a page fault cost it its P
    expect_goroutine unmarked 'without a P' '[0-9]+' dishwasher
    expect_goroutine marked 'in a blocking call' '[0-9]+' dishwasher
    expect_goroutine pinned sleep '[0-9]+' cashier
    expect_goroutine woken runnable '' porter
    expect_goroutine deep 'chan receive' '' cellar
    expect '^\* 1 +[0-9]+ +running +ready at ' \
        '^  3 +chan receive +"sec\\"ond\\n\\ufffd" +await_order at ' \
        'not started +"late" +begins in cook at ' 'has not started; it begins in cook at ' \
        "^#[0-9]+ .* await_order \(.*patient.c:$wait_line\$" '^#[0-9]+ .* waiter \(' \
        '^[$]1 = 333$' '^No goroutine 999\.$' '^Usage: goroutine' '^#0 +ready \('
    ! grep -aE 'Python Exception|Backtrace stopped|received signal SIGURG' output
}

gdb_live() {
    build_patient
    before=(-ex 'break ready' -ex run)
    examine -ex continue patient
    expect 'exited normally'
}

gdb_goes_on_past_a_corrupt_goroutine() {
    build_patient
    debug -ex 'break ready' -ex run \
        -ex 'python gdb.set_convenience_variable("g", Runtime().chosen(["2"])[0].record.address)' \
        -ex "set var *(long *)&\$g->context.frame = 8" -ex 'info goroutines' \
        -ex 'goroutine all bt' patient
    expect '"first" +begins in waiter at ' '^Cannot access memory at address'
    expect_goroutine woken runnable '' porter
}

gdb_core() {
    build_patient
    debug -ex 'break ready' -ex run -ex 'goroutine-core core' patient
    expect '^Added the'
    before=()
    examine patient core
}

gdb_kernel_core() {
    if [[ $(</proc/sys/kernel/core_pattern) != core ]] || ! ulimit -c unlimited; then
        echo "skipped: the kernel does not write core files to the working directory"
        exit 77
    fi
    build_patient
    ./patient crash >/dev/null || true
    before=()
    examine patient core*
}

"$check"
