#!/usr/bin/env bash
# Builds the libFuzzer target tests/fuzz/NAME_fuzz.c with clang and runs it from its seeds, which
# tests/fuzz/NAME.seeds lists as globs under tests/. Findings land in .builds/fuzz.
#
# usage: tests/fuzz/run.sh NAME [LIBFUZZER_FLAG...]     such as: file -max_total_time=600
# With no flags it makes a short run with a fixed seed.
set -euo pipefail
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/../setup.sh"
name=$1
shift
(($#)) || set -- -seed=1 -runs=3000

install_packages "${BUILD_PACKAGES[@]}" clang libclang-rt-dev llvm
enter_copy fuzz
flags=(CC=clang CFLAGS="-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all")
[[ ! -f Makefile ]] || flags=()
build "${flags[@]}"
quiet_make "tests/fuzz/${name}_fuzz" LDFLAGS=-fsanitize=fuzzer

corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT
while read -r glob; do
    compgen -G "tests/$glob" | xargs -d '\n' cp --target-directory "$corpus"
done <"tests/fuzz/$name.seeds"
TESTS_DIR=$PWD/tests "tests/fuzz/${name}_fuzz" -timeout=60 -verbosity=0 -print_funcs=0 -print_final_stats=1 "$@" "$corpus"
