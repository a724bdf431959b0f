#!/usr/bin/env bash
# Every analysis and SQL table on an instance that is still recording. Each reply comes from one
# snapshot, so its figures must fit the loops of workload.cpp whenever it is taken.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need_targets

# holds TOOL FORM_FIELDS CONDITION: in the condition, `row(NAME)` is that row as an object.
holds() {
    equal "$1 $2" "$(ask "$1" "instance_id=live&$2" "def row(\$name): .columns as \$names |
        first(.rows[] | select(.[0] == \$name or .[1] == \$name)) | [\$names, .] | transpose |
        map({key: .[0], value: .[1]}) | from_entries;
        if .still_recording and ($3) then true else . end")" true
}
frames_reach() { [[ $(ask frame_stats instance_id=live ".count >= $1") == true ]]; }
leak_is_named() { has_part "$(call memory_report instance_id=live)" churn_memory; }

start_server
start_target workload-0.13.1 game 1000000
target=$PID
call live_connect "port=$TARGET_PORT&alias=live&wait_s=100" >/dev/null
check "frames arrive" eventually frames_reach 100
check "and symbols" eventually leak_is_named

for round in 1 2 3; do
    frames=$(ask frame_stats instance_id=live .count)
    check "round $round has more to go on" eventually frames_reach $((frames + 1))
    holds overview '' '.state == "recording" and any(.findings[]; .kind == "leak")'
    holds zone_stats '' 'row("collide").count - 4 * row("physics").count | . >= 0 and . <= 4'
    holds zone_stats gpu=true 'row("shadows") | .count > 90 and .total_ns == 50000 * .count'
    holds call_tree 'source=zones&name=update' '[.rows[] | select(.[0] == 2)[1]] == ["collide"]'
    holds find_zones 'name=physics&sort=first&limit=2' '[.rows[][3]] == ["0 [0x0]", "1 [0x1]"]'
    zone=$(ask find_zones 'instance_id=live&name=collide&sort=first' '.rows[0][0]')
    holds zone_detail "zone_id=$zone" '[.ancestors.rows[][1]] == ["physics", "update"]'
    holds timeline 'thread=Main thread' '.rows != []'
    holds frame_stats '' '.max_ns >= 30000000 and .left_out.unfinished_frames == 1'
    holds explain_frame frame=38 'row("load asset").self_ns >= 30000000 and
        any(.messages.rows[]; .[2] == "asset cache miss")'
    holds memory_report '' '.pools | row("default") | .unfreed_count - (.allocated_count / 5 | ceil) |
        . == 0 or . == 1'
    holds lock_report '' 'row("job queue") | .acquisitions > 0 and .max_hold_ns >= 1000000'
    holds messages 'text=checkpoint&limit=2' '[.rows[][2][:13]] == ["checkpoint 0:", "checkpoint 20"]'
    holds plots '' 'row("entities") | .max == 3 * (.count - 1)'
    middle=$(ask explain_frame 'instance_id=live&frame=50' .ts)
    holds compare "base_to_ns=$middle&from_ns=$middle" 'row("load asset").base_count == 49'
    holds query 'sql=SELECT count(dur), (SELECT sum(count) FROM zone_stats) FROM zones' \
        '.rows[0] | .[0] == .[1] and .[0] > 0'
    holds export "path=$SCRATCH/$round.jsonl&sql=SELECT * FROM zones LIMIT 900" '.row_count == 900'
done

# With the target halted, the instance has to catch up with its own recording in every row.
kill -STOP "$target"
recording=$(ask list_instances '' '.instances[0].recording')
equals_its_recording() {
    call load_capture "path=$recording&alias=replayed&wait_s=250" >/dev/null
    python3 "$TESTS_DIR/support/same_answers.py" "$URL" live replayed >"$SCRATCH/differences"
    [[ $(<"$SCRATCH/differences") =~ ^[0-9]{2,}\ compared$ ]]
}
check "every table and analysis equals the recording's" eventually equals_its_recording
cat "$SCRATCH/differences"
check "it was recording all along" state_is live recording

kill -KILL "$target"
wait "$target" 2>/dev/null || true
stop_server
finish
