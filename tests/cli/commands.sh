#!/usr/bin/env bash
# The commands for people and CI. Every example in docs/command-line.md is run.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

cd "$SCRATCH"
cp "$DATA/game-0.14.0.tracy" game.tracy
cp "$DATA/game-rerun.tracy" rerun.tracy
cp "$DATA/game-slow.tracy" slow.tracy
tracyd() { "$TRACYD" "$@"; }

# exits STATUS ARGUMENT...: runs tracyd, and sets OUT and ERR.
exits() {
    local status=0
    tracyd "${@:2}" >out 2>err || status=$?
    OUT=$(<out) ERR=$(<err)
    equal "the status of tracyd ${*:2}: $ERR" "$status" "$1"
}
from_out() { jq -c "$1" <<<"$OUT"; }

# on_terminal ARGUMENT...: prints what tracyd shows on a terminal of 80 columns.
on_terminal() {
    script -qec "stty cols 80; $(printf '%q ' "$TRACYD" "$@")" /dev/null </dev/null | tr -d '\r'
}

# The expected values come from upstream's reader.
expected_stats=$(jq -c .zone_stats "$DATA/game-0.14.0.expected.json")

exits 0 --version
contains "the file versions" "$OUT" "0.9 to 0.14"
contains "and the protocols" "$OUT" "63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82"
for command in $(tracyd --help | awk '/^  [a-z]/ { print $1 }'); do
    exits 0 "$command" --help
    contains "$command has help" "$OUT" "Usage: tracyd $command"
    exits 2 "$command" --no-such-option
done
exits 2
exits 2 reprot
contains "a misspelt command" "$ERR" 'Did you mean "report"'

exits 0 report game.tracy
contains "a report names the hitch" "$OUT" "frame 38 took 30.5 ms"
contains "in aligned columns with units" "$OUT" \
    $'  job          444 ms   444 ms    240  1.06 ms  9.31 ms  89.5 ms  /opt/demo/workload.cpp   115\n  collide     49.7 ms'
exits 0 report game.tracy sort=total --json
equal "report --json" "$(from_out '.zone_stats.rows | map([.[0]] + .[3:9])')" "$expected_stats"
equal "with the overview" "$(from_out '.overview.findings[0].kind')" '"hitch"'
exits 0 report game.tracy sort=total --csv
equal "report --csv" "$(tail -n +2 out | cut -d, -f1,4-9)" "$(jq -r '.[] | join(",")' <<<"$expected_stats")"
exits 1 report missing.tracy
equal "errors go to stderr" "$OUT:$ERR" ":tracyd: cannot read $PWD/missing.tracy: No such file or directory"
exits 1 report game.tracy thread=wroker
exits 2 report game.tracy limit=many
exits 2 report game.tracy --json --csv
head -c 100000 "$DATA/game-0.10.tracy" >cut.tracy
exits 0 report cut.tracy
contains "a cut file is warned of" "$ERR" "warning"
tracyd report game.tracy >/dev/full 2>err && status=0 || status=$?
equal "output that cannot be written fails" "$status" 1

exits 0 query game.tracy "SELECT name, max(dur) AS max_ns FROM zones WHERE name = 'load asset'"
equal "query" "$OUT" $'name            max\nload asset  30.0 ms'
exits 0 query game.tracy 'SELECT 9007199254740993 AS n, count(*) FROM zones' 'thread=worker A' --json
contains "query --json is exact" "$OUT" '"rows":[[9007199254740993,1200]]'
exits 0 query game.tracy "SELECT 'a,\"b\"' AS x, '=1' AS y, NULL AS z" --csv
equal "query --csv" "$OUT" $'x,y,z\n"a,""b""","\'=1",'
exits 0 query game.tracy 'SELECT id FROM zones' --csv
equal "it is not cut to an agent's page" "$(wc -l <out)" 5162
exits 0 query game.tracy 'SELECT id FROM zones' --csv --limit 2
contains "a cut table is warned of" "$ERR" "only 2 rows"
exits 0 query game.tracy "SELECT dur FROM zones WHERE name = 'colide'" --csv
contains "a hint is not lost in CSV" "$ERR" 'Did you mean "collide"'
exits 1 query game.tracy 'SELECT nme FROM zones'
contains "an SQL error" "$ERR" 'Did you mean "name"'
exits 2 query game.tracy

