# shellcheck shell=bash disable=SC2154 # common.sh and backends.sh set them
# usage: interrupted_libraries.sh INTERRUPTED_LIBRARIES HTTP_SERVER POSTGRES_BIN
here=$(realpath "$(dirname "$0")")
export TSAN_OPTIONS="${TSAN_OPTIONS:-} suppressions='$here/../../companions/tls/tsan.supp'"
source "$here/common.sh"
source "$here/backends.sh"

start_backends "$3" "$2"
"$1" "$postgres_address" "$host" 16379 "$upstream/delay?ms=60000"
