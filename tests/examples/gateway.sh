# shellcheck shell=bash disable=SC2154 # common.sh and backends.sh set them
# usage: gateway.sh GATEWAY GATEWAY_CLIENT HTTP_SERVER POSTGRES_BIN
# One script for all the cases, since starting PostgreSQL takes longer than any of them.
here=$(realpath "$(dirname "$0")")
export TSAN_OPTIONS="${TSAN_OPTIONS:-} suppressions='$here/../../companions/tls/tsan.supp'"
source "$here/common.sh"
source "$here/backends.sh"
program=$1 client=$2
burst_size=3000
[[ -z ${GORO_TEST_SLOW:-} ]] || burst_size=150
patient=--deadline=600000
user_1=$'name: Zoë\nstatus: online\nnews: Waited 1 ms'

get() {
    curl --disable --silent --show-error --cacert certificate.pem "$@"
}

status() {
    get -o /dev/null -w '%{http_code}' "$http$1"
}

# says TEXT COMMAND...
says() {
    local answer
    answer=$("${@:2}")
    echo "$answer"
    [[ $answer == "$1" ]]
}

# at_most NUMBER COMMAND...
at_most() {
    local answer
    answer=$("${@:2}")
    echo "$answer"
    ((answer <= $1))
}

# sessions EXPRESSION: of the gateway's connections, as PostgreSQL sees them.
sessions() {
    sql "SELECT $1 FROM pg_stat_activity WHERE application_name = 'gateway'"
}

running_queries() {
    sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
}

free_pools() {
    get "$http/pools" | grep -c ' 0 in use'
}

answers() {
    start_gateway "$program" $patient --https=127.0.0.1:0 --certificate=certificate.pem --key=key.pem
    expect "HTTP" "$user_1" "$(get "$http/user?id=1")"
    expect "HTTPS" "$user_1"$'\n'"$user_1" "$(get "$https/user?id=1" "$https/user?id=1")"
    expect "an answer of two lines" $'name: two\n  status: lines\nstatus: \nnews: Waited 4 ms' \
        "$(get "$http/user?id=4")"
    expect "an unknown user" 404 "$(status '/user?id=9')"
    expect "no id" 400 "$(status '/user?id=1;--')"
    expect "an answer that is too long" 502 "$(status '/user?id=3')"
    expect "more clients than connections" "200 50" \
        "$("$client" burst "${http#*//}" '/user?id=1' 50)"
    (($(sessions 'count(*)') <= 8)) || fail "the pool is not bounded"

    kill "$redis_server"
    wait "$redis_server"
    expect "a back end that is down" 502 "$(status '/user?id=1')"
    start_redis
    sessions 'pg_terminate_backend(pid, 50000)' >/dev/null
    expect "idle connections that have broken" "$user_1" "$(get "$http/user?id=1")"
    stop_gateway
}

# With one place for requests, the second does not reach PostgreSQL until the first has left it.
limits_and_stops() {
    start_gateway "$program" $patient --max-requests=1
    status '/user?id=2' >first &
    local first=$!
    await says 1 running_queries
    status '/user?id=2' >second &
    local second=$!
    await eval "get $http/debug/dump | grep goro_sem_acquire"
    expect "queries at the limit" 1 "$(running_queries)"

    kill -TERM "$gateway"
    await eval "! get $http/pools"
    for waiter in $first $second; do
        await says 1 running_queries
        sql "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'" >/dev/null
        wait "$waiter"
    done
    expect "requests in flight at a stop" 502502 "$(cat first second)"
    wait "$gateway"
    await_gateways_end
}

cancelled_queries() {
    grep -c 'canceling statement due to user request' postgres.log || true
}

# On a busy machine a request may time out before its query starts, so not each one is cancelled.
slow_queries() {
    local before urls=()
    before=$(cancelled_queries)
    for _ in {1..10}; do
        urls+=(-o /dev/null "$http/user?id=5")
    done
    get -w '%{http_code} %{time_total}\n' "${urls[@]}" | sort -k 2 -n >answers
    expect "a query that takes 1.5 s" 504 "$(cut -d ' ' -f 1 answers | uniq)"
    await says 3 free_pools
    await says 0 running_queries
    local cancelled=$(($(cancelled_queries) - before))
    ((cancelled > 0)) || fail "no query was cancelled at the server"
    awk -v cancelled=$cancelled '{ ms[NR] = 1000 * $2 } END {
        printf "504 for a query of 1.5 s: median %.1f ms, greatest %.1f ms; %d of %d cancelled\n",
            ms[NR / 2 + 1], ms[NR], cancelled, NR }' answers
}

