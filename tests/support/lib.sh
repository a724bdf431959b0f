# shellcheck shell=bash
# Shared by the end-to-end tests. Sourcing it moves the test into a network namespace with nothing
# but loopback, where that is allowed, and gives it a scratch folder. Processes started through it
# are ended with the test. A test closes with `finish`.
set -euo pipefail

TESTS_DIR=${TESTS_DIR:-$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)}
TRACYD=${TRACYD:-$TESTS_DIR/../src/tracyd}
# shellcheck source=tests/setup.sh
source "$TESTS_DIR/setup.sh"
export TESTS_DIR TRACYD DATA=$TESTS_DIR/data EXAMPLES=$TESTS_DIR/../examples

if [[ -z ${TRACYD_TEST_ISOLATED:-} ]]; then
    if [[ $EUID == 0 ]]; then unshare_flags=-n; else unshare_flags=-rn; fi
    if unshare "$unshare_flags" ip link set lo up 2>/dev/null; then
        TRACYD_TEST_ISOLATED=1 exec unshare "$unshare_flags" \
            bash -c 'ip link set lo up && exec bash "$@"' - "$0" "$@"
    fi
fi

SCRATCH=$(mktemp -d)
export XDG_STATE_HOME=$SCRATCH/state
children=() passed=0 failed=0 next_port=21000

clean_up() {
    local child
    # Some commands start a server in the default state folder, and detach it.
    [[ ! -e $XDG_STATE_HOME/tracyd/tracyd.pid ]] || "$TRACYD" call shutdown_server &>/dev/null || true
    for child in "${children[@]}"; do
        # An id that is no longer one of our jobs may belong to someone else by now.
        if jobs -p | grep -qx "$child"; then kill -KILL "$child" 2>/dev/null || true; fi
    done
    wait 2>/dev/null || true
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

# spawn COMMAND...: runs it in the background, and sets PID.
spawn() {
    "$@" >>"$SCRATCH/children.log" 2>&1 </dev/null &
    PID=$!
    children+=("$PID")
}

skip() {
    echo "SKIPPED: $*"
    exit 77
}

# check WHAT COMMAND...
check() {
    if "${@:2}"; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $1: ${*:2}"
    fi
}

# equal WHAT GOT WANT, and contains WHAT TEXT PART
equal() { check "$1" test "$2" = "$3"; }
has_part() { [[ $1 == *"$2"* ]]; }
contains() { check "$1" has_part "$2" "$3"; }

# eventually COMMAND...: retries until it succeeds. The deadline is only there to end a hang.
eventually() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

server_answers() {
    [[ $(cat "$STATE/tracyd.pid" 2>/dev/null) == "$SERVER_PID" && -s $STATE/tracyd.port ]] &&
        URL=http://127.0.0.1:$(<"$STATE/tracyd.port") &&
        curl -fs -m 5 -o /dev/null "$URL/healthz"
}

# start_server [FLAG...]: sets SERVER_PID, STATE and URL. KEEP_STATE=1 reuses the state folder.
# shellcheck disable=SC2120 # the flags are optional
start_server() {
    [[ ${KEEP_STATE:-} ]] || STATE=$(mktemp -d "$SCRATCH/state.XXXXXX")
    spawn "$TRACYD" serve --port 0 --state-dir "$STATE" "$@"
    SERVER_PID=$PID
    eventually server_answers
}

# Sanitizers report leaks, and so fail, only on a clean exit.
stop_server() {
    local status=0
    kill -TERM "$SERVER_PID"
    wait "$SERVER_PID" || status=$?
    equal "the server stops cleanly" "$status" 0
}

# call TOOL [JSON]: prints the reply, or the error.
call() { curl -sS -m 300 --data-binary "${2:-}" "$URL/tools/$1"; }

# ask TOOL JSON FILTER: prints a part of the reply, picked by a jq filter.
ask() { call "$1" "$2" | jq -cr "$3"; }

# load PATH ALIAS
load() {
    equal "$1 loads" "$(ask load_capture "$(jq -nc --arg path "$1" --arg alias "$2" \
        '{$path, $alias, wait_s: 250}')" '.state // .error.message')" loaded
}

# same_answers INSTANCE INSTANCE [IGNORED...]: every table and analysis agrees; see same_answers.py.
same_answers() {
    local output
    output=$(python3 "$TESTS_DIR/support/same_answers.py" "$URL" "$@") || true
    equal "$2 answers as $1 does" "${output/#[1-9][0-9] /}" compared
}

# state_is INSTANCE STATE
state_is() { [[ $(ask list_instances '' ".instances[] | select(.id == \"$1\") | .state") == "$2" ]]; }

# calls_running COUNT
calls_running() { grep -qx "tracyd_running_calls $1" <<<"$(curl -sS "$URL/metrics")"; }

# Arguments with which `query` runs on the instance "game" until it is stopped.
export ENDLESS_QUERY='{"instance_id": "game", "timeout_s": 300,
    "sql": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"}'

# A stock Tracy client broadcasts to the whole network, so it runs only in our own namespace.
need_targets() {
    [[ ${TRACYD_TEST_ISOLATED:-} ]] || skip "network namespaces are not allowed here"
    [[ -x $TEST_DEPS/bin/workload-0.13.1 ]] ||
        skip "no Tracy client: install micromamba, then run tests/run.sh"
    export TRACY_NO_SYS_TRACE=1 TRACY_NO_INVARIANT_CHECK=1
}

# start_target PROGRAM [ARGUMENT...]: such as `workload-0.13.1 game`. Sets PID and TARGET_PORT.
start_target() {
    TARGET_PORT=$((next_port += 20))
    TRACY_PORT=$TARGET_PORT spawn "$TEST_DEPS/bin/$1" "${@:2}"
}

finish() {
    if grep -Eq 'Sanitizer|runtime error:' "$SCRATCH/children.log" 2>/dev/null; then
        failed=$((failed + 1))
    fi
    if ((failed)); then tail -n 100 "$SCRATCH/children.log" 2>/dev/null || true; fi
    echo "$passed passed, $failed failed"
    ((passed > 0 && failed == 0))
}
