#!/usr/bin/env bash
# Captures that travel over HTTP: uploads, downloads, their limits, and links for other hosts.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

game=$DATA/game-0.14.0.tracy
status_of() { curl -s -m 60 --path-as-is -o "$SCRATCH/body" -w '%{http_code}' "$@"; }
body() { jq -r "$1" "$SCRATCH/body"; }
# put FILE NAME [CURL_OPTION...]
put() { status_of -X PUT --data-binary "@$1" "${@:3}" "$URL/captures/$2"; }
stored() { find "$STATE/recordings" -type f | wc -l; }
zones_of() { ask query "{\"instance_id\": \"$1\", \"sql\": \"SELECT count(*) FROM zones\"}" '.rows[0][0]'; }
# padded KIB: a Chrome trace of that size.
padded() {
    local event='[{"ph":"X","name":"a","ts":1,"dur":2,"pid":1,"tid":1}]'
    printf '%s%*s' "$event" $(($1 * 1024 - ${#event})) '' >"$SCRATCH/$1.json"
    echo "$SCRATCH/$1.json"
}

mkdir "$SCRATCH/allowed"
start_server --allowed-dirs "$SCRATCH/allowed"
equal "an upload is stored" "$(put "$game" game.tracy)" 200
path=$(body .path)
check "whole" cmp "$game" "$path"
load "$path" game
put "$game" game.tracy -H 'Transfer-Encoding: chunked' >/dev/null
equal "the same file again is stored once" "$(body .path) $(stored)" "$path 1"
put "$DATA/crash.tracy" game.tracy >/dev/null
other=$(body .path)
check "another of the same name is a new file" cmp "$DATA/crash.tracy" "$other"
check "and the first stays" cmp "$game" "$path"
equal "both are listed" "$(ask list_captures '' '[.captures.rows[][1]]')" '["upload","upload"]'

for name in '' .. ../x.tracy a%2Fb.tracy 'a%5Cb' "$(printf '%0201d' 0)"; do
    equal "the name \"$name\" is refused" "$(put "$game" "$name")" 400
done
put "$game" '.a%20*%0Ab%C3%A9.tracy.saved' >/dev/null
odd=$(body .path)
equal "an odd name becomes a plain one" "${odd%-*}" "${path%/*}/_a___bé.tracy"
echo 'not a capture' >"$SCRATCH/text"
for file in "$SCRATCH/text" /dev/null "$DATA/sample.tracygroup"; do
    equal "$file is refused" "$(put "$file" x.tracy) $(body .error.code)" "422 not_a_capture"
done
equal "so is a form" "$(status_of -X PUT -F "f=@$game" "$URL/captures/x")" 400
equal "and another site's page" "$(put "$game" x.tracy -H 'Origin: http://example.test')" 403
put "$game" cut.tracy -H 'Content-Length: 9999999' -m 1 >/dev/null || true
equal "none of these, nor an upload that breaks off, leaves a file" "$(stored)" 3

equal "a download" "$(status_of "$URL/instances/game/capture")" 200
check "of a .tracy file is that file" cmp "$game" "$SCRATCH/body"
gzip -c "$DATA/kinds.chrome.json" >"$SCRATCH/kinds.json.gz"
put "$SCRATCH/kinds.json.gz" kinds.json.gz >/dev/null
load "$(body .path)" kinds
curl -s -D "$SCRATCH/headers" -o "$SCRATCH/allowed/kinds.tracy" "$URL/instances/kinds/capture"
load "$SCRATCH/allowed/kinds.tracy" converted
equal "another format is converted" "$(zones_of converted)" "$(zones_of kinds)"
contains "it has a name" "$(<"$SCRATCH/headers")" 'filename="kinds.tracy"'
lost=$(ask save_trace "{\"instance_id\": \"kinds\", \"path\": \"$SCRATCH/allowed/saved\", \"async_mode\": false}" \
    '[.lost[] | "\(.name)=\(.count)"] | join(", ")')
equal "and says what the format loses" "$(sed -n 's/^X-Tracyd-Lost: \(.*\)\r/\1/p' "$SCRATCH/headers")" "${lost:-something}"
cp "$DATA/crash.tracy" "$SCRATCH/allowed/kinds.tracy"
curl -s -o "$SCRATCH/allowed/again.tracy" "$URL/instances/converted/capture"
load "$SCRATCH/allowed/again.tracy" again
equal "a file that has changed since is not sent" "$(zones_of again)" "$(zones_of kinds)"
equal "an unknown instance" "$(status_of "$URL/instances/gmae/capture") $(body .error.code)" "404 not_found"
equal "no instance" "$(status_of "$URL/instances/capture")" 404

link() { curl -s "$@" -d instance_id=game "$URL/tools/overview" | jq -r .view; }
equal "a link has the caller's address" "$(link -H 'Host: localhost:9')" 'http://localhost:9/#/game/overview'
equal "and scheme" "$(link -H 'Host: localhost' -H 'X-Forwarded-Proto: https')" 'https://localhost/#/game/overview'

equal "delete_capture removes an upload" "$(ask delete_capture "{\"path\": \"$path\"}" .unloaded)" '["game"]'
check "from the disk" test ! -e "$path"
stop_server
KEEP_STATE=1 start_server --disk-quota-mb 0.001
equal "a full quota refuses an upload" "$(put "$game" game.tracy) $(body .error.code)" "507 disk_full"
load "$other" survivor
stop_server

start_server --upload-limit-mb 2 --disk-quota-mb 5
for header in 'Expect: 100-continue' 'Expect:' 'Transfer-Encoding: chunked'; do
    equal "over the limit, with $header" "$(put "$(padded 2049)" big.json -H "$header")" 413
done
equal "at the limit" "$(put "$(padded 2048)" first.json)" 200
first=$(body .path)
for header in 'Expect:' 'Transfer-Encoding: chunked'; do
    equal "over the quota, with $header" "$(put "$(padded 2048)" second.json -H "$header")" 507
done
contains "which names what to delete" "$(body .error.message)" "$first"
call delete_capture "{\"path\": \"$first\"}" >/dev/null
equal "refusals hold no room" "$(put "$(padded 2048)" second.json) $(stored)" "200 1"
stop_server

TRACYD_TOKEN=sesame start_server
equal "a wrong token uploads nothing" "$(put "$game" x -H 'Authorization: Bearer no')" 401
equal "and downloads nothing" "$(status_of -H 'Authorization: Bearer no' "$URL/instances/x/capture")" 401
stop_server
finish
