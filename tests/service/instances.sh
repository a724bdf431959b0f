#!/usr/bin/env bash
# Loading files: arguments and paths as people type them, identity, eviction and confinement.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

home=$SCRATCH/home captures=$SCRATCH/captures
mkdir -p "$home/größe 1" "$captures"
cp "$DATA/game-0.14.0.tracy" "$home/größe 1/a b.tracy"
for name in a b c; do cp "$DATA/game-0.14.0.tracy" "$captures/$name.tracy"; done

ids() { ask list_instances '' '[.instances[].id] | sort | join(" ")'; }
refusal() { ask "$1" "$2" '.error | "\(.code): \(.message)"'; }
load_path() { ask load_capture "$(jq -nc --arg path "$1" '{$path}')" '.instance_id // .error.message'; }

HOME=$home start_server --captures-dir "$captures" --max-instances 2

first=$(load_path "$home/größe 1/a b.tracy")
contains "the id comes from the name" "$first" "a b@"
# shellcheck disable=SC2088 # the server expands it
equal "a path from home" "$(load_path "~/größe 1/a b.tracy")" "$first"
contains "a NUL in a file URL" "$(call load_capture '{"path": "file:///a%00b"}')" "no path can"
equal "a file URL" "$(load_path "file://$home/gr%C3%B6%C3%9Fe%201/a%20b.tracy")" "$first"
cp "$DATA/crash.tracy" "$home/größe 1/a b.tracy"
changed=$(load_path "$home/größe 1/a b.tracy")
equal "a changed file is read anew" "$(ask zone_stats "{\"instance_id\": \"$changed\"}" '.rows | length')" 3

equal "quoted numbers, nulls and a bare name" \
    "$(ask load_capture '{"path": "a.tracy", "alias": "a", "wait_s": "250"}' '[.summary.zones, .evicted[0].instance_id]')" \
    "[5161,\"$first\"]"
equal "a null is no argument" "$(ask zone_stats '{"instance_id": "a", "thread": null, "limit": "2"}' '[(.rows | length), .next_offset]')" "[2,2]"
contains "a wrong type" "$(refusal zone_stats '{"instance_id": "a", "limit": "many"}')" '"limit" must be a whole number, not "many"'
contains "an unknown argument" "$(refusal zone_stats '{"instance_id": "a", "limt": 1}')" 'Did you mean "limit"'
contains "a missing argument" "$(refusal load_capture '{}')" 'needs "path"'
contains "an inexact integer" "$(refusal zone_stats '{"instance_id": "a", "to_ns": 9007199254740993}')" '2^53'
for pair in 9007199254740993:0 9007199254740994:1; do
    equal "in quotes it is exact" "$(ask zone_stats '{"instance_id": "a", "from_ns": "9007199254740993",
        "to_ns": "'"${pair%:*}"'"}' '[.rows // empty] | length')" "${pair#*:}"
done
equal "a long row waits for the next page" "$(ask query '{"instance_id": "a",
    "sql": "SELECT printf('\''%3000d'\'', id) FROM zones"}' '[(.rows | length), .next_offset]')" "[2,2]"
contains "a misspelt thread" "$(refusal zone_stats '{"instance_id": "a", "thread": "wroker A"}')" 'Did you mean "worker A"'
contains "a misspelt instance" "$(refusal zone_stats '{"instance_id": "aa"}')" 'Did you mean "a"'
contains "a file for an instance" "$(refusal zone_stats '{"instance_id": "a.tracy"}')" "load_capture opens it"
contains "the way back" "$(refusal zone_stats "{\"instance_id\": \"$first\"}")" "evicted: "

