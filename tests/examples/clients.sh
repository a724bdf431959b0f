#!/usr/bin/env bash
# The examples that talk to a server: curl from a script, MCP hosts and the health check.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
ulimit -c 0

[[ ${TRACYD_TEST_ISOLATED:-} ]] || skip "the examples use the default port, so they need a network namespace"
export NODE_PATH=$TEST_DEPS/node/node_modules
[[ -d $NODE_PATH/@modelcontextprotocol ]] || skip "no MCP clients: install micromamba or Node 20, then run tests/run.sh"

# Hosts pass on little of their environment, but HOME and PATH are part of it.
python=$(python3 -c 'import sys; print(sys.executable)')
export HOME=$SCRATCH XDG_STATE_HOME=$SCRATCH/.local/state PATH=${TRACYD%/*}:$PATH
STATE=$XDG_STATE_HOME/tracyd
is_healthy() { tracyd status >/dev/null; }
is_stopped() { [[ $(tracyd status) == "not running"* ]]; }
shut_down() { tracyd call shutdown_server >/dev/null && eventually is_stopped; }

# with_slow_death SCRIPT: its SIGQUIT arrives late, so the server still answers for a while.
with_slow_death() (
    # shellcheck disable=SC2317 # the script calls it
    kill() { if [[ $1 == -QUIT ]]; then (sleep 1 && builtin kill "$@") & else builtin kill "$@"; fi; }
    export -f kill
    "$1"
)

contains "the health check starts a server" "$("$EXAMPLES/health_check.sh")" "not running"
eventually is_healthy
equal "and is silent while that is well" "$("$EXAMPLES/health_check.sh")" ""
kill -STOP "$(<"$STATE/tracyd.pid")"
contains "it notices a hung one" "$(with_slow_death "$EXAMPLES/health_check.sh")" "hung"
check "which leaves its backtraces" eventually grep -qs "end of report" "$STATE/crash.log"
check "and is replaced" eventually is_healthy

equal "curl from a script" "$("$EXAMPLES/hottest_zones.sh" "$DATA/game-0.14.0.tracy")" \
    $'job: 444 ms in 240 calls\ncollide: 50 ms in 480 calls\nload asset: 36 ms in 120 calls'
contains "it passes an error on" "$("$EXAMPLES/hottest_zones.sh" "$0" 2>&1 || echo "exit $?")" $'\nexit 1'
shut_down

as_json() {
    "$python" -c 'import json, sys, tomllib
reader = tomllib if sys.argv[1].endswith(".toml") else json
print(json.dumps(reader.load(open(sys.argv[1], "rb"))))' "$1"
}
for configuration in "$EXAMPLES"/mcp/*; do
    if grep -q '"url"' "$configuration"; then spawn tracyd serve && eventually is_healthy; fi
    equal "a host with ${configuration##*/}" \
        "$(as_json "$configuration" | node "$TESTS_DIR/examples/mcp_host.cjs" "$DATA/game-0.14.0.tracy")" job
    shut_down
done
finish
