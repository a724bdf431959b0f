#!/usr/bin/env bash
# Installs what is missing, builds tracyd and runs its tests. With CI=true a skipped test fails.
#
# usage: tests/run.sh [--sanitize=address|thread | --current] [TEST...]
#   --current builds with conda-forge's current GCC and SQLite, as a newer distribution would.
#   such as tests/run.sh tests/base/base_test tests/server/http/http.sh
set -euo pipefail
shopt -s globstar
# shellcheck source=tests/setup.sh
source "$(dirname "$0")/setup.sh"
cd "$ROOT"
set_up_tests

flags=()
if [[ ${1:-} == --sanitize=* ]]; then
    sanitizers=${1#*=}
    shift
    enter_copy "$sanitizers"
    sanitizers=${sanitizers/address/address,undefined,float-cast-overflow}
    flags+=(CFLAGS="-O1 -g -fno-omit-frame-pointer -fsanitize=$sanitizers -fno-sanitize-recover=all")
    [[ ! -f Makefile ]] || flags=()
elif [[ ${1:-} == --current ]]; then
    shift
    prefix=$TEST_DEPS/current-toolchain system=$(gcc -dumpmachine)
    [[ -x $prefix/bin/gcc ]] || install_from_conda_forge "$prefix" gcc libsqlite
    enter_copy current
    # That compiler would use a C library of its own, which the system's other libraries do not fit.
    flags+=(--enable-werror CC="$prefix/bin/gcc --sysroot=/ -B/usr/lib/$system"
        CPPFLAGS="-isystem $prefix/include -isystem /usr/include/$system"
        LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,-rpath-link,/usr/lib/$system")
    [[ ! -f Makefile ]] || flags=()
elif [[ ${CI:-} == true ]]; then
    # Not with sanitizers, under which GCC gives false warnings.
    flags+=(--enable-werror)
fi
# The tree may have been configured before Check was installed, as by the quickstart.
if grep -qsx 'CHECK_LIBS = *' Makefile; then ./config.status --quiet --recheck; fi
build "${flags[@]}"

# Of the unit tests, only those that were asked for are built.
chosen=()
(($# == 0)) || chosen=(TESTS="$*" check_PROGRAMS="$(printf '%s\n' "$@" | sed '/\.sh$/d' | xargs)")

rm -f tests/**/*.trs
status=0
# The end-to-end tests mostly wait, so more run at once than there are cores.
JOBS=$((2 * $(nproc))) VERBOSE=1 quiet_make check "${chosen[@]}" || status=$?
compgen -G 'tests/**/*.trs' >/dev/null || { echo "No test ran" && exit 1; }

passed=0 failed=0 skipped=0
for result in tests/**/*.trs; do
    log=${result%.trs}.log
    counts=$(grep -E '^[0-9]+ passed, [0-9]+ failed$' "$log" | tail -n 1 || true)
    read -r test_passed _ test_failed _ <<<"${counts:-0 passed, 0 failed}"
    if grep -q '^:test-result: SKIP' "$result"; then
        skipped=$((skipped + 1))
        echo "*** ${log%.log}: $(grep SKIPPED "$log")"
    elif ! grep -q '^:test-result: PASS' "$result" && ((test_failed == 0)); then
        test_failed=1
    fi
    passed=$((passed + test_passed)) failed=$((failed + test_failed))
done
echo "$passed passed, $failed failed, $skipped skipped"
[[ ${CI:-} != true ]] || ((skipped == 0)) || status=1
exit "$status"
