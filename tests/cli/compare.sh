#!/usr/bin/env bash
# Comparing, as users do it: the gate, many runs, its reports, and the processes of a group.
# shellcheck source=tests/support/lib.sh
source "${TESTS_DIR:-$(dirname "$0")/..}/support/lib.sh"
cd "$SCRATCH"
python3 "$TESTS_DIR/cli/compare_traces.py"
cp "$DATA"/runs/*.tracy "$DATA/game-0.14.0.tracy" "$DATA/game-slow.tracy" .

# gate BASE NEW [ARGUMENT...]: prints the exit status and the slower rows, and keeps the reply in out.
gate() {
    local status=0
    "$TRACYD" compare "$@" --fail-above 10 --json >out 2>err || status=$?
    echo "$status$(jq -j '.rows[] | select(.[1] == "slower") | " " + .[0]' out)"
}
# cell NAME COLUMN
cell() { jq -r --arg name "$1" --arg column "$2" '(.columns | index($column)) as $i | .rows[] | select(.[0] == $name)[$i]' out; }

equal "a rerun on a busy machine" "$(gate base-07.tracy rerun-07.tracy)" 0
equal "a slower zone there" "$(gate base-07.tracy slow-03.tracy)" "1 render"
equal "is seen on the CPU" "$(jq -r .clock out) $(cell render why)" "cpu cpu"
equal "a quiet night, then a busy one" "$(gate night-11.tracy night-12.tracy)" 0
equal "leaves the long zone open" "$(cell render verdict) $(cell render why) $(cell parse verdict)" "uncertain machine unchanged"
contains "and says what to record" "$(jq -r .note out)" "context switches"
equal "a short zone shows all the same" "$(gate night-25.tracy night-26.tracy)" "1 parse"
equal "the CPU clock needs switches" "$(gate night-25.tracy night-26.tracy clock=cpu)" 3

mkdir nights
cp night-0[34].tracy night-1[12].tracy nights
equal "a folder of runs" "$(gate nights night-26.tracy) $(jq -c '[.base.runs, .new.runs]' out)" "1 parse [4,1]"
equal "patterns" "$(gate 'night-0*' 'night-1*') $(jq -c '[.base.runs, .new.runs]' out)" "0 [2,2]"
equal "a pattern that the shell expanded" "$(gate night-0* night-26.tracy)" 2

head -c 14000 game-0.14.0.tracy >cut.tracy
cp cut.tracy nights
for sides in "cut.tracy game-slow.tracy" "game-0.14.0.tracy cut.tracy" "nights night-25.tracy"; do
    # shellcheck disable=SC2086 # two words
    equal "$sides cannot be judged" "$(gate $sides | cut -c1)" 3
done
head -c -600 fields-base.json >cut.json
equal "nor a cut base that has zones" "$(gate cut.json fields-base.json | cut -c1) $(jq .partial_capture out)" "3 true"

equal "fields in names" "$(gate fields-base.json fields-slow.json)" "1 load"
equal "a long call among tiny ones" "$(gate uneven-base.json uneven-again.json) $(cell compile measure)" "0 longest"
equal "is shown as it is" "$(cell compile base_per_call_ns) $(cell compile change_percent)" "94000000000 2.1"
equal "and can regress" "$(gate uneven-base.json uneven-slow.json)" "1 compile"
gate game-0.14.0.tracy game-slow.tracy group_by=text >/dev/null
equal "by text" "$(jq -c '[.rows[] | select(.[0] == "load asset")[-1]] | length > 1' out)" true
equal "frames" "$(jq -c '.others.rows[0][:3]' out)" '["frames","main","slower"]'
equal "GPU zones fail the gate" "$(gate rank-0.json rank-1.json) $(jq -c '.others.rows[0][:3]' out)" '1 ["gpu_zones","gemm","slower"]'
equal "unless left out" "$(gate rank-0.json rank-1.json subjects=zones)" 0
equal "or fill the rows" "$(gate rank-0.json rank-1.json subjects=gpu_zones)" "1 gemm"

"$TRACYD" compare hostile-base.json hostile-slow.json --markdown --flame hostile.svg >summary.md
equal "a summary" "$(head -n 1 summary.md)" "### Performance regressed"
row=$(grep slower summary.md)
contains "has the figures" "$row" "| 100 us | 300 us | +200%"
equal "and a name that stays text" "$(tr -cd '|' <<<"$row") $(grep -c '[`@[]\|<img\|http:' <<<"$row")" "||||||||| 0"
check "as in the flame graph" python3 -c 'import xml.dom.minidom as x; x.parse("hostile.svg")'
"$TRACYD" compare fields-base.json fields-slow.json --flame diff.folded >/dev/null
equal "folded stacks have both weights" "$(sort diff.folded)" $'load 4000000 12000000\ntick 1000000 1000000'
"$TRACYD" compare base-07.tracy slow-03.tracy --flame diff.svg >/dev/null
equal "only a proven change is marked" "$(grep ': slower<' diff.svg | grep -o '<title>[a-z]*')" "<title>render"

start_server
group() { call group "{\"paths\": $2, \"alias\": \"$1\", \"align_on\": \"start\"}" >/dev/null; }
group runs "[\"$SCRATCH/night-[01]*\", \"$SCRATCH/night-26.tracy\"]"
equal "two members of a group" "$(ask compare '{"instance_id": "runs", "base_process_id": 0, "process_id": 4}' '.rows[0][:2]')" '["parse","slower"]'
equal "a base of files" "$(ask compare "{\"instance_id\": \"runs\", \"process_id\": 4, \"base_process_id\": 0, \"base_paths\": \"$SCRATCH/night-[01]*\"}" '[.base.runs, .rows[0][0, 1]]')" '[4,"parse","slower"]'
equal "of which one is partial" "$(ask compare "{\"instance_id\": \"runs\", \"base_paths\": \"$SCRATCH/nights\"}" .partial_capture)" true
equal "its members are runs" "$(ask compare '{"instance_id": "runs", "base_instance_id": "runs"}' .new.runs)" 5

group cluster "[\"$SCRATCH/gateway.json\", \"$SCRATCH/solver-*\"]"
equal "different programs are one run" "$(ask compare '{"instance_id": "cluster", "base_instance_id": "cluster"}' .new.runs)" 1
equal "like is compared with like" "$(ask compare_processes '{"instance_id": "cluster"}' '[.overall.rows[0][1, 4], (.divergences.rows | length), .peer_sets.rows]')" \
    '["solver-2","solve",0,[["gateway",1,0],["solver-0",4,1]]]'
equal "unless asked" "$(ask compare_processes '{"instance_id": "cluster", "peers": "all"}' '.overall.rows[0][1]')" gateway
straggler='[.findings[] | select(.kind == "straggler") | .process_id, .zone, .next.tool]'
equal "the overview names a steady straggler" "$(ask overview '{"instance_id": "cluster"}' "$straggler")" '[3,"solve","compare_processes"]'
group even "[\"$SCRATCH/gateway.json\", \"$SCRATCH/solver-[013].json\"]"
equal "and no other" "$(ask overview '{"instance_id": "even"}' "$straggler")" '[]'

group ranks "[\"$SCRATCH/rank-*\"]"
equal "the rank that the others wait for" "$(ask compare_processes '{"instance_id": "ranks"}' '.waited_for.rows[0][0, 3, 4, 5, 6]' | xargs)" "1 20 20 20000000 0"
group exchange "[\"$SCRATCH/exchange-*\"]"
equal "also in an all-to-all" "$(ask compare_processes '{"instance_id": "exchange"}' '.waited_for.rows[0][0, 4, 5]' | xargs)" "1 20 20000000"
group uneven "[\"$SCRATCH/rank-[01].json\", \"$SCRATCH/short-rank.json\"]"
equal "also if one was traced for less time" "$(ask compare_processes '{"instance_id": "uneven"}' '.waited_for.rows[0][0, 3, 4]' | xargs)" "1 15 15"
stop_server
finish
