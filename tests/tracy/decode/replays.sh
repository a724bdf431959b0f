#!/usr/bin/env bash
# Recorded streams of real clients, played over the wire: all seven protocols, and three visits to one
# on-demand client. The player fails unless the queries are those that the real client answered.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../../support/group_lib.sh"

play() {
    port=$((next_port += 1))
    spawn python3 "$TESTS_DIR/support/replay_client.py" "$port" "${@/#/$DATA/streams/}"
}
visit() {
    call live_connect "{\"port\": $port, \"wait_s\": 100, \"alias\": \"$1\"${2:+, $2}}" >"$SCRATCH/reply"
    eventually state_is "$1" ended
}

start_server
for protocol in 63 64 66 69 74 76 82; do
    play "game-$protocol.tracyrec"
    visit "game-$protocol"
    equal "protocol $protocol is chosen" "$(jq .protocol "$SCRATCH/reply")" "$protocol"
    check "protocol $protocol: the right queries, then Terminate" wait "$PID"
    equal "protocol $protocol: the events" "$(rows "game-$protocol" "SELECT count(dur), count(DISTINCT name), (SELECT end_reason FROM processes) FROM zones")" '[[259,10,"exited"]]'
done

play game-82.tracyrec
visit window '"keep_last_s": 0.35'
last_zones=$(rows game-82 'SELECT ts, dur FROM zones WHERE ts >= (SELECT last_ts FROM processes) - 350e6 ORDER BY ts')
check "a part of the zones is in the last 350 ms" test "$(jq 'length > 0 and length < 259' <<<"$last_zones")" = true
equal "and a window holds just those" "$(rows window 'SELECT ts, dur FROM zones ORDER BY ts')" "$last_zones"
zone=$(rows window "SELECT max(id) FROM zones WHERE name = 'job'" | tr -d '[]')
equal "a zone is not compared with those that have gone" \
    "$(ask zone_detail "instance_id=window&zone_id=$zone" '[.name, .site_count]')" '["job",null]'

play on-demand-82-{1,2,3}.tracyrec
for turn in 1 2 3; do
    visit "visit-$turn"
    equal "visit $turn has its GPU context and zones" \
        "$(rows "visit-$turn" "SELECT c.name, z.name, count(*) > 10, max(dur) FROM gpu_zones z JOIN gpu_contexts c ON c.id = context_id GROUP BY 1, 2")" \
        '[["demo queue","gpu frame",1,200000],["demo queue","shadows",1,50000]]'
done
check "the on-demand client got the right queries" wait "$PID"

play on-demand-82-2.tracyrec
visit passed '"start_on": "frame:1", "stop_on": "frame:2"'
equal "a frame that has passed stands for the next" "$(rows passed 'SELECT number, dur FROM frames WHERE dur IS NOT NULL')" \
    "$(rows visit-2 'SELECT number, dur FROM frames ORDER BY ts LIMIT 1 OFFSET 3')"
stop_server
finish
