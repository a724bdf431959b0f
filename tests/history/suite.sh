# shellcheck shell=bash
# What must hold on every back end. It works on the history that the environment names, which starts
# empty. Source it after lib.sh, and call history_suite.

RUNS=$SCRATCH/runs
python3 "$TESTS_DIR/history/make_runs.py" "$RUNS"
AWKWARD=$'it\'s "x"\\\'); DROP TABLE figures; --\tż'

# Gives a table's rows as objects.
# shellcheck disable=SC2016 # these are jq's variables
RECORDS='def records: .columns as $names | .rows | map([$names, .] | transpose | map({(.[0]): .[1]}) | add);'

# answer FILTER COMMAND [ARGUMENT...]: a part of what a tracyd command prints, or its error.
answer() {
    local reply
    if reply=$("$TRACYD" "${@:2}" --json 2>&1); then jq -cr "$RECORDS $1" <<<"$reply"; else echo "$reply"; fi
}

# refusal COMMAND [ARGUMENT...]: what it prints if it fails.
refusal() {
    local output
    if output=$("$TRACYD" "$@" 2>&1); then echo "it succeeded"; else echo "$output"; fi
}

CHANGES='.changes | records | map("\(.name) \(.measure) \(.labels[0])") | sort | join(", ")'
COMMITS='.runs | records | map(.labels[0] | ltrimstr("commit=")) | join(" ")'
KNOWN_CHANGES="index calls commit=13, $AWKWARD added commit=04, parse p10 commit=09"

archive_nights() {
    local night
    # Not in their order, which must come from the captures.
    for night in 16 0{1..9} 1{0..5}; do
        "$TRACYD" archive "$RUNS/night-$night.json" project=nightly labels=commit="$night" labels=testbed=fast \
            "labels=countdown=$((100 - 10#$night * 6))" >/dev/null
    done
}

check_changes() {
    local night
    equal "the known changes, and not the freak night" "$(answer "$CHANGES" history project=nightly)" "$KNOWN_CHANGES"
    equal "the size of one, and the runs on each side" "$(answer '.changes | records[0] |
        [(.change_percent - 30 | fabs < 3), (.before / 100000 - 1 | fabs < 0.03), .runs_before, .runs_after]' \
        history project=nightly name=parse)" '[true,true,8,8]'
    equal "a threshold above it" "$(answer .change_count history project=nightly name=parse threshold_percent=40)" 0
    equal "the last runs alone" "$(answer "[.earlier_runs_left_out, ($CHANGES)]" history project=nightly last=7)" \
        '[9,"index calls commit=13"]'

    for night in 0{1..8}; do
        "$TRACYD" archive "$RUNS/slow-$night.json" project=nightly labels=commit="$night" labels=testbed=slow >/dev/null
    done
    equal "testbeds are not mixed" "$(answer "$CHANGES" history project=nightly)" \
        "${KNOWN_CHANGES/, parse/, $AWKWARD added commit=04, parse}"
    equal "and are named" "$(answer .judged_apart.rows history project=nightly)" \
        '[["fast",null,16,"wall"],["slow",null,8,"wall"]]'
}

check_runs_and_trends() {
    local fast=(project=nightly labels=testbed=fast)
    equal "runs are in the order of capture" "$(answer "$COMMITS" history "${fast[@]}" limit=3 offset=1)" "15 14 13"
    equal "or of a label, by its number" "$(answer "$COMMITS" history "${fast[@]}" order_by=countdown limit=2)" "01 02"
    contains "which all must have" "$(refusal history project=nightly order_by=countdown)" 'no label "countdown"'
    equal "a trend, in pages" "$(answer '.runs | [.next_offset, (records[] | [.count, (.median_ns / 1000 |
        if . - 130 | fabs < 4 then 130 elif . - 100 | fabs < 4 then 100 else . end)])]' \
        history "${fast[@]}" name=parse offset=7 limit=2)" '[9,[40,130],[40,100]]'
    equal "a histogram" "$(answer '.runs | records[0].histogram' history "${fast[@]}" name=render histograms=true \
        labels=commit=01)" 1835008:10
    equal "what a run lacks is null" "$(answer '.runs | records[0] | [.cpu_median_ns, .peak_bytes]' \
        history "${fast[@]}" name=parse)" '[null,null]'
    contains "a misspelt zone" "$(refusal history project=nightly name=prase)" 'Did you mean "parse"'
    contains "a misspelt project" "$(refusal history project=nihgtly)" 'Did you mean "nightly"'
    contains "a label that no run has" "$(refusal history project=nightly labels=testbed=x)" testbed=x
}

