#!/usr/bin/env bash
# Gets goro in each way that a user can, outside the checkout, and builds and runs a program and a
# plugin with it, and a program with each companion.
# Nothing is installed on this machine.
#   tests/package/release.sh [archive|deb|fetch|musl]...
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$checkout/tests/package/consumer" .
export CMAKE_GENERATOR=Ninja
if command -v ccache >/dev/null; then
    export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
fi
product_only=(-DBUILD_TESTING=OFF -DGORO_EXAMPLES=OFF -DGORO_BENCHMARKS=OFF)
mapfile -t companions < <(ls "$checkout/companions")

fail() {
    echo "release: $*" >&2
    exit 1
}

quietly() {
    "$@" >log 2>&1 || { cat log; fail "failed: $*"; }
}

# says TEXT COMMAND...
says() {
    quietly timeout 60 "${@:2}"
    grep -qF "$1" log || { cat log; fail "no \"$1\" from: ${*:2}"; }
}

# expect shared|static FILE [HOST]: FILE is linked that way, and gives the right sum, as a program
# or as HOST's plugin.
expect() {
    local kind=static
    [[ $(readelf --dynamic "$2") == *"[libgoro"*".so.0]"* ]] && kind=shared
    [[ $kind == "$1" ]] || fail "$2 has the $kind library, not the $1 one"
    local output
    output=$(timeout 60 "${@:3}" "./$2") || fail "$2 ended with status $?"
    [[ $output == 5050 ]] || fail "$2 printed: $output"
    echo "ok: $2 ($kind)"
}

# with_pkg_config NAME COMPILER PREFIX
# shellcheck disable=SC2046 # pkg-config prints several words
with_pkg_config() (
    local name=$1 cc=$2 library
    library=$(dirname "$(find "$3" -name libgoro.a)")
    export PKG_CONFIG_PATH=$library/pkgconfig LD_LIBRARY_PATH=$library
    local program=(consumer/program.c consumer/workload.c) plugin=(-shared -fPIC consumer/workload.c)
    mkdir "$name"
    "$cc" consumer/host.c -pthread -ldl -o "$name/host"

    "$cc" "${program[@]}" $(pkg-config --cflags --libs goro) -o "$name/shared"
    expect shared "$name/shared"
    "$cc" -static "${program[@]}" $(pkg-config --static --cflags --libs goro) -o "$name/static"
    expect static "$name/static"
    "$cc" "${plugin[@]}" $(pkg-config --cflags --libs goro) -o "$name/shared.so"
    expect shared "$name/shared.so" "$name/host"
    "$cc" "${plugin[@]}" $(pkg-config --static --cflags --libs goro | sed 's/-lgoro/-l:libgoro.a/') \
        -o "$name/static.so"
    expect static "$name/static.so" "$name/host"

    for companion in "${companions[@]}"; do
        "$cc" "consumer/$companion.c" $(pkg-config --cflags --libs "goro-$companion") \
            -o "$name/$companion"
        expect shared "$name/$companion"
        "$cc" "consumer/$companion.c" -o "$name/$companion-static" \
            $(pkg-config --static --cflags --libs "goro-$companion" | sed -E 's/-l(goro[^ ]*)/-l:lib\1.a/g')
        expect static "$name/$companion-static"
    done
)

# with_cxx PREFIX: goro.hpp is installed, with all that it includes.
# shellcheck disable=SC2046 # pkg-config prints several words
with_cxx() (
    library=$(dirname "$(find "$1" -name libgoro.a)")
    export PKG_CONFIG_PATH=$library/pkgconfig LD_LIBRARY_PATH=$library
    c++ -std=c++17 consumer/cxx.cpp $(pkg-config --cflags --libs goro) -o cxx
    expect shared cxx
)

# with_cmake NAME shared|static CMAKE_ARGUMENT...: the second is what goro::goro must turn out to be.
with_cmake() {
    local name=$1 default=$2
    quietly cmake -S consumer -B "$name" -DCOMPANIONS="$(IFS=';' && echo "${companions[*]}")" "${@:3}"
    quietly cmake --build "$name"
    cc consumer/host.c -pthread -ldl -o "$name/host"
    for pair in "goro $default" "shared shared" "static static"; do
        expect "${pair#* }" "$name/program_${pair% *}"
        expect "${pair#* }" "$name/libplugin_${pair% *}.so" "$name/host"
    done
    for companion in "${companions[@]}"; do
        expect "$default" "$name/$companion"
        expect shared "$name/${companion}_shared"
        expect static "$name/${companion}_static"
    done
}

