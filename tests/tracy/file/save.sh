#!/usr/bin/env bash
# save_trace on files: its arguments, its reply, and saves that are refused, cancelled or killed.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# save INSTANCE PATH FILTER [MORE_ARGUMENTS]
save() { ask save_trace "instance_id=$1&path=$2&async_mode=false${4:+&$4}" "$3"; }
row() { ask query "$(jq -nc --arg instance_id "$1" --arg sql "$2" '{$instance_id, $sql}')" '.rows[0]'; }
container() { od -An -tu1 -j4 -N2 "$1" | xargs; }

out=$SCRATCH/out
mkdir "$out"
start_server --captures-dir "$out"
load "$DATA/game-0.14.0.tracy" game

task=$(ask save_trace '{"instance_id": "game", "path": "first"}' .task_id)
equal "by default it is a task, in the folder of captures, with the extension added" \
    "$(ask task "task_id=$task&wait_s=250" '.result | [.path, .tracy_version, .compressed_bytes, .adapted, .lost]')" \
    "[\"$out/first.tracy\",\"0.14.0\",$(stat -c %s "$out/first.tracy"),[],[]]"
equal "zstd in four streams" "$(container "$out/first.tracy")" "1 4"
load first.tracy first
same_answers game first
equal "no overwrite unasked" "$(save game first.tracy .error.code)" already_exists
equal "overwrite" "$(save game first .error 'overwrite=true&compression=lz4&streams=7&fi_dict=true')" null
equal "lz4 in seven streams" "$(container "$out/first.tracy")" "0 7"
load first.tracy first
same_answers game first
check "a higher level is smaller" test "$(save game 19 .compressed_bytes level=19)" -lt "$(save game 1 .compressed_bytes level=1)"

for pair in 0.9.1:0.11.0 0.10:0.11.0 0.11.1:0.11.1 0.12.2:0.12.2 0.13.1:0.13.1; do
    load "$DATA/game-${pair%:*}.tracy" old
    equal "the version for data of ${pair%:*}" "$(save old old '[.tracy_version, .lost]' overwrite=true)" "[\"${pair#*:}\",[]]"
    call unload_capture instance_id=old >/dev/null
done
equal "an older version lists what it cannot hold" \
    "$(save game older '[.tracy_version, (.lost[] | .name, .count)]' tracy_version=0.12)" \
    '["0.12.0","sections_dropped",1,"severities_dropped",4]'
load older.tracy older
same_answers game older sections messages
contains "a version we do not write" "$(save game no .error.message tracy_version=0.10)" "from 0.11 to 0.14"
contains "not a version" "$(save game no .error.message tracy_version=latest)" '"latest" is not a version'
contains "a folder for a name" "$(save game "$out/" .error.message)" "names no file"
contains "an empty range" "$(save game no .error.message from_ns=900000000000)" "the range holds nothing"

read -r from length < <(row game "SELECT ts, dur FROM frames WHERE frame_set = 'main' ORDER BY number = 38 DESC" | jq -r @tsv)
equal "a range" "$(save game hitch .error "from_ns=$from&to_ns=$((from + length))")" null
load hitch.tracy hitch
zones="SELECT count(*), min(ts), sum(dur), count(text) FROM zones"
equal "holds the zones that begin in it" "$(row hitch "$zones")" \
    "$(row game "$zones WHERE ts >= $from AND ts < $from + $length")"
equal "and its frame keeps its number" "$(row hitch "SELECT max(number) FROM frames WHERE frame_set = 'main'")" "[38]"

# At the highest level this takes long enough to be stopped halfway.
awk 'BEGIN { print "["; for (i = 0; i < 1000000; i++)
    printf "{\"ph\":\"X\",\"name\":\"z\",\"pid\":1,\"tid\":1,\"ts\":%d,\"dur\":%.3f},\n", i * 9, 1 + rand() }' >"$SCRATCH/long.json"
load "$SCRATCH/long.json" long
is_writing() { [[ $(find "/proc/$SERVER_PID/fd" -lname "$out/*" -exec stat -Lc %s {} + 2>/dev/null) -gt 1000 ]]; }
start_long_save() {
    task=$(ask save_trace 'instance_id=long&path=first&overwrite=true&level=22&streams=1' .task_id)
    check "a long save gets under way" eventually is_writing
}
contents() { ls -A "$out" && cksum "$out/first.tracy"; }
before=$(contents)
start_long_save
equal "it can be cancelled" "$(ask task "task_id=$task&action=cancel&wait_s=250" .status)" cancelled
equal "which leaves all as it was" "$(contents)" "$before"
start_long_save
kill -KILL "$SERVER_PID"
wait "$SERVER_PID" 2>/dev/null || true
equal "and so does a kill" "$(contents)" "$before"

# The disk is a small one, in a mount namespace of the server's own.
if unshare -m mount -t tmpfs none "$out" 2>/dev/null; then
    STATE=$SCRATCH/full
    # shellcheck disable=SC2016 # the inner shell expands it
    spawn unshare -m sh -c 'mount -t tmpfs -o size=80k none "$0" && exec "$@"' "$out" \
        "$TRACYD" serve --port 0 --state-dir "$STATE" --captures-dir "$out"
    SERVER_PID=$PID
    eventually server_answers
    load "$DATA/game-0.14.0.tracy" game
    equal "a file that fits" "$(save game first .error)" null
    contains "a full disk" "$(save game first .error.message 'overwrite=true&compression=lz4')" "No space left"
    load first.tracy first
    same_answers game first
    equal "gives its room back" "$(save game second .error)" null
    stop_server
else
    echo "WARNING: a full disk is not tried, as mount namespaces are not allowed here"
fi
finish
