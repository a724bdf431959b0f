#!/usr/bin/env bash
# A live collection served as one Tracy client, and read back with live_connect.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets

view() { call live_connect "{\"port\": $relay_port, \"alias\": \"$1\"}" >/dev/null; }
has_endings() { [[ $(rows "$1" "SELECT count(*) FROM messages WHERE text LIKE '% ended: %'") == "[[$2]]" ]]; }
# Times count from the first zone, since a relay moves the earliest process to 0.
zones() { rows "$1" "SELECT name, count(*), sum(ts - (SELECT min(ts) FROM zones)), iif(name IN ('outer', 'doomed'), 0, sum(dur)) FROM zones GROUP BY 1"; }

start_server
call collect '{"alias": "all", "port_range": "21020-21100"}' >/dev/null
reply=$(call relay '{"instance_id": "all"}')
relay_port=$(jq .port <<<"$reply")
contains "it lists what it leaves out" "$(jq -c .left_out <<<"$reply")" '"GPU zones"'
view early
for rank in 0 1 2; do start_target workload-0.13.1 rank "$rank"; done
start_target workload-0.11.1 crash
check "a viewer sees each process end, while the collection goes on" eventually has_endings early 4
equal "with its outcome" "$(rows early "SELECT substr(text, instr(text, 'ended: ') + 7, 7), count(*) FROM messages WHERE text LIKE '% ended: %' GROUP BY 1")" '[["crashed",1],["exited,",3]]'
equal "the relay is not taken for a program" "$(members all program | jq length)" 4
call stop_capture '{"instance_id": "all"}' >/dev/null
check "the viewer's capture ends with the collection" eventually state_is early ended
equal "cleanly" "$(rows early 'SELECT end_reason FROM processes')" '[["exited"]]'
equal "it has every zone, aligned" "$(zones early)" "$(zones all)"
equal "threads and frames show their process" "$(rows early "SELECT (SELECT count(DISTINCT name) FROM threads WHERE name LIKE 'workload-% (%): %'), count(DISTINCT frame_set), count(*) FROM frames WHERE frame_set LIKE 'workload-0.13.1 (%): main'")" '[[4,2,100]]'
equal "but the first one's fill the frame graph" "$(rows early "SELECT count(*) FROM frames WHERE frame_set = 'main' AND number > 1")" '[[50]]'
view late
eventually state_is late ended
equal "a later viewer gets it all too" "$(zones late)" "$(zones all)"

equal "a taken port" "$(ask relay "{\"instance_id\": \"all\", \"port\": $relay_port}" .error.code)" already_exists
equal "beyond loopback needs a token" "$(ask relay '{"instance_id": "all", "bind": "0.0.0.0"}' .error.code)" permission_denied
if [[ $EUID == 0 ]] && setpriv --reuid 65534 true 2>/dev/null; then
    equal "another user gets nothing" "$(setpriv --reuid 65534 bash -c \
        "exec 3<>/dev/tcp/127.0.0.1/$relay_port; printf 'TracyPrfR\0\0\0' >&3; head -c 1 <&3" 2>/dev/null | wc -c)" 0
fi
call unload_capture '{"instance_id": "all"}' >/dev/null
equal "the relay ends with its instance" "$(ask task "{\"task_id\": $(jq .task_id <<<"$reply"), \"wait_s\": 100}" .result.viewers)" 2

# Members that have left memory come from their files, and a viewer that never reads delays nobody.
call collect "{\"alias\": \"saved\", \"port_range\": \"21020-21200\", \"output_dir\": \"$SCRATCH/saved\", \"count\": 2}" >/dev/null
relay_port=$(ask relay '{"instance_id": "saved"}' .port)
exec 3<>"/dev/tcp/127.0.0.1/$relay_port"
printf 'TracyPrfR\0\0\0' >&3
for _ in 1 2; do start_target workload-0.13.1 flood 2000000 3>&-; done
check "targets finish past a stuck viewer" eventually state_is saved ended
exec 3>&-
view from-files
eventually state_is from-files ended
equal "the next viewer gets them" "$(rows from-files 'SELECT sum(count) FROM zone_stats')" '[[4000000]]'

reply=$(call relay '{"instance_id": "from-files"}')
exec 3<>"/dev/tcp/127.0.0.1/$(jq .port <<<"$reply")"
printf 'TracyPrfR\0\0\0' >&3
head -c 2000 <&3 >/dev/null
call unload_capture '{"instance_id": "from-files"}' >/dev/null
equal "a stuck viewer does not keep an unloaded instance" "$(ask task "{\"task_id\": $(jq .task_id <<<"$reply"), \"wait_s\": 100}" .result.viewers)" 1
exec 3>&-
stop_server
finish
