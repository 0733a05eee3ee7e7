# shellcheck shell=bash disable=SC2154 # common.sh sets them
# usage: fetch.sh FETCH HTTP_SERVER stores|cancels
source "$(dirname "$0")/common.sh"
fetch=$1

stores() {
    local urls=()
    for delay in {1..24}; do
        urls+=("$address/delay?ms=$delay")
    done
    expect "the summary" "stored 24 of 24" "$("$fetch" pages.db "${urls[@]}")"
    expect "pages under their own URL" 24 "$(sqlite3 pages.db "SELECT count(*) FROM pages WHERE
        CAST(body AS TEXT) = 'Waited ' || substr(url, instr(url, '=') + 1) || ' ms' || char(10)")"
    expect "the database" ok "$(sqlite3 pages.db 'PRAGMA integrity_check')"

    echo "These are notes, and no database." >notes
    expect_failure 1 "notes: file is not a database" "$fetch" notes "$address/"
    expect "a file given by mistake" "These are notes, and no database." "$(cat notes)"
    expect_failure 1 "not supported" "$fetch" pages.db "file://$PWD/notes"
    expect_failure 2 "usage:" "$fetch" pages.db
    expect_failure 2 "usage:" "$fetch" "$address/" "$address/"
    expect_failure 2 "usage:" "$fetch" -j 0 pages.db "$address/"
    stop_server
}

# One place is held by a transfer that would outlast the time limit. The other sees a page stored and
# then a failure, so the last URL is never fetched.
cancels() {
    expect_failure 1 "/missing: The requested URL returned error: 404" timeout 50 "$fetch" -j 2 \
        pages.db "$address/delay?ms=60000" "$address/delay?ms=50" "$address/missing" "$address/"
    expect "the summary, after a single error" "stored 1 of 4" "$(tail -n +2 <<<"$output")"
    expect "what was stored" "$address/delay?ms=50" "$(sqlite3 pages.db 'SELECT url FROM pages')"
}

start_server "$2" 127.0.0.1:0
"$3"
