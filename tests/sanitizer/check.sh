#!/usr/bin/env bash
# Builds the programs here as a user would, against the ordinary library, and runs them under a tool.
#   check.sh address|thread|valgrind COMPILER INCLUDE_DIRECTORY LIBRARY
set -euo pipefail
tool=$1 compiler=$2 include=$3 library=$4
sources=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

flags=(-O2 -g "-fsanitize=$tool")
runner=()
if [[ $tool == valgrind ]]; then
    flags=(-O2 -gdwarf-4)
    runner=(valgrind --fair-sched=yes --error-exitcode=9 --leak-check=full
        --show-leak-kinds=definite --errors-for-leak-kinds=definite)
fi
for program in edges sockets reuse planted; do
    "$compiler" "${flags[@]}" -I"$include" "$sources/$program.c" "$library" -pthread \
        -Wl,-rpath,"$(dirname "$library")" -o $program
done

fail() {
    echo "FAILED: $*"
    cat output
    exit 1
}

# clean PROGRAM [CASE]: it succeeds, and the tool has nothing to say.
clean() {
    timeout 100 "${runner[@]}" "./$1" "${@:2}" >output 2>&1 || fail "$* ended with $?"
    ! grep -qiE 'sanitizer|warning|Invalid' output || fail "$* drew a warning"
}

# reported CASE PATTERN...: at one P it fails, with every pattern in the report.
reported() {
    ! GORO_MAXPROCS=1 timeout 100 "${runner[@]}" ./planted "$1" >output 2>&1 ||
        fail "$1 was not reported"
    for pattern in "${@:2}"; do
        grep -qE -- "$pattern" output || fail "the report of $1 lacks: $pattern"
    done
}

check_address() {
    for fake_stacks in 0 1; do
        export ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks
        GORO_MAXPROCS=2 clean edges
        GORO_MAXPROCS=2 clean sockets
        GORO_MAXPROCS=2 clean reuse
        EXIT_FROM_GOROUTINE=1 clean reuse
        reported leak '5555 byte\(s\) leaked in 2 allocation' 'in leaker'
    done
    export ASAN_OPTIONS=detect_stack_use_after_return=0
    reported use_after_free heap-use-after-free 'in late_user'
    reported use_of_freed_channel heap-use-after-free 'in late_sender'
    reported overrun_after_switch stack-buffer-overflow "'numbers'.*overflows this variable"
    reported overrun_from_added_stack stack-buffer-overflow 'in overrun_from_added_stack'
    reported overrun_in_generator "'numbers'.*overflows this variable" 'in overrun_in_generator'
    reported receive_too_much stack-buffer-overflow "'small'.*overflows this variable"
    reported overflow 'goro: fatal: stack overflow' ' descend at '
}

check_thread() {
    export TSAN_OPTIONS=atexit_sleep_ms=0
    for procs in 1 4; do
        GORO_MAXPROCS=$procs clean edges
        GORO_MAXPROCS=$procs clean sockets
        GORO_MAXPROCS=$procs clean reuse
    done
    reported race_one_after_another 'data race' '#0 first_writer' '#0 second_writer' \
        "'goroutine 2'" ' in_turn '
    reported race_on_element 'data race' ' receive_into_shared '
    reported overflow 'goro: fatal: stack overflow' ' descend at '
    TSAN_OPTIONS+=:symbolize=0
    for race in across_switch across_preemption after_spawn against_buffered_send across_wake \
        between_readers on_read_buffer on_added_stacks; do
        reported race_$race 'data race' 'reported 1 warnings'
    done
}

check_valgrind() {
    GORO_MAXPROCS=2 clean edges
    GORO_MAXPROCS=2 clean sockets
    GORO_MAXPROCS=2 clean reuse
    reported use_after_free 'Invalid read of size 4' ': late_user'
    reported leak '4,321 bytes in 1 blocks are definitely lost' ': leaker'
}

"check_$tool"
