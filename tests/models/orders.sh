#!/usr/bin/env bash
# orders.sh ROOT: checks that each function in orders.txt still has the fences and the memory
# orders, other than relaxed, that its model was written from.
set -euo pipefail
expected=$(dirname "$0")/orders.txt

tokens='LOAD_ACQUIRE|STORE_RELEASE|order_(acquire|release|acq_rel|seq_cst)|(thread|signal)_fence'
tokens+='|(gate_fence_others|os_barrier)\(\)'

orders_of() {
    sed -nE "/^[A-Za-z].*[ *]$2\(.*[^;]\$/,/^}/p" "$1" |
        grep -oE "$tokens" |
        sed -E 's/^(LOAD_|STORE_|order_)//; s/\(\)//' | tr '[:upper:]' '[:lower:]' | xargs
}

found=$(while read -r file function _; do
    orders=$(orders_of "$1/src/$file" "$function" || true)
    echo "$file $function ${orders:-none}"
done <"$expected")
diff -u "$expected" - <<<"$found" || {
    echo "Change the model to match the code, and then tests/models/orders.txt."
    exit 1
}
