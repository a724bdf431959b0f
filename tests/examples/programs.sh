#!/usr/bin/env bash
# The examples that record a program: the two in C, the regression gate and a build.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need_targets
export PATH=${TRACYD%/*}:$PATH
cd "$SCRATCH"

# As in examples/README.md.
tracy=$TEST_DEPS/tracy-0.13.1
for program in instrumented slow; do
    cc -O2 -g -Wall -Wextra -Werror -DTRACY_ENABLE -I"$tracy/include/tracy" "$EXAMPLES/$program.c" -o $program \
        -L"$tracy/lib" -Wl,-rpath,"$tracy/lib" -lTracyClient
done
tracyd record -o run.tracy -- ./instrumented

rows() { tracyd query "$1" "$2" --json | jq -c .rows; }
equal "its zones" "$(rows run.tracy 'SELECT name, count(*), max(text) FROM zones GROUP BY name ORDER BY name')" \
    '[["load level",1,"caves.map"],["simulate",100,null],["update",100,null]]'
equal "its plot and its leak" "$(rows run.tracy "SELECT count(*) FROM plots WHERE name = 'energy'
    UNION ALL SELECT size FROM allocations WHERE free_ts IS NULL")" '[[100],[1048576]]'
contains "the report has the slow zone" "$(tracyd report run.tracy)" "load level"
tracyd record -o slow.tracy -- ./slow >/dev/null
equal "the walkthrough's zones" "$(rows slow.tracy 'SELECT name, count FROM zone_stats')" '[["check batch",100]]'

# So that load cannot sway the verdicts, the gate is huge or the baseline impossibly fast.
gate() { "$EXAMPLES/regression_gate.sh" "$@" && echo "exit 0" || echo "exit $?"; }
check "the first run becomes the baseline" grep -Ezq 'no baseline.*exit 0' <<<"$(gate base.tracy ./instrumented)"
check "and leaves a flame graph" grep -q 'load level' new.svg
check "a run within the gate passes" grep -Ezq 'verdict.*exit 0' <<<"$(GATE_PERCENT=1e6 gate base.tracy ./instrumented)"
jq -n '[range(100) | {ph: "X", name: "simulate", ts: ., dur: 0.001, pid: 1, tid: 1}]' >instant.json
check "a slower one fails" grep -Ezq 'simulate +slower.*exit 1' <<<"$(gate instant.json ./instrumented)"
contains "so does a benchmark that fails" "$(gate base.tracy sh -c './instrumented; exit 7')" "exit 7"

printf 'all: a b c d e f\na b c d e f:\n\t@%s short\n' "'$TEST_DEPS/bin/workload-0.11.1'" >Makefile
check "every tool of a build is counted" grep -Eq '^ *compile +6 +600 ' \
    <<<"$(MAKEFLAGS='' "$EXAMPLES/profile_build.sh" make -j3)"
finish
