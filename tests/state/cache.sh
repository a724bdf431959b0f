#!/usr/bin/env bash
# Cached images: when they are made, used, ignored and deleted.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

# make_trace PATH NAME: a Chrome trace whose image takes 2 to 3 MiB.
make_trace() {
    jq -nc --arg name "$2" '[range(20000) | {ph: "X", pid: 1, tid: 1, $name, ts: (. * 10),
        dur: (. % 7), args: {note: ("\(.) " * 20)}}]' >"$1"
}

# from_cache PATH: loads it anew as "it", and prints whether that came from an image.
from_cache() {
    call unload_capture '{"instance_id": "it"}' >/dev/null
    ask load_capture "$(jq -nc --arg path "$1" '{$path, alias: "it", wait_s: 250}')" .from_cache
}

answers() {
    ask zone_stats '{"instance_id": "it", "limit": 100}' .rows
    ask query '{"instance_id": "it",
        "sql": "SELECT count(*), sum(ts), sum(self_dur), max(text) FROM zones"}' .rows
}

images() { find "$STATE" -name '*.image' -printf '%i-%C@\n'; }
images_differ_from() {
    local found
    found=$(images)
    [[ $found && $found != "$1" ]]
}
logged() { grep -q "$1" "$STATE/tracyd.log"; }

make_trace "$SCRATCH/a.json" first
make_trace "$SCRATCH/b.json" other
start_server --disk-quota-mb 4 --sweep-interval-s 0.05
equal "a small capture is read" "$(from_cache "$DATA/crash.tracy")" false
equal "a first load reads the file" "$(from_cache "$SCRATCH/a.json")" false
want=$(answers)
contains "the answers hold every zone" "$want" "[[20000,"
check "an image follows" eventually images_differ_from ""
equal "only the large capture has one" "$(images | wc -l)" 1
equal "the second load maps it" "$(from_cache "$SCRATCH/a.json")" true
equal "with the same answers" "$(answers)" "$want"

stop_server
image=$(find "$STATE" -name '*.image')
printf 'damage' | dd of="$image" bs=1 seek=1000000 conv=notrunc status=none
before=$(images)
KEEP_STATE=1 start_server --disk-quota-mb 4 --sweep-interval-s 0.05
equal "a damaged image is ignored" "$(from_cache "$SCRATCH/a.json")" false
equal "and the answers are right" "$(answers)" "$want"
check "the log says why" logged "ignored the cached image .*checksum"
check "it is replaced" eventually images_differ_from "$before"
stop_server
KEEP_STATE=1 start_server --disk-quota-mb 4 --sweep-interval-s 0.05
equal "an image outlives the server" "$(from_cache "$SCRATCH/a.json")" true

before=$(images)
cp -p "$SCRATCH/a.json" "$SCRATCH/times"
cat "$SCRATCH/b.json" >"$SCRATCH/a.json"
touch -r "$SCRATCH/times" "$SCRATCH/a.json"
equal "a file changed under the same size and time is read" "$(from_cache "$SCRATCH/a.json")" false
contains "with its new content" "$(answers)" '"other"'
check "its image is replaced" eventually images_differ_from "$before"

before=$(images)
equal "another file is read" "$(from_cache "$SCRATCH/b.json")" false
check "its image is written" eventually images_differ_from "$before"
equal "and the older one went to keep to the quota" "$(images | wc -l)" 1
equal "the newer one stayed" "$(from_cache "$SCRATCH/b.json")" true

touch -d '8 days ago' "$STATE"/images/*
check "an image unused for a week goes" eventually logged "unused for a week"
equal "from the disk" "$(images)" ""
contains "its instance still answers" "$(answers)" "[[20000,"
stop_server

start_server --disk-quota-mb 1
equal "a load works without room for an image" "$(from_cache "$SCRATCH/b.json")" false
check "the log says so" eventually logged "cached no image: TRACYD_DISK_QUOTA_MB"
stop_server

need_targets
start_server --sweep-interval-s 0.05
TRACY_NO_EXIT=1 start_target workload-0.13.1 flood 400000
call live_connect "{\"port\": $TARGET_PORT, \"alias\": \"it\", \"wait_s\": 100}" >/dev/null
check "the capture ends" eventually state_is it ended
want=$(answers) recording=$(ask list_instances '' '.instances[0].recording')
contains "with every zone" "$want" "[[400000,"
check "an ended capture gets an image" eventually images_differ_from ""
equal "which serves the first load of its recording" "$(from_cache "$recording")" true
equal "with the live answers" "$(answers)" "$want"
stop_server

KEEP_STATE=1 start_server --sweep-interval-s 0.05 \
    --disk-quota-mb "$(($(stat -c %s "$recording") / 1048576 + 1))"
check "an image goes before a recording does" eventually logged "deleted the cached image"
equal "the recording is replayed" "$(from_cache "$recording")" false
equal "to the same answers" "$(answers)" "$want"
stop_server
finish