check_text_stays_text() {
    local project=$'o\'); DROP TABLE run_log; -- \\ `ż`' label=$'k\'=a"\\N, b=c%20&d'
    equal "an awkward project and label come back" "$(answer '.project, .labels[]' archive "$RUNS/odd.json" \
        "project=$project" "labels=$label")" "$project"$'\n'"$label"
    equal "and choose their run" "$(answer .run_count history "project=$project" "labels=$label")" 1
    equal "an awkward zone has its trend" "$(answer '.runs | records[0].name' history project=nightly \
        "name=$AWKWARD")" "$AWKWARD"
    contains "a label needs a value" "$(refusal archive "$RUNS/odd.json" project=x labels=commit=)" "no value"
    contains "and one line" "$(refusal archive "$RUNS/odd.json" project=x labels=$'a=b\nc=d')" "line break"
}

check_compare() {
    local verdict='[.verdict, (records | map(select(.verdict == "slower") | .name))]'
    "$TRACYD" archive "$RUNS/night-09.json" project=gate labels=branch=main >/dev/null
    contains "a run is not its own base" "$(refusal compare "$RUNS/night-09.json" base_project=gate)" itself
    for night in 06 07 08; do
        "$TRACYD" archive "$RUNS/night-$night.json" project=gate labels=branch=main >/dev/null
    done
    equal "a change in the latest run" "$(answer '.changes | records | map([.name, .runs_after])' history project=gate)" \
        '[["parse",1]]'
    equal "the last runs as a base" "$(answer "$verdict" compare "$RUNS/night-09.json" base_project=gate \
        base_labels=branch=main base_last=3)" '["regression",["parse"]]'
    equal "only the last one" "$(answer "$verdict" compare "$RUNS/night-10.json" base_project=gate base_last=1)" \
        '["no_change",[]]'
    contains "a base of several testbeds" "$(refusal compare "$RUNS/odd.json" base_project=nightly base_last=20)" \
        "several testbeds"
}

check_captures() {
    local first path copy=$SCRATCH/copy.tracy
    cp "$DATA/game-0.14.0.tracy" "$copy"
    first=$(answer . archive "$copy" project=game labels=commit=a labels=branch=main)
    path=$(jq -r .path <<<"$first")
    rm "$copy"
    equal "archiving again gives the same run" "$(answer '[.path, .already_archived, .labels]' \
        archive "$DATA/game-0.14.0.tracy" project=game labels=commit=b)" "[\"$path\",true,[\"branch=main\",\"commit=b\"]]"
    equal "and no second one" "$(answer .run_count history project=game)" 1
    equal "frames, GPU zones and memory are summed up" "$(answer '.runs | records | map(.subject) | unique |
        . - ["functions"]' history project=game name=a limit=1000)" '["frames","gpu_zones","memory","zones"]'
    equal "stored summaries compare as the capture does" \
        "$(answer '[.rows, .others.rows] | map(sort)' compare "$DATA/game-slow.tracy" base_project=game)" \
        "$(answer '[.rows, .others.rows] | map(sort)' compare "$DATA/game-0.14.0.tracy" "$DATA/game-slow.tracy")"

    mkdir -p "$SCRATCH/allowed"
    start_server --allowed-dirs "$SCRATCH/allowed" --disk-quota-mb 0.01
    cp "$DATA/game-0.14.0.tracy" "$SCRATCH/allowed/original.tracy"
    load "$SCRATCH/allowed/original.tracy" original
    load "$path" archived
    same_answers original archived
    equal "a loaded run is the same run" "$(ask archive '{"instance_id": "archived", "project": "game"}' .path)" "$path"
    equal "deleting it unloads it" "$(ask delete_capture "{\"path\": \"$path\"}" '.unloaded // .')" '["archived"]'
    contains "it no longer loads" "$(call load_capture "{\"path\": \"$path\"}")" "was deleted"
    equal "nor is it listed" "$(ask history '{"project": "game"}' .error.code)" not_found
    equal "nor deleted twice" "$(ask delete_capture "{\"path\": \"$path\"}" .error.code)" not_found
    equal "no file of it is left" "$(find "$TRACYD_HISTORY_DIR" -name "${path#history://}*")" ""
    equal "it can be archived anew" "$(ask archive '{"instance_id": "original", "project": "game"}' \
        '[.path, .already_archived, .labels]')" "[\"$path\",false,[]]"
    equal "a path that is no run's" "$(ask load_capture '{"path": "history://../../x"}' .error.code)" invalid_argument
    stop_server
}

check_many_writers() {
    local night writers=()
    for night in 01 02 03 01 02 03; do
        "$TRACYD" archive "$RUNS/night-$night.json" project=crowd >/dev/null &
        writers+=($!)
    done
    for night in "${writers[@]}"; do check "a writer among others" wait "$night"; done
    equal "each capture is there once" "$(answer '.runs | records | map(.count)' history project=crowd name=parse)" \
        '[40,40,40]'
}

history_suite() {
    equal "a new history is empty" "$(answer .projects.rows history)" '[]'
    archive_nights
    check_changes
    check_runs_and_trends
    check_text_stays_text
    check_compare
    check_captures
    check_many_writers
    equal "the projects" "$(answer '.projects.rows | map(.[1])' history)" '[3,1,4,24,1]'
}
