# shellcheck shell=bash disable=SC2034 # the scripts use what it sets
# What the scripts here share. Each runs in a scratch folder, and leaves no process behind.
set -euo pipefail

unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
scratch=$(mktemp -d)
trap 'kill -KILL $(jobs -p) 2>/dev/null || true; rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "failed: $*" >&2
    exit 1
}

# expect WHAT EXPECTED ACTUAL
expect() {
    [[ $3 == "$2" ]] || fail "$1: expected '$2', got '$3'"
}

# expect_failure STATUS TEXT COMMAND...: its output, which must hold TEXT, is left in $output.
expect_failure() {
    local status=0
    output=$("${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output == *"$2"* ]] ||
        fail "${*:3}: expected status $1 and '$2', got $status and '$output'"
}

# start_server COMMAND...: sets $server to its process and $address to where it says it listens.
start_server() {
    mkfifo announcement
    "$@" >announcement &
    server=$!
    read -r _ _ address <announcement || fail "$1 did not start"
    rm announcement
}

stop_server() {
    kill -TERM "$server"
    wait "$server" || fail "the server exited with $?"
}
