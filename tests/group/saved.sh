#!/usr/bin/env bash
# A group keeps its processes through a save, and its members keep their labels.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"

# save INSTANCE NAME [MORE_ARGUMENTS]: saves it, and loads the file as NAME.
save() {
    call save_trace "{\"instance_id\": \"$1\", \"path\": \"$SCRATCH/$2\", \"async_mode\": false${3:-}}" >/dev/null
    load "$SCRATCH/$2.tracy" "$2"
}

start_server --captures-dir "$DATA"
call group '{"alias": "run", "labels": ["0=rank 0", "2=a): b %41"], "offsets_ns": ["1=1000", "2=2000", "3=3000", "4=4000"],
    "paths": ["game-0.14.0.tracy", "waits/pipeline.tracy", "streams/game-76.tracyrec", "on-demand.tracy", "crash.tracy"]}' >/dev/null
labels='[["rank 0"],[null],["a): b %41"],[null],[null]]'
equal "members have labels" "$(members run label)" "$labels"
load "$(listed run .path)" from-manifest
equal "which the manifest keeps" "$(members from-manifest label)" "$labels"
contains "a label needs a member" "$(ask group '{"paths": "crash.tracy", "labels": "1=x"}' .error.message)" "names member 1"
equal "processes have a host" "$(rows run 'SELECT host FROM processes')" "$(members run host)"

save run once
save once twice
equal "the file's processes are listed" "$(members twice process_id host label end_reason)" "$(members run process_id host label end_reason)"
equal "with no bound that the file does not tell" "$(members twice group_error_ns)" '[[0],[null],[null],[null],[null]]'
# The file merges equal sites, makes lock ids distinct, ends open CPU slices and has no empty pools.
same_answers run twice processes.clock_offset_ns processes.protocol sites cpu_slices.dur plots \
    lock_report locks.id lock_events.lock_id lock_stats.lock_id
for question in 'plots [.rows[]|select(.[2]>0)]|sort' 'zone_stats .rows' 'wait_report .rows'; do
    for process in 1 2; do
        about() { ask "${question%% *}" "{\"instance_id\": \"$1\", \"process_id\": $process}" "${question#* }"; }
        equal "${question%% *} of process $process" "$(about twice)" "$(about run)"
    done
done

frames='SELECT process_id, frame_set, number, ts FROM frames'
from=$(rows run "SELECT ts FROM frames WHERE process_id = 0 AND frame_set = 'main' AND number = 9" | jq '.[0][0]')
save run late ", \"from_ns\": $from"
equal "a range keeps the numbers of frames" "$(rows late "SELECT count(*), sum(number), sum(process_id * ts) FROM ($frames) WHERE frame_set = 'main' AND ts >= $from")" \
    "$(rows run "SELECT count(*), sum(number), sum(process_id * ts) FROM ($frames) WHERE frame_set = 'main' AND ts >= $from")"

call group '{"alias": "alone", "paths": "crash.tracy", "labels": "0=gateway"}' >/dev/null
save alone single
equal "a single process keeps its label" "$(rows single 'SELECT label FROM processes')" '[["gateway"]]'
stop_server
finish
