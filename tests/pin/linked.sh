#!/usr/bin/env bash
# linked.sh COMPILER INCLUDE_DIR LIBRARY_DIR STATIC_LINK_FLAG...
set -euo pipefail
source=$(realpath "$(dirname "$0")/linked.c")
cc=("$1" -O1 -pthread -I"$2")
shared=(-L"$3" -lgoro "-Wl,-rpath,$3")
static=("$3/libgoro.a" "${@:4}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# try NAME COMMAND...
try() {
    "${@:2}" || { echo "wrong: $1"; exit 1; }
    echo "ok: $1"
}

"${cc[@]}" -DENTRY=main "$source" "${shared[@]}" -o program
try "shared" ./program
"${cc[@]}" -DENTRY=main "$source" "${static[@]}" -o program
try "static, with a shared libc" ./program
"${cc[@]}" -DENTRY=main "$source" "$3/libgoro.a" -fno-pie -no-pie -o program
try "static, without goro's flags" ./program
"${cc[@]}" -DENTRY=main -DFULLY_STATIC -static "$source" "${static[@]}" -o program
try "fully static" ./program

cat >host.c <<'END'
#include <dlfcn.h>
int main(int argc, char **argv)
{
    return argc != 2 || ((int (*)(void))dlsym(dlopen(argv[1], RTLD_LAZY), "entry"))();
}
END
"${cc[@]}" host.c -ldl -o host
plugin=(-DENTRY=entry -shared -fPIC "$source")
"${cc[@]}" "${plugin[@]}" "${shared[@]}" -Wl,-z,lazy -o libplugin.so
try "a plugin, bound lazily" ./host ./libplugin.so
"${cc[@]}" "${plugin[@]}" "${static[@]}" -o libplugin.so
try "a plugin with goro inside" ./host ./libplugin.so
"${cc[@]}" "${plugin[@]}" "${shared[@]}" -Wl,-z,now,-z,relro -o libplugin.so
try "a plugin, bound at once" ./host ./libplugin.so

echo 'int entry(void); int main(void) { return entry(); }' >user.c
"${cc[@]}" user.c -L. -lplugin "-Wl,-rpath,$scratch,-rpath-link,$3" -o program
try "a dependency of a library" ./program
