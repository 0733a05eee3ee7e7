#!/usr/bin/env bash
# programs.sh PAGE COMPILER ARGUMENT...
# Compiles and runs each complete C or C++ program in a Markdown page, and checks what it prints.
set -euo pipefail
page=$(realpath "$1") compiler=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A block that opens on line N becomes N.c or N.cpp; its first line's options go to N.mode, and an output
# block that is the next block to N.expected.
awk -v page="$page" '
    !inside && /^ *```/ {
        inside = 1
        indent = index($0, "`")
        file = ""
        is_code = $1 == "```c" || $1 == "```cpp"
        if (is_code) {
            file = NR "." substr($1, 4)
            print $2 > (NR ".mode")
            print "#line " NR + 1 " \"" page "\"" > file
        } else if ($1 == "```output" && program) {
            file = program ".expected"
            printf "" > file
        }
        program = is_code ? NR : 0
        next
    }
    inside && /^ *``` *$/ { inside = 0; next }
    inside && file { print substr($0, indent) > file }' "$page"

fail() {
    echo "$page:$line: $*"
    exit 1
}

count=0
for source in $(grep -l '^int main(' ./*.c* | sort -V); do
    line=$(basename "${source%.*}")
    language=()
    [[ $source == *.cpp ]] && language=(-std=c++17 -lstdc++ -lm)
    mode=$(<"$line.mode")
    [[ $mode =~ ^(|fails|compile-only)$ ]] || fail "unknown option $mode"
    "$compiler" "$source" -O2 -g -Wall -Wextra -Werror -pthread "$@" "${language[@]}" -o program ||
        fail "it does not compile"
    count=$((count + 1))
    [[ $mode == compile-only ]] && continue

    status=0
    timeout 30 ./program </dev/null >output || status=$?
    ((status != 124)) || fail "it hangs"
    if [[ $mode == fails ]]; then
        ((status != 0)) || fail "it should fail, but succeeds"
    else
        ((status == 0)) || fail "it ends with status $status"
    fi
    [[ ! -f $line.expected ]] || diff -u "$line.expected" output || fail "it prints something else"
done
((count > 0)) || { echo "$page has a main outside any c block"; exit 1; }
echo "$count programs"
