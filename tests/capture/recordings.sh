#!/usr/bin/env bash
# Nothing is lost: recordings through eviction and kill -9, the quota, a full disk, the catalog,
# and two servers on one state folder.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"
need_targets

# attach ALIAS WORKLOAD_ARGUMENT...: sets RECORDING.
attach() {
    start_target workload-0.13.1 "${@:2}"
    RECORDING=$(ask live_connect "{\"address\": \"localhost:$TARGET_PORT\", \"wait_s\": 100, \"alias\": \"$1\"}" .recording)
}
capture_game() { attach "$1" game 20 && eventually state_is "$1" ended; }
zones() { ask query "{\"instance_id\": \"$1\", \"sql\": \"SELECT count(*) FROM zones\"}" '.rows[0][0] // 0'; }
has_zones() { (($(zones "$1") >= $2)); }
is_gone() { state_is "$1" ""; }
# listed PATH COLUMN
listed() { ask list_captures '' ".captures | (.columns | index(\"$2\")) as \$i | .rows[] | select(.[0] == \"$1\") | .[\$i]"; }
is_listed() { [[ $(listed "$1" status) == "$2" ]]; }

start_server --max-instances 1 --captures-dir "$DATA"
contains "the captures folder is listed" "$(ask list_captures '' '[.files.rows[][0]]')" "$DATA/crash.tracy"
capture_game first
first=$RECORDING
equal "starting what has ended" "$(ask start_capture '{"instance_id": "first"}' '.error.message | test("has ended .exited.*live_connect")')" true
attach second late 600
second=$RECORDING
equal "an evicted capture names its recording" "$(ask zone_stats '{"instance_id": "first"}' '.error | [.code, .path]')" "[\"evicted\",\"$first\"]"
equal "the eviction is in the catalog" "$(ask list_captures '' '.evictions.rows[0][1:]')" "[\"first\",\"capacity\",\"$first\"]"
equal "so is the capture" "$(listed "$first" program) $(listed "$first" end_reason) $(listed "$first" status)" "workload-0.13.1 exited finished"
equal "a connected instance stays" "$(ask load_capture "{\"path\": \"$first\"}" .error.code)" at_capacity
equal "starting what records changes nothing" "$(ask start_capture '{"instance_id": "second"}' .changed)" false
equal "connecting again, by another name" "$(ask live_connect "{\"address\": \"127.0.0.1\", \"port\": $TARGET_PORT}" '[.instance_id, .already_connected]')" '["second",true]'
eventually has_zones second 20
seen=$(zones second)
eventually has_zones second $((seen + 300))

# A fresh server beside a hung one, with a quota that has room for nothing.
hung=$SERVER_PID
kill -STOP "$hung"
KEEP_STATE=1 start_server --disk-quota-mb 0.001 --sweep-interval-s 0.05
has_swept() { (($(grep -c "\[$SERVER_PID\] heartbeat" "$STATE/tracyd.log") >= 3)); }
eventually has_swept
check "the hung server's finished recording stays" test -s "$first"
equal "its open one is not taken for interrupted" "$(listed "$second" status)" recording
stop_server
kill -KILL "$hung"
wait "$hung" || true

KEEP_STATE=1 start_server
equal "after kill -9 it is listed as interrupted" "$(listed "$second" status)" interrupted
equal "and opens, saying that it is partial" "$(ask load_capture "{\"path\": \"$second\", \"alias\": \"back\"}" .partial)" true
check "with all that was seen" has_zones back "$seen"
load "$first" other-name
equal "an evicted id still leads to its recording" "$(ask overview instance_id=first .error.path)" "$first"
load "$first" first
equal "the evicted capture is whole" "$(zones first)" 860
stop_server

for damage in garbage hole; do
    if [[ $damage == garbage ]]; then
        yes | head -c 20000 >"$STATE/catalog.db" || true
    else
        dd if=/dev/zero of="$STATE/catalog.db" bs=4096 seek=1 count=2 conv=notrunc status=none
    fi
    KEEP_STATE=1 start_server
    equal "a catalog with $damage is rebuilt" "$(listed "$first" end_reason) $(listed "$second" status)" "exited interrupted"
    stop_server
done
equal "the damaged ones are set aside" "$(compgen -G "$STATE/catalog.db.damaged-*[0-9]" | wc -l)" 2

KEEP_STATE=1 start_server --disk-quota-mb 0.001 --sweep-interval-s 0.05
eventually has_swept
check "over the quota, finished and interrupted recordings stay" test -s "$first" -a -s "$second"
call delete_capture "path=$first" >/dev/null
check "one that is deleted is listed so" is_listed "$first" deleted
stop_server

# A limit on file size stands in for a full disk: writes fail in the same way.
start_server --disconnected-ttl-s 0 --sweep-interval-s 0.05
attach kept late 600
equal "stop_capture keeps the data" "$(ask stop_capture '{"instance_id": "kept"}' '[.end_reason, .changed]')" '["stopped",true]'
check "an ended capture expires" eventually is_gone kept
attach unloaded late 600
equal "unloading says that the recording remains" "$(ask unload_capture '{"instance_id": "unloaded"}' .recording)" "$RECORDING"
prlimit --pid "$SERVER_PID" --fsize=4096:
capture_game unrecorded
is_stuck() { [[ $(ask list_instances '' '.instances[0].only_copy') == *"not evicted"* ]]; }
check "on a full disk the capture goes on, and is not evicted" eventually is_stuck
equal "it is whole" "$(zones unrecorded)" 860
contains "it says why it is not recorded" "$(ask list_instances '' '.instances[0].recording_problem')" "recording stopped"
prlimit --pid "$SERVER_PID" --fsize=unlimited:
check "once there is room it expires" eventually is_gone unrecorded
stop_server
KEEP_STATE=1 start_server
load "$(ask overview instance_id=unrecorded .error.path)" unrecorded
equal "and comes back whole" "$(zones unrecorded)" 860
stop_server

cp "$DATA/catalog-1.db" "$STATE/catalog.db"
KEEP_STATE=1 start_server
equal "a catalog of version 1 opens" "$(listed /opt/demo/game.tracy pid) $(ask list_captures '' '.evictions.rows[0][1:3]')" '20709 ["game","capacity"]'
equal "an id of then is not led to a file that may have changed" "$(ask overview instance_id=game '.error | [.path, (.message | test("/opt/demo/game.tracy"))]')" '[null,true]'
stop_server
cp "$DATA/catalog-2.db" "$STATE/catalog.db"
KEEP_STATE=1 start_server
contains "a catalog of version 2 opens" "$(ask overview instance_id=demo .error.message)" /opt/demo/demo.tracy
stop_server

# The sample names no stamp and a relative path, so that it holds anywhere.
mkdir -p "$STATE/recordings/old"
cp "$DATA/note-1.saved" "$STATE/recordings/old/a.tracyrec.saved"
cd "$DATA"
KEEP_STATE=1 start_server
load "$STATE/recordings/old/a.tracyrec" noted
equal "a note of version 1 leads to its saved file" "$(zones noted)" 3
stop_server
finish
