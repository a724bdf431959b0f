#!/usr/bin/env bash
# Groups of files and instances: what they hold, how they align, and how they come back.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"

runs=$SCRATCH/runs
mkdir -p "$runs/host 1" "$runs/host 2" "$runs/empty"
cp "$DATA/game-0.14.0.tracy" "$runs/run2.tracy"
cp "$DATA/game-slow.tracy" "$runs/run10.tracy"
cp "$DATA/kinds.chrome.json" "$runs"
cp "$DATA/crash.tracy" "$runs/host 1/a.tracy"
cp "$DATA/crash.tracy" "$runs/host 2/a.tracy"

refusal() { ask "$1" "$2" '.error | "\(.code): \(.message)"'; }
names() { ask group "{\"alias\": \"named\", \"replace\": true, \"paths\": $1}" '.error.message // ([.rows[][12] | ltrimstr("'"$runs"'/")] | join(","))'; }

start_server --captures-dir "$runs"
for name in game-0.14.0 game-0.11.1 game-slow; do load "$DATA/$name.tracy" "$name"; done
call group '{"instance_ids": ["game-0.14.0", "game-0.11.1", "game-slow"], "alias": "three",
    "offsets_ns": ["1=-7000000000", "2=123456"]}' >/dev/null
equal "given offsets" "$(members three method offset_ns)" '[["reference",0],["given",-7000000000],["given",123456]]'
answers() { python3 "$TESTS_DIR/group/group_answers.py" "$URL" three "$@"; }
check "every table and analysis agrees with the member alone" test "$(answers game-0.14.0 game-0.11.1 game-slow)" -ge 120
contains "and not with another" "$(answers game-slow)" "game-slow: zone_stats"
equal "statistics cover all members" "$(ask zone_stats '{"instance_id": "three", "name": "physics"}' '[.rows[][3]] | add')" 360
contains "the overview too" "$(call overview '{"instance_id": "three"}')" '"processes":3'
for process in 0 2; do
    tid=$(rows three "SELECT tid FROM threads WHERE process_id = $process AND name = 'worker A'" | tr -d '[]')
    equal "a thread brings only its own process's frames" "$(ask overview "instance_id=three&thread=$tid" \
        '.findings[] | select(.kind == "hitch").next.arguments.process_id')" $process
done
slowest=$(ask find_zones '{"instance_id": "three", "name": "load asset", "process_id": 1}' '.rows[0][0]')
contains "a zone's id leads to it" "$(call zone_detail "{\"instance_id\": \"three\", \"zone_id\": $slowest}")" 'größe_2'
contains "the timeline shows each process" "$(call timeline '{"instance_id": "three"}')" 'process_id'
equal "a group compares with itself" "$(ask compare '{"instance_id": "three", "base_instance_id": "three"}' .error)" null
equal "it exports" "$(ask export "{\"instance_id\": \"three\", \"path\": \"$SCRATCH/three.json\", \"async_mode\": false}" .error)" null
equal "with a pid for each member" "$(jq '[.traceEvents[].pid] | unique | length >= 3' "$SCRATCH/three.json")" true

equal "a folder, in natural order" "$(names "\"$runs\"")" run2.tracy,run10.tracy
equal "a pattern in the folder of captures" "$(names '"*10.tr?cy"')" run10.tracy
equal "a pattern over folders" "$(names "\"$runs/host*/a.tracy\"")" "host 1/a.tracy,host 2/a.tracy"
equal "equal ids stay apart" "$(rows named 'SELECT count(DISTINCT tid), count(DISTINCT process_id), count(*) FROM zones')" '[[1,2,6]]'
call save_trace "{\"instance_id\": \"named\", \"path\": \"$SCRATCH/merged.tracy\", \"async_mode\": false}" >/dev/null
load "$SCRATCH/merged.tracy" merged
equal "also through a save" "$(rows merged 'SELECT count(DISTINCT tid), count(DISTINCT process_id), count(*) FROM zones')" '[[1,2,6]]'
contains "formats mix" "$(names '["run2.tracy", "*.json"]')" run2.tracy,kinds.chrome.json
contains "an empty folder" "$(names '"empty"')" "there is no capture at"
contains "a missing file" "$(names '["run2.tracy", "run3.tracy"]')" "run3.tracy: No such file"
contains "a file twice" "$(names '["run2.tracy", "run*"]')" "would be a member twice"
contains "no members" "$(refusal group '{}')" "a group needs members"
contains "a bad offset" "$(refusal group '{"paths": ".", "offsets_ns": "1=2ms"}')" "write MEMBER=NANOSECONDS"
contains "an offset for nobody" "$(refusal group '{"paths": ".", "offsets_ns": "2=5"}')" "the members are 0 to 1"
contains "a bad marker" "$(refusal group '{"paths": ".", "align_on": "manual"}')" "write zone:NAME"
contains "a misspelt marker" "$(refusal group '{"paths": ".", "align_on": "zone:fysics", "alias": "three", "replace": true}')" 'Did you mean "physics"'
load "$DATA/crash.tracy" single
contains "not a group" "$(refusal list_members '{"instance_id": "single"}')" "is not a group"

