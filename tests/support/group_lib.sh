# shellcheck shell=bash
# lib.sh, and what the tests of many processes share.
# shellcheck source=tests/support/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# rows INSTANCE SQL
rows() {
    ask query "$(jq -nc --arg instance_id "$1" --arg sql "$2" '{$instance_id, $sql}')" '.rows // .error.message'
}

# members GROUP COLUMN...: those columns of list_members.
members() {
    call list_members "{\"instance_id\": \"$1\", \"limit\": 1000}" | jq -cr '.error.message //
        (.columns as $all | [.rows[] | [.[$ARGS.positional[] as $name | $all | index($name)]]])' --args "${@:2}"
}

# listed INSTANCE FILTER: a part of its entry in list_instances.
listed() { ask list_instances '' ".instances[] | select(.id == \"$1\") | $2"; }

# has_members GROUP COUNT RUNNING
has_members() { [[ $(listed "$1" '[.members, .running_members]') == "[$2,$3]" ]]; }

# ends GROUP: waits, and prints the reason.
ends() { ask list_members "{\"instance_id\": \"$1\", \"wait_s\": 250}" .end_reason; }

# The workload's ranks log the system's monotonic clock. This is how far apart, in ns, the timeline
# puts that one clock for different threads.
export MISALIGNMENT="SELECT max(lag) - min(lag) FROM (SELECT min(ts - CAST(substr(text, 11) AS INTEGER)) AS lag
    FROM messages WHERE text LIKE 'monotonic %' GROUP BY process_id, tid)"
export NEW=$TEST_DEPS/bin/workload-0.13.1 OLD=$TEST_DEPS/bin/workload-0.11.1
