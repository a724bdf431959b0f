# shellcheck shell=bash
# lib.sh, and what the tests of many processes share.
# shellcheck source=tests/e2e/lib.sh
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
