#!/usr/bin/env bash
# libraries.sh CHECK READELF SHARED_LIBRARY STATIC_LIBRARY INCLUDE_DIR
set -euo pipefail
export LC_ALL=C
check=$1 readelf=$2 shared=$3 static=$4 include=$5

fail() {
    echo "$*"
    exit 1
}

# The names that FILE offers to a linker, from the symbol table that OPTION selects.
offered() {
    "$readelf" -W "$1" "$2" |
        awk '$5 ~ /^(GLOBAL|WEAK)$/ && $(NF - 1) ~ /^[0-9]+$/ { print $NF }' | sort
}

# Both libraries export what the headers declare, the wrappers of libc's functions and nothing else.
# The shared one has versions on the former, and the latter under libc's names too.
exports() {
    local declared
    declared=$(cat "$include"/goro/*.h | tr '\n' ' ' |
        grep -oP '(?<!define )\bGORO_API\b[^;#]*?\b\Kgoro_\w+(?=\()' | sort -u)
    diff <(echo "$declared") <(offered --syms "$static" | grep -v ^__wrap_) ||
        fail "the headers (<) and the static library (>) differ"
    diff <(echo "$declared") <(offered --dyn-syms "$shared" | sed -nE 's/@@GORO_[0-9.]+$//p' | sort) ||
        fail "the headers (<) and the shared library's versioned symbols (>) differ"
    diff <(offered --syms "$static" | sed -n '/^__wrap_/{p;s///p}' | sort) \
        <(offered --dyn-syms "$shared" | grep -v @@GORO_) ||
        fail "the wrappers (<) and the shared library's other symbols (>) differ"
}

# Preemption takes own_code_begin..own_code_end for all of goro's code.
one_range() {
    local code bounds
    code=$("$readelf" -W --sections "$static" | sed 's/^ *\[ *[0-9]*\]//' |
        awk '$7 ~ /X/ && $5 !~ /^0+$/ { print $1, $5 }')
    [[ $code =~ ^\.text\.goro\ ([0-9a-f]+)$ ]] || fail "code lies in several sections: $code"
    read -r -a bounds < <("$readelf" -W --syms "$static" |
        awk '$NF ~ /^own_code_(begin|end)$/ { print $2 }' | sort | paste -s)
    ((16#${bounds[0]} == 0 && 16#${bounds[1]} == 16#${BASH_REMATCH[1]})) ||
        fail "the range ${bounds[*]} is not the section $code"
    ! "$readelf" -W --sections "$static" | grep -E '\.gnu\.lto_|\.llvm(bc|\.lto)' ||
        fail "a program's link could inline goro's code"
    ! "$readelf" -W --syms "$static" | grep -E 'UND __aarch64_' ||
        fail "the compiler's helpers lie outside the range"
}

loader_flags() {
    local facts
    facts=$("$readelf" -W --dynamic --segments "$shared")
    grep -qE 'SONAME.*\[libgoro\.so\.[0-9]+\]' <<<"$facts" || fail "no soname"
    grep -q 'FLAGS_1.* NODELETE' <<<"$facts" || fail "dlclose could unload the library"
    grep -q 'FLAGS_1.* NOW' <<<"$facts" || fail "symbols are bound lazily"
    grep -qE 'GNU_STACK.* RW +0x' <<<"$facts" || fail "the stack is executable"
    ! grep TEXTREL <<<"$facts" || fail "the code is not position-independent"
}

"$check"
