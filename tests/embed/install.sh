#!/bin/bash
# Installs sparkl in each way that it offers, deletes the sources and the build folder, and runs a word count
# from what is left, which must have compiled its stages.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
passed=0

pass() {
    echo "ok: $1"
    passed=$((passed + 1))
}

fail() {
    echo "FAILED: $1"
    exit 1
}

quietly() {
    "$@" >"$work/log" 2>&1 || { tail -n 40 "$work/log" && fail "$*"; }
}

# counts_words WHAT COMMAND...
counts_words() {
    "${@:2}" >counted || fail "$1"
    diff expected counted || fail "$1 gives other counts"
    pass "$1"
}

# exports_only_public_names LIBRARY NM_OPTION
exports_only_public_names() {
    nm "$2" --defined-only --format just-symbols "$1" | grep -Ev '^$|:$' | sort >exported
    diff declared exported || fail "$1 exports other names than sparkl.h declares"
    pass "${1##*/} exports what sparkl.h declares, and no more"
}

# build_host FOLDER [CMAKE OPTION...]
build_host() {
    quietly cmake -S host -B "$1" -G Ninja "${@:2}"
    quietly cmake --build "$1" --parallel "$(nproc)"
}

cp -r "$checkout/tests/embed/host" .
cp "$checkout/docs/embedding.md" words.txt
tr -s '[:space:]' '\n' <words.txt | grep . | LC_ALL=C sort | uniq -c | awk '{ print $2 "\t" $1 }' >expected
grep -oP '^SPARKL_API [^(]*\b\K\w+(?=\()' "$checkout/bindings/include/sparkl.h" | sort >declared

mkdir source
cp -r "$checkout"/{CMakeLists.txt,*.rockspec,cmake,runtime,bindings,lua,jobs,docs} source
git -C source init --quiet --initial-branch main
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit --quiet -m sources

# Three builds of the sources follow. Optimising them would only make this test slow.
export CFLAGS=-O0 CXXFLAGS=-O0 CMAKE_BUILD_TYPE=None CMAKE_BUILD_PARALLEL_LEVEL
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
quietly cmake -S source -B build -G Ninja -DSPARKL_TESTS=OFF
quietly cmake --build build
quietly cmake --install build --prefix "$work/first-place"
quietly cpack --config build/CPackConfig.cmake -B package
(cd source && quietly luarocks --lua-version 5.4 --tree "$work/rocks" make)
build_host fetched -DSPARKL_REPOSITORY="file://$work/source"
rm -rf source build fetched/_deps/sparkl-src
mv first-place prefix

counts_words "the installed interpreter, moved" prefix/bin/sparkl --jit always host/count.lua words.txt
counts_words "a host built with FetchContent" fetched/host host/count.lua words.txt

exports_only_public_names prefix/lib/libsparkl.so --dynamic
exports_only_public_names prefix/lib/libsparkl.a --extern-only
for file in share/man/man1/sparkl.1 share/sparkl/lua/sparkl/rdd.lua share/sparkl/jobs/wordcount.lua; do
    [[ -s prefix/$file ]] || fail "$file is not installed"
done
pass "the manual, the annotated sources and the jobs are installed"

export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
read -ra shared < <(pkg-config --cflags --libs sparkl)
read -ra static < <(pkg-config --cflags --libs --static sparkl | sed 's/-lsparkl/-l:libsparkl.a/')
strict=(-Wall -Wextra -Wpedantic -Werror)
quietly cc -std=c11 "${strict[@]}" host/host.c "${shared[@]}" -Wl,-rpath,"$work/prefix/lib" -o shared-host
quietly c++ -std=c++11 "${strict[@]}" -x c++ host/host.c "${static[@]}" -o static-host
quietly cc prefix/share/sparkl/examples/wordcount.c "${static[@]}" -o example
counts_words "a C host built with pkg-config" ./shared-host host/count.lua words.txt
counts_words "a C++ host built with pkg-config --static" ./static-host host/count.lua words.txt
counts_words "the installed example" ./example words.txt

build_host found -DCMAKE_PREFIX_PATH="$work/prefix"
counts_words "a host built with find_package" found/host host/count.lua words.txt
counts_words "a static host built with find_package" found/static_host host/count.lua words.txt

counts_words "lua5.4 with the installed module" env LUA_CPATH="prefix/lib/lua/5.4/?.so" lua5.4 host/count.lua words.txt
counts_words "lua5.4 with the rock" env LUA_CPATH="rocks/lib/lua/5.4/?.so" lua5.4 host/count.lua words.txt

rm -r prefix/lib/sparkl
prefix/bin/sparkl --jit always -e 'assert(sc:range(1, 9):map(function(x) return x * x end):sum() == 285)'
pass "without the compiler module, jobs still run"

rm -r prefix
dpkg-deb --extract package/*.deb unpacked
counts_words "the unpacked package" unpacked/usr/bin/sparkl --jit always host/count.lua words.txt
depends=$(dpkg-deb --field package/*.deb Depends)
[[ $depends == *liblua5.4* && $depends == *liblz4* && $depends != *llvm* ]] || fail "the package depends on $depends"
[[ $(dpkg-deb --field package/*.deb Recommends) == libllvm14 ]] || fail "the package does not recommend LLVM"
pass "the package depends on its libraries, and recommends LLVM"

echo "$passed passed, 0 failed"
