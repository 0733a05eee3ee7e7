# shellcheck shell=bash disable=SC2154 # common.sh sets them
# usage: tls.sh TLS_ECHO
suppressions=$(realpath "$(dirname "$0")/../../companions/tls/tsan.supp")
export TSAN_OPTIONS="${TSAN_OPTIONS:-} suppressions='$suppressions'"
source "$(dirname "$0")/common.sh"

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost \
    -keyout key.pem -out certificate.pem 2>/dev/null
start_server "$1" certificate.pem key.pem 127.0.0.1:0 2>log
port=${address##*:}

# round_trip FILE OPTION...: holds the session open until the whole echo has come back.
round_trip() {
    mkfifo "$1.in" "$1.out"
    timeout 50 openssl s_client -connect "$address" -CAfile certificate.pem -quiet -no_ign_eof \
        -nocommands -verify_return_error -verify_hostname localhost -verify_quiet "${@:2}" \
        <"$1.in" >"$1.out" &
    local client=$!
    exec 4>"$1.in" 5<"$1.out"
    cat "$1" >&4 &
    head -c "$(wc -c <"$1")" <&5 >"$1.echo"
    exec 4>&-
    wait "$client"
    cmp "$1" "$1.echo"
}

# One client stalls in its handshake throughout, and others fail theirs among the good ones. None
# may leave an error behind for a session that shares its thread.
exec 3<>"/dev/tcp/127.0.0.1/$port"
clients=()
for i in 1 2 3 4; do
    head -c $((i * 50000)) /dev/urandom >"message$i"
    round_trip "message$i" "-tls1_$((2 + i % 2))" &
    clients+=($!)
    # One line, so one write: the server's refusal would make a second fail.
    printf 'GET / HTTP/1.1\r\n' >"/dev/tcp/127.0.0.1/$port"
done
for client in "${clients[@]}"; do
    wait "$client" || fail "an echo went wrong: $(cat log)"
done

kill -TERM "$server"
wait "$server" || fail "the server exited with $?: $(cat log)"
expect "handshakes refused as plain HTTP" 4 "$(grep -c 'http request' log)"
expect_failure 1 "missing.pem" "$1" missing.pem key.pem 127.0.0.1:0
