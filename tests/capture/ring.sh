#!/usr/bin/env bash
# The window on disk, with real clients: after an end, while it is written, and after kill -9.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets

# attach ALIAS KEEP_LAST_S: to the latest target. Sets RING.
attach() { RING=$(ask live_connect "{\"port\": $TARGET_PORT, \"wait_s\": 100, \"alias\": \"$1\", \"keep_last_s\": $2}" .recording); }
last() { rows "$1" 'SELECT coalesce(max(ts), 0) FROM zones' | tr -d '[]'; }
has_moved_on() { [[ $(rows "$1" "SELECT min(ts) > $2 FROM zones") == '[[1]]' ]]; }
# The server may reuse an instance of an earlier state of the file, so it loads a copy.
is_on_disk() {
    cp "$RING" "$SCRATCH/copy.tracyrec"
    [[ $(ask load_capture "{\"path\": \"$SCRATCH/copy.tracyrec\", \"alias\": \"copy\", \"replace\": true}" .state) == loaded ]] &&
        (($(last copy) >= $1))
}

start_server --max-instances 32
for program in "workload-0.13.1 game 400" rare-0.13.1 "workload-0.11.1 crash"; do
    # shellcheck disable=SC2086 # a program and its arguments
    start_target $program
    attach live 0.2
    eventually state_is live ended
    equal "$program: it is all on disk" "$(listed live '[.recording_problem, .only_copy]')" '[null,null]'
    load "$RING" again
    same_answers live again window_from_ns
    call unload_capture instance_id=live >/dev/null
    call unload_capture instance_id=again >/dev/null
done

start_target workload-0.13.1 late 600
attach ticks 0.3
eventually has_moved_on ticks 1000000000
seen=$(last ticks)
check "what was seen reaches the disk" eventually is_on_disk "$seen"
kill -KILL "$SERVER_PID"
wait "$SERVER_PID" || true
KEEP_STATE=1 start_server
contains "it is listed as interrupted" "$(ask list_captures '' ".captures.rows[] | select(.[0] == \"$RING\")")" interrupted
equal "and opens as partial" "$(ask load_capture "{\"path\": \"$RING\", \"alias\": \"back\"}" .partial)" true
check "with its end" test "$(last back)" -ge "$seen"
equal "and no more than the window" "$(rows back 'SELECT max(ts) - min(ts) <= 3e8 FROM zones')" '[[1]]'
stop_server
finish
