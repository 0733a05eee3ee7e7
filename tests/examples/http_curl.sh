# shellcheck shell=bash disable=SC2154 # common.sh sets them
# usage: http_curl.sh HTTP_SERVER
source "$(dirname "$0")/common.sh"

get() {
    curl --disable --silent --show-error --max-time 30 "$@"
}

start_server "$1" 127.0.0.1:0
expect "GET" "Hello, world!" "$(get "$address/")"
expect "HTTP/1.0" "Hello, world!" "$(get --http1.0 "$address/")"
expect "HEAD" "200 text/plain 0" \
    "$(get --head -o head -w '%{http_code} %{content_type} %{size_download}' "$address/")"
expect "connections made for two requests" "10" \
    "$(get -o first -o second -w '%{num_connects}' "$address/" "$address/delay?ms=1")"

head -c 300000 /dev/urandom >sent
for header in 'Expect:' 'Expect: 100-continue' 'Transfer-Encoding: chunked'; do
    get -H "$header" --expect100-timeout 60 --data-binary @sent "$address/echo" | cmp - sent
done
head -c 2000000 /dev/zero >large
expect "a large body" "Payload Too Large" "$(get -H Expect: --data-binary @large "$address/echo")"
expect "a large header" "Request Header Fields Too Large" \
    "$(get -H "Cookie: $(printf '%020000d' 0)" "$address/")"

expect_failure 1 "Address already in use" "$1" "${address#http://}"
expect_failure 1 "cannot listen on nonsense" "$1" nonsense
expect_failure 2 "usage:" "$1" --read-timeout=5s 127.0.0.1:0
stop_server