exits 1 compare game.tracy slow.tracy --fail-above 10
check "compare names the zone" grep -Eq '^collide +slower' out
exits 0 compare game.tracy slow.tracy --json
equal "with no gate it only reports" "$(from_out '[.verdict, .rows[0][0]]')" '["regression","collide"]'
exits 0 compare game.tracy slow.tracy --fail-above 300%
exits 0 compare game.tracy rerun.tracy --fail-above 10
exits 0 compare slow.tracy game.tracy --fail-above 10 --csv
equal "an improvement" "$(sed -n 2p out | cut -d, -f1,2)" collide,faster
exits 3 compare game.tracy missing.tracy --fail-above 10
exits 3 compare game.tracy "$DATA/deep.tracy" --fail-above 10
exits 2 compare game.tracy slow.tracy --fail-above lots

exits 0 export game.tracy -o zones.jsonl --json
equal "export" "$(from_out .row_count):$(wc -l <zones.jsonl)" 5161:5161
exits 1 export game.tracy zones.jsonl
exits 0 export game.tracy zones.jsonl --overwrite --format csv --sql 'SELECT 1 AS one'
equal "its options" "$(<zones.jsonl)" $'one\n1'
exits 2 export game.tracy
exits 2 export game.tracy - --format csv

exits 3 call list_instances
STATE=$XDG_STATE_HOME/tracyd
KEEP_STATE=1 start_server
exits 0 call load_capture path=game.tracy alias=game
equal "call takes the caller's paths, and pipes JSON" "$(from_out .state)" '"loaded"'
exits 0 call zone_stats instance_id=game sort=total --csv
equal "call --csv" "$(tail -n +2 out | cut -d, -f1,4-9)" "$(jq -r '.[] | join(",")' <<<"$expected_stats")"
check "a table on a terminal" grep -Eq '^job +.* 444 ms' <<<"$(on_terminal call zone_stats instance_id=game)"
exits 1 call zone_stats instance_id=gmae
equal "a refusal is JSON too" "$(from_out .error.code)" '"not_found"'
exits 2 call zone_stat
exits 2 call zone_stats instance_id=game limt=1

# Escape, bell, a carriage return and the one-character CSI.
evil='x\u001b[2J\u0007\r\u009b'
cat >evil.json <<END
[{"ph": "M", "name": "process_name", "args": {"name": "$evil"}},
 {"ph": "M", "name": "thread_name", "args": {"name": "$evil"}},
 {"ph": "i", "name": "$evil", "ts": 1, "cat": "error"},
 {"ph": "X", "name": "$evil", "cat": "$evil", "ts": 1, "dur": 5, "args": {"text": "$evil"}}]
END
load "$PWD/evil.json" evil
# shows_no_controls TEXT: the name is there, and none of its controls is.
shows_no_controls() {
    [[ $1 == *'[2J'* ]] && ! LC_ALL=C grep -qP '\x1b\[2J|\x07|\xc2\x9b' <<<"$1"
}
while read -ra words; do
    for style in '' --csv --json; do
        check "escape codes in ${words[*]} $style" shows_no_controls \
            "$(on_terminal "${words[@]}" $style)"
    done
done <<'END'
report evil.json
report evil.json name=xx
query evil.json SELECT(text)FROM(zones)
compare evil.json evil.json
call messages instance_id=evil
call zone_stats instance_id=evil thread=xx
END

examples=0
while read -r example; do
    check "an example" eval "${example/http:\/\/profiler.example:47380/$URL} >/dev/null"
    examples=$((examples + 1))
done < <(sed -n '/^...sh$/,/^...$/{/^`/!p}' "$TESTS_DIR/../docs/command-line.md")
check "there are examples" test "$examples" -gt 5
stop_server
finish