mkfifo "$captures/pipe.tracy"
echo "some text" >"$captures/text.tracy"
head -c 2000 "$DATA/game-0.14.0.tracy" >"$captures/cut.tracy"
before=$(ids)
contains "a FIFO" "$(load_path pipe.tracy)" "is a FIFO"
contains "a folder" "$(load_path "$home")" "is a folder"
install -m 0 "$DATA/crash.tracy" "$home/secret.tracy"
unprivileged=()
[[ $EUID != 0 ]] || unprivileged=(setpriv '--bounding-set=-dac_override,-dac_read_search')
contains "no permission" "$("${unprivileged[@]}" "$TRACYD" report "$home/secret.tracy" 2>&1)" "Permission denied"
contains "no such file" "$(load_path none.tracy)" "No such file"
contains "no such folder" "$(load_path "$home/none/a.tracy")" "cannot reach the folder"
mkdir "$captures/läufe"
contains "a file without its extension" "$(load_path text)" 'Did you mean "text.tracy"?'
contains "an accent in two parts" "$(load_path $'la\xcc\x88ufe/a.tracy')" 'Did you mean "läufe"? Accents'
echo '[{"ph": "X", "name": "a", "ts": 0, "dur": 1, "pid": 1, "tid": -1}]' >"$captures/minus.json"
equal "a negative tid" "$("$TRACYD" query "$captures/minus.json" 'SELECT tid FROM zones' thread=-1 --csv)" $'tid\n-1'
for address in localhost:1 127.0.0.1:1 '[::1]:1' tcp://localhost:1/ :1 1; do
    check "the address $address" grep -Eq '^nothing_listening: (127.0.0.1|::1) port 1 ' \
        <<<"$(refusal live_connect "{\"address\": \"$address\"}")"
done
contains "a port twice" "$(refusal live_connect '{"address": "localhost:1", "port": 2}')" "give only one"
contains "no port" "$(refusal live_connect '{"address": "localhost:http"}')" "is not one address"
contains "a URL" "$(load_path https://example.invalid/a.tracy)" "is a URL"
for path in " $captures/a.tracy" "\"$captures/a.tracy\""; do
    contains "a path pasted as <$path>" "$(load_path "$path")" "a space or a quote"
done
contains "not a capture" "$(refusal load_capture '{"path": "text.tracy"}')" "not_a_capture: "
contains "a cut file under a taken alias" "$(refusal load_capture '{"path": "cut.tracy", "alias": "a", "replace": true}')" "damaged: "
equal "failed loads evict nothing" "$(ids)" "$before"

load "$captures/a.tracy" twin
equal "a second alias shares the load" "$(ask load_capture '{"path": "a.tracy", "alias": "twin"}' .already_loaded)" true
equal "unloading says what remains" "$(ask unload_capture '{"instance_id": "a"}' .path)" "$captures/a.tracy"
equal "and leaves the other alias" "$(ask zone_stats '{"instance_id": "twin"}' '.rows[0][0]')" job
contains "an unloaded instance says so" "$(refusal zone_stats '{"instance_id": "a"}')" "was unloaded"
stop_server

KEEP_STATE=1 start_server --captures-dir "$captures" --allowed-dirs "/nonexistent:$captures"
contains "an id from before the restart" "$(refusal zone_stats '{"instance_id": "a"}')" "$captures/a.tracy"
ln -s "$DATA/crash.tracy" "$captures/link.tracy"
ln -s "$home" "$captures/door"
for path in "$DATA/crash.tracy" link.tracy "../home/größe 1/a b.tracy" door/none /none/at/all; do
    contains "$path is outside" "$(load_path "$path")" "outside the folders"
done
load "$captures/b.tracy" inside
stop_server

start_server
load "$captures/a.tracy" a
size=$(ask list_instances '' .memory_bytes)
stop_server
start_server --memory-limit-mb 1
contains "a load beyond the budget" "$(refusal load_capture "{\"path\": \"$DATA/game-0.14.0.tracy\"}")" "limit of 1.0 MiB"
equal "it leaves nothing behind" "$(ask list_instances '' '[.instances, .memory_bytes < 10000]')" "[[],true]"
check "a loaded capture is counted" test "$size" -gt 50000
stop_server
finish
