#!/usr/bin/env bash
# Checks what a user gets: `make distcheck`, then an installation from the tarball and one from a
# clone of the last commit, each used once its sources are out of reach.
set -euo pipefail
if [[ -z ${TRACYD_TEST_ISOLATED:-} ]]; then
    # shellcheck source=tests/setup.sh
    source "$(dirname "$0")/setup.sh"
    install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" git man-db systemd
fi
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/support/lib.sh"
export TRACY_MCP_PORT=0

# Three builds are quicker without the optimiser.
quick=CFLAGS=-O0
files_in() { (cd "$1" && find . -type f -printf '%P\n' | sort); }

# completions WORD...: what bash offers for the last word.
completions() {
    bash -c 'source "$0" && COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) &&
        _tracyd "$1" "${*: -1}" && echo "${COMPREPLY[*]}"' "$prefix/share/bash-completion/completions/tracyd" "$@"
}

# The files that come with the program, in $prefix.
check_companions() {
    local manual command unit=$prefix/share/systemd/user/tracyd.service
    manual=$(MANPATH=$prefix/share/man MANWIDTH=100 man --warnings tracyd 2>"$SCRATCH/warnings")
    equal "the man page has no faults" "$(<"$SCRATCH/warnings")" ""
    for command in $(completions "$TRACYD" ""); do
        check "the man page has every command" grep -q "tracyd $command" <<<"$manual"
    done
    equal "a command is completed" "$(completions "$TRACYD" ser)" serve
    equal "a flag" "$(completions "$TRACYD" compare --fail)" --fail-above
    equal "a tool" "$(completions "$TRACYD" call zone_s)" zone_stats
    equal "an argument" "$(completions "$TRACYD" call load_capture al)" alias=

    check "the unit starts this copy" grep -qxF "ExecStart=\"$TRACYD\" serve" "$unit"
    check "under the watchdog" grep -qx 'WatchdogSec=[1-9][0-9]*' "$unit"
    equal "systemd finds no fault in it" \
        "$(XDG_RUNTIME_DIR=$SCRATCH systemd-analyze verify --user --man=no "$unit" 2>&1 | grep tracyd)" ""
}

# install_and_use SOURCES: which are built, and configured for $prefix.
install_and_use() {
    quiet_make -C "$1" install >/dev/null
    equal "what is installed" "$(files_in "$prefix" | xargs)" \
        "bin/tracyd share/bash-completion/completions/tracyd share/man/man1/tracyd.1 share/systemd/user/tracyd.service"
    cp "$1/tests/data/game-0.14.0.tracy" "$SCRATCH/game.tracy"
    mv "$1" "$1.hidden"

    TRACYD=$prefix/bin/tracyd
    start_server
    load "$SCRATCH/game.tracy" game
    equal "it finds the hottest zone" "$(ask zone_stats '{"instance_id": "game"}' '.rows[0][0]')" job
    check "it serves its page" cmp <(curl -s "$URL/page/main.js") "$1.hidden/src/web/main.js"
    contains "and MCP" "$("$TRACYD" mcp --state-dir "$STATE" \
        <<<'{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}')" '"zone_stats"'
    stop_server
    check_companions

    mv "$1.hidden" "$1"
    quiet_make -C "$1" uninstall >/dev/null
    equal "uninstalling leaves nothing" "$(files_in "$prefix")" ""
}

cd "$ROOT"
equal "the visible top level" "$(git ls-tree --name-only HEAD | grep -v '^\.' | xargs)" \
    "LICENSE Makefile.am README.md configure.ac docs examples src tests"
build
quiet_make tests/bench/shapes tests/base/base_test # which must stay out of the tarball
# tests/run.sh runs the whole suite. One test of each kind shows that it runs from a tarball too.
quiet_make distcheck DISTCHECK_CONFIGURE_FLAGS="--quiet $quick" \
    check_PROGRAMS=tests/import/chrome/chrome_test TESTS="tests/import/chrome/chrome_test tests/server/http/http.sh"

cd "$SCRATCH"
mkdir unpacked
tar -xzf "$ROOT/tracyd-$("$ROOT/src/tracyd" --version | awk '{ print $2; exit }').tar.gz" -C unpacked --strip-components 1
equal "the tarball lacks no file" "$(git -C "$ROOT" ls-files | grep -v '^\.' | sort | comm -23 - <(files_in unpacked))" ""
equal "and has no leftovers of a build" "$(files_in unpacked | grep -E '^(tests|docs|examples)/' | git -C "$ROOT" check-ignore --stdin)" ""
prefix=$SCRATCH/from-tarball
(cd unpacked && build --prefix="$prefix" "$quick")
install_and_use unpacked

git -c advice.detachedHead=false clone -q "file://$ROOT" clone
first_steps=$(CFLAGS=-O0 clone/examples/quickstart.sh)
check "the quickstart leaves a server to look at" clone/src/tracyd call shutdown_server
check "and prints the hottest zones" grep -Eq '^ *job .* 240 .*444 ms' <<<"$first_steps"
prefix=$SCRATCH/from-clone
(cd clone && build --prefix="$prefix" "$quick")
install_and_use clone
equal "what a build generates is ignored" "$(git -C clone status --porcelain)" ""
finish
