#!/usr/bin/env bash
# Hot lines, trees of samples, growth and churn in a real capture of pipeline.cpp. The count of 3686
# samples at line 71 is upstream's.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# of INSTANCE TOOL ARGUMENTS FILTER: the arguments are the inside of an object.
of() { ask "$2" "{\"instance_id\":\"$1\"${3:+,$3}}" ".error.message // ($4)"; }
found() { of run overview '' ".findings[] | select(.kind == \"$1\") | $2"; }

mkdir "$SCRATCH/allowed" "$SCRATCH/other"
start_server --allowed-dirs "$DATA:$SCRATCH/allowed"
load "$DATA/waits/pipeline.tracy" run
load "$DATA/waits/pipeline-untimed.tracy" untimed

equal "the hot line of a zone" "$(of run hot_lines '"zone":"merge"' '.rows[0] | [.[0], .[2], .[4], .[7]]')" \
    '["find_slot",71,3686,"merge"]'
contains "has its source" "$(of run hot_lines '"function":"find_slot"' '.rows[0][9]')" "keys[i] == key"
contains "and where it was inlined" "$(of run hot_lines '"zone":"merge"' '.rows[0][8][0]')" \
    "merge_batch (pipeline.cpp:82)"
contains "missing machine code is said" "$(of run hot_lines '"disassembly":true' .disassembly.note)" \
    "no machine code"
contains "source_root keeps to the allowed folders" \
    "$(of run hot_lines "\"source_root\":\"$SCRATCH/other\"" .)" "outside the folders"
contains "and must be a folder" \
    "$(of run hot_lines "\"source_root\":\"$DATA/waits/pipeline.tracy\"" .)" "must be a folder"

total=$(of run hot_lines '"zone":"merge"' .samples)
equal "a zone's tree has the same samples, on one thread" \
    "$(of run call_tree '"zone":"merge"' '[.samples, .threads.rows[][2]]')" "[$total,$total]"
equal "the threads follow a name" \
    "$(of run call_tree '"source":"samples","name":"burn"' '.samples - ([.threads.rows[][2]] | add) >= 0 and
        ([.threads.rows[][3]] | any | not)')" true
equal "a node has its own line" \
    "$(of run call_tree '"zone":"merge","direction":"bottom_up"' '[.rows[0:2][][-1]]')" \
    '["pipeline.cpp:71","pipeline.cpp:82"]'
equal "what only follows a call is no caller" \
    "$(of run call_tree '"source":"samples","name":"score","direction":"bottom_up"' '.rows[1][1]')" main
kernel_names='[.rows[] | select(.[-1] == "<kernel>")[1] | startswith("[kernel]")] | unique'
equal "the kernel is folded" "$(of run call_tree '"source":"samples"' "$kernel_names")" "[true]"
equal "unless asked" "$(of run call_tree '"source":"samples","keep_kernel":true' "$kernel_names")" "[false]"
equal "no node is at 0%" "$(of run call_tree '"source":"samples"' '[.rows[][2]] | min > 0')" true

equal "samples without times are counted" "$(of untimed hot_lines '' '.rows[0] | [.[0], .[7]]')" '["burn",null]'
for tool in hot_lines call_tree; do
    contains "but $tool cannot select them" "$(of untimed $tool '"zone":"merge"' .)" TRACY_TIMER_FALLBACK
done
equal "the overview of a range does without them" "$(of untimed overview '"from_ns":1' .state)" loaded

stack='.rows[0][.columns | index("callstack")]'
contains "growth that is freed at exit" "$(of run memory_report '"show":"growth"' "${stack}[0]")" "remember ("
contains "churn" "$(of run memory_report '"show":"churn"' "${stack}[0]")" "pipeline.cpp:122"
equal "of 200 strings in each of 60 frames" "$(of run memory_report '"show":"churn"' '.rows[0][2]')" 12000
contains "the library's frames on request" \
    "$(of run memory_report '"show":"all","keep_library":true,"frames":1' "$stack")" '"operator new'
equal "the pool's plot has its peak" "$(of run plots '"name":"Memory pool default"' '[.rows[][1]] | max')" \
    "$(of run memory_report '' '.pools.rows[0][3]')"

contains "the overview has the hot line" "$(found hot_line .summary)" "'find_slot' at pipeline.cpp:71"
contains "the growth" "$(found growth '[.summary, .next.arguments.show]')" "'remember' at pipeline.cpp:130"
contains "and the churn" "$(found churn .summary)" "'format_rows' at pipeline.cpp:122"
finish
