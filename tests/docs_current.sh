#!/usr/bin/env bash
# Fails if a page that tracyd generates is stale. With --write, as in `make docs`, rewrites them.
#
# usage: tests/docs_current.sh [--write] [PROGRAM]
set -euo pipefail
root=$(dirname "$0")/..
write=false
if [[ ${1:-} == --write ]]; then
    write=true
    shift
fi
tracyd=${1:-$root/src/tracyd}
status=0

# page NAME ARGUMENT...: with FROM set, what comes before that heading is written by hand.
page() {
    local text
    text=$({ [[ -z ${FROM:-} ]] || sed "/^$FROM\$/,\$d" "$root/docs/$1"; } && "$tracyd" "${@:2}")
    if $write; then
        printf '%s\n' "$text" >"$root/docs/$1"
    elif ! diff -u "$root/docs/$1" - <<<"$text"; then
        echo "docs/$1 is stale: run make docs" >&2
        status=1
    fi
}

page tools.md tools --markdown
page settings.md help --settings
FROM='## Tables' page sql.md help --sql
page tracyd.1 help --man
exit "$status"