# The deadline is the default, 200 ms.
deadlines() {
    start_gateway "$program" --pool-size=2
    await says 200 status '/user?id=1'
    slow_queries

    expect "a slow upstream" 504 "$(status '/user?id=60000')"
    await says 3 free_pools
    freeze "$redis_server"
    expect "a frozen Redis" 504 "$(status '/user?id=1')"
    await says 3 free_pools
    thaw

    # A server that hears neither the query nor the request to cancel it.
    await says 200 status '/user?id=1'
    await says 3 free_pools
    # shellcheck disable=SC2046
    freeze "$postgres" $(sessions pid)
    expect "a frozen PostgreSQL" 504 "$(status '/user?id=1')"
    await says 3 free_pools
    thaw
    await says 200 status '/user?id=1'
    stop_gateway
}

descriptors() {
    find "/proc/$gateway/fd" -mindepth 1 | wc -l
}

# usage FIELD: a number from the gateway's status in /proc.
usage() {
    awk -v field="$1:" '$1 == field { print $2 }' "/proc/$gateway/status"
}

goroutines() {
    get "$http/metrics" | awk '/^goro_goroutines/ { sum += $2 } END { print sum }'
}

report_usage() {
    echo "$1: $(usage Threads) threads, $(descriptors) descriptors, $(usage RssAnon) KiB"
}

# The stop at the end takes every place in the pools, so it would hang if one had been lost.
burst() {
    GORO_MAXPROCS=2 MALLOC_ARENA_MAX=16 start_gateway "$program" # as on two cores
    local idle_descriptors threads memory
    idle_descriptors=$(descriptors)
    await says 200 status '/user?id=1'
    threads=$(usage Threads) memory=$(usage RssAnon)
    report_usage "before"

    expect "a burst" "504 $burst_size" "$("$client" burst "${http#*//}" '/user?id=5' $burst_size)"
    report_usage "just after $burst_size requests at once"
    await says 3 free_pools
    await says 0 running_queries
    await at_most 8 sessions 'count(*)'
    await says 2 goroutines # one accepts, and one answers this
    # Each of a pool's 8 places keeps a socket, and libcurl's two more.
    await at_most $((idle_descriptors + 8 * 5)) descriptors
    await at_most $((threads + 4)) usage Threads # goro keeps up to four in reserve
    # What stays is one slab of goroutine records, the pools, and a little in each malloc arena.
    [[ ${GORO_TEST_SLOW:-} ]] || await at_most $((memory + 8192)) usage RssAnon
    report_usage "later"
    await says 200 status '/user?id=1'
    stop_gateway
}

has_served() {
    get "$http/pools" | grep -v ' 0 in use, 0 idle'
}

restarts() {
    cp "$program" copy
    start_gateway ./copy $patient --farewell=600000 \
        --https=127.0.0.1:0 --certificate=certificate.pem --key=key.pem
    mkfifo until_closed
    "$client" steady "${http#*//}" '/user?id=1' 8 <until_closed >outcomes &
    local clients=$! old=$gateway
    exec 7>until_closed
    await has_served

    mv key.pem away.pem
    kill -HUP "$gateway"
    await grep 'not restarted: the successor gave up' gateway.log
    mv away.pem key.pem
    for _ in 1 2; do
        old=$gateway
        kill -HUP "$old"
        hear_gateway
        ((gateway != old)) || fail "the same process"
        await eval "! ls /proc/$old/fd/0"
        await has_served
        expect "HTTPS after a restart" "$user_1" "$(get "$https/user?id=1")"
    done
    exec 7>&-
    wait "$clients"
    [[ $(<outcomes) =~ ^200\ [0-9]+$ ]] || fail "across restarts: $(<outcomes)"
    kill -TERM "$gateway"
    await_gateways_end
}

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /O=test \
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem 2>/dev/null
expect_failure 2 "usage:" "$program" --postgres= --redis=
expect_failure 2 "from 1 to 256" "$program" --pool-size=257
start_backends "$4" "$3"
for case in answers limits_and_stops deadlines burst restarts; do
    echo "$case, at $SECONDS s"
    $case
done
