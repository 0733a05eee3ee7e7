# shellcheck shell=bash disable=SC2154 # common.sh sets them
# usage: http_wrk.sh HTTP_SERVER
source "$(dirname "$0")/common.sh"

start_server "$1" 127.0.0.1:0
report=$(wrk --threads 1 --connections 100 --duration 1s --timeout 30s "$address/")
echo "$report"
[[ $report =~ \ [1-9][0-9]*\ requests\ in ]] || fail "no request was answered"
[[ $report != *"Socket errors"* && $report != *"Non-2xx"* ]] || fail "some requests failed"
stop_server
