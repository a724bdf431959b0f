#!/usr/bin/env bash
# What SQL and the tools say of an imported trace, before and after a save.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

rows() { ask query "$(jq -nc --arg id "$1" --arg sql "$2" '{instance_id: $id, $sql}')" .rows; }
save() { call save_trace "{\"instance_id\": \"$1\", \"path\": \"$SCRATCH/$1.tracy\", \"async_mode\": false}"; }

cat >"$SCRATCH/torch.json" <<'END'
[{"ph":"M","name":"process_labels","pid":9,"args":{"labels":"rank 0"}},
{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","ts":0,"dur":50},
{"ph":"X","name":"forward","pid":9,"tid":1,"ts":0,"dur":9},
{"ph":"X","name":"launch","pid":9,"tid":1,"ts":2,"dur":1,"args":{"correlation":4}},
{"ph":"X","name":"backward","pid":9,"tid":2,"ts":20,"dur":9},
{"ph":"s","cat":"fwdbwd","name":"fwdbwd","id":1,"pid":9,"tid":1,"ts":0},
{"ph":"f","cat":"fwdbwd","name":"fwdbwd","id":1,"pid":9,"tid":2,"ts":19},
{"ph":"X","cat":"kernel","name":"add","pid":1,"ts":5,"dur":2,"args":{"stream":7,"correlation":4}},
{"ph":"X","cat":"gpu_memset","name":"fill","pid":1,"ts":8,"dur":1,"args":{"stream":7,"correlation":3}}]
END
start_server
load "$SCRATCH/torch.json" torch

equal "the label" "$(rows torch 'SELECT pid, label FROM processes')" '[[9,"rank 0"]]'
equal "a link joins its zones" "$(rows torch 'SELECT a.name, b.name, to_tid, to_ts FROM links
    JOIN zones a ON a.id = zone_id JOIN zones b ON b.id = to_zone_id')" '[["forward","backward",2,19000]]'
contains "a save reports the link" "$(save torch)" links_dropped
load "$SCRATCH/torch.tracy" saved

for id in torch saved; do
    equal "$id: GPU work" "$(rows $id 'SELECT name, kind, cpu_ts, cpu_dur, tid FROM gpu_zones')" \
        '[["add","kernel",2000,1000,1],["fill","gpu_memset",null,null,null]]'
    equal "$id: its queue" "$(rows $id 'SELECT device, stream FROM gpu_contexts')" '[[1,7]]'
    equal "$id: the summary" "$(rows $id 'SELECT category, dur FROM sections')" '[["summary",50000]]'
done

echo '[{"ph":"C","name":"load","ts":1,"args":{"value":1}}]' >"$SCRATCH/plot.json"
load "$SCRATCH/plot.json" plot
save plot >/dev/null
load "$SCRATCH/plot.tracy" saved_plot
for id in plot saved_plot; do
    contains "$id: advice suits the format" "$(call overview "{\"instance_id\": \"$id\"}")" "In a Chrome trace"
done

finish
