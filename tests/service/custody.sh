#!/usr/bin/env bash
# Aliases, only copies, the quota, deleting, and a disk that is really full.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

code() { ask "$1" "$2" '.error.code // "ok"'; }
zones() { ask query "instance_id=$1&sql=SELECT count(*) FROM zones" '.rows[0][0] // .error.message'; }
way_back() { ask query "instance_id=$1&sql=SELECT 1" .error.path; }
metric() { curl -sS "$URL/metrics" | sed -n "s/^$1 //p"; }
# serve_stream NAME: starts a client that plays it, at TARGET_PORT.
serve_stream() {
    TARGET_PORT=$((next_port += 20))
    spawn python3 "$TESTS_DIR/support/replay_client.py" "$TARGET_PORT" "$DATA/streams/$1.tracyrec"
}
# capture ALIAS [MORE_ARGUMENTS]: of the client at TARGET_PORT. Sets RECORDING.
capture() {
    RECORDING=$(ask live_connect "port=$TARGET_PORT&wait_s=100&alias=$1${2:+&$2}" '.recording // .error.message')
    check "$1 is captured ($RECORDING)" test -e "$RECORDING"
    eventually state_is "$1" ended
}
out=$SCRATCH/out.tracy

start_server --max-instances 2
cp "$DATA/game-0.14.0.tracy" "$out"
load "$out" game
equal "another file under a taken alias" "$(code load_capture "path=$DATA/crash.tracy&alias=game")" alias_in_use
equal "a group under it" "$(code group "paths=$DATA/crash.tracy&alias=game")" alias_in_use
equal "a collection under it" "$(code collect "alias=game")" alias_in_use
serve_stream game-82
equal "a program under it" "$(code live_connect "port=$TARGET_PORT&wait_s=100&alias=game")" alias_in_use
contains "an answer says which capture it is about" "$(ask zone_stats instance_id=game .capture)" "$out"
cp "$DATA/crash.tracy" "$out"
replaced=$(ask load_capture "path=$out&alias=game" '.evicted[0].path')
equal "the same path replaces" "$(zones game)" 3
load "$replaced" earlier
equal "and the run that was overwritten is kept" "$(zones earlier)" 5161
capture game replace=true
contains "the refused program still had its connection" "$(ask zone_stats instance_id=game .capture)" ", pid "

cp "$DATA/kinds.chrome.json" "$out"
load "$out" chrome
load "$DATA/kinds.chrome.json" original
rm "$out"
stop_server
KEEP_STATE=1 start_server --max-instances 2
load "$(way_back chrome)" chrome
load "$DATA/kinds.chrome.json" original
same_answers original chrome

cp "$DATA/crash.tracy" "$out"
load "$out" stale
load "$DATA/deep.tracy" one
load "$DATA/open-zone.tracy" two
equal "an unchanged file is the way back" "$(way_back stale)" "$out"
cp "$DATA/deep.tracy" "$out"
equal "one that has changed since is not" "$(way_back stale)" null
stop_server
KEEP_STATE=1 start_server
equal "nor is it after a restart" "$(way_back stale)" null
stop_server

start_server
serve_stream game-82 && capture saved && saved=$RECORDING
serve_stream game-76 && capture changed && changed=$RECORDING
serve_stream flood-76 && capture large && large=$RECORDING
count=$(zones saved)
call group "instance_ids=saved&alias=group" >/dev/null
for name in saved changed; do call save_trace "instance_id=$name&path=$SCRATCH/$name&async_mode=false" >/dev/null; done
call save_trace "instance_id=large&path=$SCRATCH/part&async_mode=false&to_ns=1000" >/dev/null
echo >>"$SCRATCH/changed.tracy"
stop_server
KEEP_STATE=1 start_server --disk-quota-mb 0.01
serve_stream game-82
refusal=$(ask live_connect "port=$TARGET_PORT&wait_s=100" '.error | "\(.code): \(.message)"')
contains "a full quota refuses a capture" "$refusal" "disk_full: "
contains "and names the oldest recording" "$refusal" "oldest is $changed"
check "a recording whose saved file is there has gone" test ! -e "$saved"
check "not one whose saved file changed, or holds a part" test -e "$changed" -a -e "$large"
equal "the way back is then the saved file" "$(way_back saved)" "$SCRATCH/saved.tracy"
load "$(way_back group)" group
equal "for a group too" "$(zones group)" "$count"
load "$changed" doomed
equal "deleting unloads its instance" "$(ask delete_capture "path=$changed" .unloaded)" '["doomed"]'
equal "and it is gone" "$(code load_capture "path=$changed") $(code delete_capture "path=$changed")" "not_found not_found"
ln -s "$SCRATCH/saved.tracy" "${large%/*}/link.tracy"
for path in "$SCRATCH/saved.tracy" "${large%/*}/link.tracy" "${large%/*}/../../catalog.db" /none; do
    equal "$path is not deleted" "$(code delete_capture "path=$path")" permission_denied
done
stop_server
KEEP_STATE=1 start_server --delete-after-days 2 --sweep-interval-s 0.05
capture young
touch -d '3 days ago' "$large"
check "deleting by age is a setting" eventually test ! -e "$large"
check "which spares the young" test -e "$RECORDING"
stop_server

# A small file system of our own, in a mount namespace that only the holder and the server share.
disk=$SCRATCH/disk
mkdir "$disk"
spawn unshare -m sh -c "mount -t tmpfs -o size=2m none '$disk' && touch '$disk/ready' && exec sleep 1000"
holder=$PID STATE=/proc/$PID/root$disk
is_mounted_or_refused() { [[ -e $STATE/ready ]] || ! kill -0 "$holder" 2>/dev/null; }
start_on_disk() {
    spawn nsenter -m -t "$holder" "$(realpath "$TRACYD")" serve --port 0 --state-dir "$disk" --sweep-interval-s 0.05
    SERVER_PID=$PID
    eventually server_answers
}
fill_disk() { cat /dev/zero >>"$STATE/filler" 2>/dev/null || true; }
health_is() { [[ $(curl -fsS "$URL/healthz" | jq -r .status) == "$1" ]]; }
eventually is_mounted_or_refused
if [[ -e $STATE/ready ]]; then
    start_on_disk
    cp "$DATA/game-0.14.0.tracy" "$out"
    load "$out" only
    rm "$out"
    fill_disk
    equal "a full disk refuses a capture" "$(code live_connect port=1)" disk_full
    load "$DATA/crash.tracy" file
    equal "a stop that would lose a capture" "$(code shutdown_server '')" disk_full
    check "health shows it" health_is degraded
    equal "and so do the metrics" "$(metric tracyd_unkeepable_captures)" 1
    rm "$STATE/filler"
    check "it is written once there is room" eventually health_is ok
    stop_server
    fill_disk
    check "a server starts on a full disk" start_on_disk
    load "$DATA/crash.tracy" file
    rm "$STATE/filler"
    load "$(way_back only)" only
    equal "the capture is whole" "$(zones only)" 5161
    cp "$DATA/game-0.14.0.tracy" "$out"
    load "$out" forced
    rm "$out"
    fill_disk
    equal "a stop can be forced" "$(code shutdown_server force=true)" ok
    wait "$SERVER_PID"
fi
finish
