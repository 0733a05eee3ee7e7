# shellcheck shell=bash disable=SC2154,SC2034 # common.sh sets some, and the tests use others
# The gateway's back ends, on loopback: PostgreSQL, Redis, and the HTTP example as the upstream. It
# follows common.sh.

# Neither server can pick a free port, so this run takes a loopback address of its own.
host=127.$((($$ >> 16) + 1)).$((($$ >> 8) & 255)).$(($$ & 255))
postgres_address="host=$host port=15432 user=test dbname=postgres sslmode=disable gssencmode=disable"
unset "${!PG@}"
PGPASSWORD=$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')
export PGPASSWORD
gateways=()
frozen=()

end_everything() {
    kill -CONT "${frozen[@]}" 2>/dev/null
    kill -QUIT "${postgres:-}" 2>/dev/null && wait "$postgres" # so that it frees its shared memory
    # shellcheck disable=SC2046
    { kill -KILL $(jobs -p) "${gateways[@]}"; wait; } 2>/dev/null
    rm -rf "$scratch"
}
trap 'set +e; end_everything' EXIT

# await COMMAND...: repeats it until it succeeds, and after a minute fails with its last words.
await() {
    local limit=$((SECONDS + 60))
    until "$@" >awaited 2>&1; do
        ((SECONDS < limit)) || fail "waiting for $*: $(cat awaited; tail ./*.log)"
        sleep 0.05
    done
}

# freeze PID...: until thaw.
freeze() {
    frozen=("$@")
    kill -STOP "$@"
}

thaw() {
    kill -CONT "${frozen[@]}"
    frozen=()
}

sql() {
    "$postgres_bin/psql" -XqAt -v ON_ERROR_STOP=1 "$postgres_address" -c "$1"
}

redis() {
    redis-cli -h "$host" -p 16379 "$@"
}

start_redis() {
    rm -f redis.log
    setpriv --pdeathsig KILL redis-server --bind "$host" --port 16379 --save '' >redis.log &
    redis_server=$!
    await grep 'Ready to accept' redis.log
    expect "Redis" OK "$(redis set status:1 online)"
}

# start_backends POSTGRES_BIN HTTP_SERVER. A user's row takes `seconds` to read.
start_backends() {
    postgres_bin=$1
    mkdir data
    echo "$PGPASSWORD" >password
    local as_owner=(setpriv --pdeathsig QUIT)
    if ((EUID == 0)); then # PostgreSQL refuses to run as root
        chmod 711 .
        chown nobody data password
        as_owner+=(--reuid nobody --regid "$(id -g nobody)" --clear-groups)
    fi
    "${as_owner[@]}" "$postgres_bin/initdb" -D data -U test -A md5 --pwfile password --no-sync \
        --no-locale -E UTF8 >postgres.log 2>&1 || fail "initdb: $(cat postgres.log)"
    "${as_owner[@]}" "$postgres_bin/postgres" -D data -h "$host" -p 15432 -k '' -F -B 8MB \
        >postgres.log 2>&1 &
    postgres=$!
    start_redis
    start_server "$2" 127.0.0.1:0
    upstream=$address
    await grep 'ready to accept' postgres.log
    sql "CREATE TABLE people(id bigint PRIMARY KEY, name text, seconds float);
         CREATE VIEW users AS SELECT id, name FROM people, pg_sleep(seconds);
         INSERT INTO people VALUES (1, 'Zoë', 0), (2, 'Stuck', 3600), (3, repeat('x', 1025), 0),
             (4, E'two\nstatus: lines', 0), (5, 'Slow', 1.5), (60000, 'Slow upstream', 0)"
}

# Reads a gateway's announcement into $gateway, $http and $https.
hear_gateway() {
    read -r _ gateway _ _ http https <&6 || fail "no gateway started: $(cat gateway.log)"
    gateways+=("$gateway")
}

# start_gateway PROGRAM OPTION...
start_gateway() {
    rm -f announcements
    mkfifo announcements
    "$@" --http=127.0.0.1:0 --postgres="$postgres_address application_name=gateway" \
        --redis="$host:16379" --upstream="$upstream/delay?ms=" >announcements 2>gateway.log &
    exec 6<announcements
    hear_gateway
}

# Returns once every gateway that shares the announcements has ended.
await_gateways_end() {
    cat <&6 >/dev/null
    gateways=()
    ! grep -E 'Sanitizer|goro: |runtime error' gateway.log || fail "$(cat gateway.log)"
}

stop_gateway() {
    kill -TERM "$gateway"
    wait "$gateway" || fail "the gateway exited with $?: $(cat gateway.log)"
    await_gateways_end
}
