# shellcheck shell=bash disable=SC2154 # common.sh sets them
# usage: http.sh HTTP_SERVER CASE PROGRAM
# The HTTP example's debugging pages, each read by the program that it is meant for.
source "$(dirname "$0")/../examples/common.sh"
http_server=$1 program=$3

get() {
    curl --disable --silent --show-error --max-time 100 "$@"
}

status() {
    get -o /dev/null -w '%{http_code}\n' "$@"
}

# contains FILE PATTERN
contains() {
    grep -Eq "$2" "$1" || fail "no '$2' in: $(cat "$1")"
}

case_metrics() {
    for _ in {1..20}; do
        echo "url = $address/delay?ms=1"
    done | get --config - >/dev/null
    get "$address/metrics" >served
    "$program" check metrics <served
    contains served '^goro_goroutines\{state="(running|in_call)"\} [1-9]'
    contains served '^goro_spawned_total ([3-9]|[1-9][0-9])$'
    contains served '^goro_scheduling_delay_seconds_bucket\{le="0.001024"\} [0-9]+$'

    get "$address/debug" >list
    contains list '^/debug/pprof/profile\?seconds=30'
    expect "POST" 405 "$(status -d x "$address/metrics")"
    expect "an unknown page" 404 "$(status "$address/debug/nothing")"
    for seconds in 0 61 x ''; do
        expect "seconds=$seconds" 400 "$(status "$address/debug/pprof/profile?seconds=$seconds")"
    done
}

case_trace() {
    get "$address/debug/trace?seconds=1" >trace &
    while kill -0 $! 2>/dev/null; do
        get "$address/delay?ms=50" >/dev/null
    done
    wait $!
    "$program" -m json.tool trace >events
    contains events connection

    stop_server
    start_server env GORO_TRACE=whole_run "$http_server" 127.0.0.1:0
    expect "a second trace" 409 "$(status "$address/debug/trace")"
}

case_stacks() {
    get "$address/debug/dump" >dump
    contains dump accept_clients

    export PPROF_TMPDIR=$scratch
    "$program" tool pprof -top "$address/debug/pprof/block?seconds=1" >block 2>&1 &
    "$program" tool pprof -top -seconds 1 "$address/debug/pprof/profile" >cpu 2>&1
    wait $!
    contains block '^Type: delay'
    contains cpu '^Type: cpu'
    "$program" tool pprof -traces "$address/debug/pprof/goroutine" >goroutines 2>&1
    contains goroutines 'goro.name: +accept'
    contains goroutines accept_clients
}

start_server "$http_server" 127.0.0.1:0
"case_$2"
stop_server