# lined_up MARKER FROM_CLAUSE: the marked event has one time in all three members.
lined_up() {
    call group "{\"instance_ids\": \"three\", \"alias\": \"marked\", \"align_on\": \"$1\"}" >/dev/null
    equal "$1 is the method" "$(members marked method aligned_to)" '[["reference",null],["marker",0],["marker",0]]'
    equal "$1 lines up" "$(rows marked "SELECT count(*), count(DISTINCT t) FROM (SELECT min(ts) t FROM $2 GROUP BY process_id)")" '[[3,1]]'
}
lined_up zone:physics "zones WHERE name = 'physics'"
lined_up "message:cache miss" "messages WHERE text = 'asset cache miss'"
lined_up frame:50 "frames WHERE frame_set = 'main' AND number = 50"
call group '{"instance_ids": "three", "alias": "marked", "align_on": "start"}' >/dev/null
equal "separate runs start together" "$(members marked offset_ns)" '[[0],[0],[0]]'
contains "which is suggested for Tracy's own files" "$(ask group '{"instance_ids": "three", "alias": "marked"}' .note)" "place 2 of the members only roughly"

echo "some text" >"$runs/run3.tracy"
equal "a bad file leaves a gap" "$(ask group '{"paths": ".", "alias": "gap"}' '[.partial, [.rows[][4]]]')" '[true,["in_memory","missing","in_memory"]]'
equal "which answers mention" "$(ask zone_stats '{"instance_id": "gap"}' .partial_capture)" true
contains "only bad files are an error" "$(refusal group '{"paths": "run3.tracy"}')" "not_a_capture"
rm "$runs/run3.tracy"

load "$DATA/sample.tracygroup" sample
equal "a manifest of version 1" "$(members sample end_reason exit_code signal method)" \
    '[["exited",3,null,"reference"],["connection_lost",null,9,"marker"],["crashed",null,null,"given"]]'
equal "fibers and GPU contexts end as their process did" \
    "$(rows sample 'SELECT exit_code, signal FROM gpu_contexts UNION SELECT exit_code, signal FROM threads WHERE is_fiber')" '[[null,9],[3,null]]'
equal "it loads once" "$(ask load_capture "{\"path\": \"$DATA/sample.tracygroup\"}" '[.instance_id, .already_loaded]')" '["sample",true]'
{ printf '\xef\xbb\xbf' && sed "s|path=|path=$DATA/|; s| |  |2; s|\$| \t\r|" "$DATA/sample.tracygroup"; } >"$SCRATCH/edited.tracygroup"
load "$SCRATCH/edited.tracygroup" edited
equal "an editor's blanks and line ends change nothing" "$(members edited end_reason signal method offset_ns)" \
    "$(members sample end_reason signal method offset_ns)"
stop_server

start_server --max-instances 1 --allowed-dirs "$runs"
call group "{\"paths\": \"$runs\", \"alias\": \"both\", \"align_on\": \"frame:9\"}" >/dev/null
before=$(members both pid method offset_ns)
equal "a group counts as one" "$(ask list_instances '' '[.instances[] | [.id, .kind, .members]]')" '[["both","group",2]]'
load "$runs/run2.tracy" other
manifest=$(ask zone_stats '{"instance_id": "both"}' '.error | select(.code == "evicted") | .path')
load "$manifest" back
equal "an evicted group comes back as it was" "$(members back pid method offset_ns)" "$before"
rm "$runs/run10.tracy"
load "$manifest" holed
equal "without the files that have gone" "$(members holed state)" '[["in_memory"],["missing"]]'

ln -s "$DATA" "$runs/door"
printf 'tracyd-group 1\nmember path=door/crash.tracy\n' >"$runs/outside.tracygroup"
contains "a manifest cannot reach outside" "$(refusal load_capture "{\"path\": \"$runs/outside.tracygroup\"}")" permission_denied
for path in "$DATA" "$DATA/*.tracy" "$runs/d*/*.tracy"; do
    contains "nor can $path" "$(refusal group "{\"paths\": \"$path\"}")" permission_denied
done
stop_server
finish
