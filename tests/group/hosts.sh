#!/usr/bin/env bash
# Collecting from other hosts, each of which is a set of namespaces behind a veth pair.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets
ip link add probe type veth 2>/dev/null || skip "this kernel has no veth devices"

# start_host NUMBER COMMAND...: runs it on the host nodeNUMBER at 10.0.NUMBER.2, where pids start anew.
start_host() {
    # shellcheck disable=SC2016 # the host's own shell expands these
    spawn unshare --net --uts --pid --kill-child bash -ec '
        until ip link set "far$0" up 2>/dev/null; do sleep 0.02; done
        hostname "node$0"
        ip address add "10.0.$0.2/24" dev "far$0"
        ip route add default via "10.0.$0.1"
        exec unshare --pid --kill-child "$@"' "$@"
    eventually has_own_network "$PID"
    ip link add "near$1" type veth peer name "far$1" netns "$PID"
    ip address add "10.0.$1.1/24" dev "near$1"
    ip link set "near$1" up
}
has_own_network() { [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/$$/ns/net)" ]]; }

start_server
start_host 1 "$NEW" rank 0
start_host 2 "$OLD" rank 1
announced() { ask discover_instances '' '[.rows[] | [.[0, 1, 2, 4, 6]]]'; }
both_announce() { [[ $(announced) == '[["workload-0.13.1",1,"10.0.1.2",76,"waiting"],["workload-0.11.1",1,"10.0.2.2",69,"waiting"]]' ]]; }
check "both announce themselves" eventually both_announce

# Nobody has the first address.
call collect '{"alias": "cluster", "hosts": ["10.0.1.99", "10.0.1.2", "10.0.2.2:8086"], "count": 2}' >/dev/null
equal "an unreachable host delays nobody" "$(ends cluster)" exited
equal "equal pids stay apart" "$(members cluster host pid | jq -c sort)" '[["node1",1],["node2",1]]'
equal "and equal thread ids" "$(rows cluster "SELECT tid, count(*) FROM zones WHERE name = 'solve' GROUP BY process_id, tid")" "[[1,50],[1,50]]"
equal "hosts go by the wall clock" "$(members cluster method)" '[["reference"],["wall_clock"]]'
check "within the stated bound" test "$(rows cluster "$MISALIGNMENT" | jq '.[0][0]')" -le "$(members cluster error_ns | jq '.[1][0]')"
before=$(members cluster offset_ns error_ns)
call group "{\"paths\": $(members cluster path | jq -c flatten), \"alias\": \"back\"}" >/dev/null
equal "recordings align as they did live" "$(members back offset_ns error_ns)" "$before"
call group '{"instance_ids": "cluster", "alias": "marked", "align_on": "zone:solve"}' >/dev/null
equal "or by a marker" "$(rows marked "SELECT count(DISTINCT t) FROM (SELECT min(ts) t FROM zones WHERE name = 'solve' GROUP BY process_id)")" "[[1]]"

call collect '{"alias": "reuse", "hosts": "10.0.3.2:8086", "count": 3}' >/dev/null
# shellcheck disable=SC2016
TRACY_NO_EXIT=1 start_host 3 sh -c '$0 short; $0 short; $0 short' "$NEW"
equal "new processes on one remote port" "$(ends reuse) $(rows reuse 'SELECT count(*), count(DISTINCT tid) FROM zones')" "exited [[300,3]]"
equal "share their host's timer" "$(members reuse method)" '[["reference"],["ticks"],["ticks"]]'
stop_server
finish