# with_tools PREFIX PROGRAM: what is installed besides the libraries is there, and works.
with_tools() {
    local prefix=$1 debuggee=$2
    for function in $(find "$prefix" -name 'libgoro*.so' -exec nm -Dj --defined-only {} + |
        grep -o '^goro_[^@]*'); do
        compgen -G "$prefix/share/man/man3/$function.3*" >/dev/null ||
            fail "$function has no man page; run tools/reference"
    done
    says "goro_spawn(void" man -M "$prefix/share/man" goro_spawn
    says GORO_SEED man -M "$prefix/share/man" goro-explore
    says "Ian Lance Taylor" cat "$prefix/share/doc/goro/LICENSE.libbacktrace"
    # The program has an endless loop, which a seeded run does not preempt.
    "$prefix/bin/goro-explore" --seeds 1 --timeout 1 "$debuggee" >log 2>&1 && fail "no hang found"
    grep -q "seed 1 hangs" log || { cat log; fail "goro-explore did not report the hang"; }
    says sender gdb -nx -batch -ex "source $prefix/share/goro/goro-gdb.py" -ex "break goro_dump" \
        -ex run -ex "info goroutines" "$debuggee"
    echo "ok: the manual, goro-explore and the gdb script in ${prefix#"$scratch"/}"
}

# Makes the source archive, and unpacks it as source/.
unpack_source() {
    [[ -d source ]] && return
    quietly cmake -S "$checkout" -B packing "${product_only[@]}"
    quietly cpack --config packing/CPackSourceConfig.cmake
    mkdir source
    tar -xf goro-*.tar.gz -C source --strip-components 1
    [[ -z $(find source -name .git -o -name CMakeCache.txt) ]] || fail "the archive has strays"
}

try_archive() {
    unpack_source
    quietly make -C source install PREFIX="$scratch/first" CMAKE_ARGS="${product_only[*]}"
    mv first moved
    with_pkg_config pkg-config cc "$scratch/moved"
    with_cxx "$scratch/moved"
    with_cmake find-package shared -DCMAKE_PREFIX_PATH="$scratch/moved"
    with_cmake find-static static -DCMAKE_PREFIX_PATH="$scratch/moved" -DBUILD_SHARED_LIBS=OFF
    with_tools "$scratch/moved" pkg-config/static
}

try_deb() {
    unpack_source
    quietly make -C source CMAKE_ARGS="${product_only[*]}"
    quietly cpack --config source/build/CPackConfig.cmake
    [[ $(dpkg-deb --field goro_*.deb Depends) == *libc6* ]] || fail "the .deb does not need libc"
    [[ $(dpkg-deb --field goro_*.deb Depends) != *,* ]] || fail "the .deb needs more than libc"
    dpkg-deb --extract goro_*.deb root
    for companion in "${companions[@]}"; do
        [[ $(dpkg-deb --field "goro-$companion"_*.deb Depends) == "goro (= "*-dev ]] ||
            fail "goro-$companion's .deb does not say what it needs"
        dpkg-deb --extract "goro-$companion"_*.deb root
    done
    with_pkg_config deb-pkg-config cc "$scratch/root/usr"
    with_cmake deb-find-package shared -DCMAKE_PREFIX_PATH="$scratch/root/usr"
    with_tools "$scratch/root/usr" deb-pkg-config/static
}

try_fetch() {
    unpack_source
    git init -q -b release repository
    git -C repository --work-tree ../source add -A
    git -C repository -c user.name=test -c user.email=test@example.invalid commit -qm Release
    quietly cmake -S consumer -B fetch -DGORO_GIT_URL="file://$scratch/repository" \
        -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    grep -q ' -O2 .*/spawn\.c' fetch/compile_commands.json ||
        fail "a project with no build type would get an unoptimised goro"
    with_cmake fetch shared -DCMAKE_BUILD_TYPE=Debug
    local goro=fetch/_deps/goro-build
    [[ ! -e $goro/tests && ! -e $goro/examples && ! -e $goro/bench ]] || fail "fetched too much"
}

try_musl() {
    local companions=() # their libraries are built for glibc, so they must be left out
    unpack_source
    quietly cmake -S source -B musl-build -DCMAKE_C_COMPILER=musl-gcc -DGORO_WERROR=ON \
        "${product_only[@]}"
    quietly cmake --build musl-build
    quietly cmake --install musl-build --prefix "$scratch/musl-root"
    with_pkg_config musl musl-gcc "$scratch/musl-root"
}

(($#)) || set -- archive deb fetch musl
for way; do
    declare -F "try_$way" >/dev/null || fail "no such way: $way"
    "try_$way"
done
