#!/usr/bin/env bash
# gpu_report, overview and explain_frame on PyTorch traces whose figures are known.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../../support/lib.sh"

# report TOOL ARGUMENTS FILTER: asks about $trace. `first` is a table's first row, by column.
report() {
    ask "$1" "{\"instance_id\":\"$trace\"${2:+,$2}}" \
        "def first: [.columns, .rows[0]] | transpose | map({(.[0]): .[1]}) | add; .error.message // ($3)"
}

# write_trace NAME EVENTS: the events are a jq expression, with times in microseconds.
write_trace() {
    trace=$1
    jq -n 'def cpu(cat; name; ts; dur): {ph: "X", cat: cat, name: name, ts: ts, dur: dur, pid: 9, tid: 9};
        def op(name; ts; dur): cpu("cpu_op"; name; ts; dur);
        def api(name; ts; dur): cpu("cuda_runtime"; name; ts; dur);
        def work(name; stream; launch; ts; dur):
            (api("cudaLaunchKernel"; launch; 5) | .args.correlation = launch + 1),
            {ph: "X", cat: "kernel", name: name, ts: ts, dur: dur, pid: 0, tid: stream,
             args: {device: 0, stream: stream, correlation: (launch + 1), grid: [stream, 2, 1]}};
        {traceEvents: ['"$2"']}' >"$SCRATCH/$1.json"
    load "$SCRATCH/$1.json" "$1"
}

start_server
write_trace starved 'op("aten::mm"; 0; 20), work("gemm"; 7; 5; 15; 100), work("gemm"; 7; 12; 117; 83),
    op("load batch"; 100; 9000), work("void ns::add<float>(" + "int, " * 50 + "int)"; 7; 9190; 9200; 100),
    work("ncclAllReduce"; 8; 9200; 9250; 150), work("relu"; 7; 9210; 9900; 50),
    op("aten::item"; 9300; 700), api("cudaStreamSynchronize"; 9350; 610)'
equal "totals" "$(report gpu_report '' '[.bound_by, .busy_ns, .cpu_wait_ns]')" '["cpu",433000,610000]'
equal "idle time by cause" "$(report gpu_report '' '.devices | first |
    [.idle_ns, .late_launch_ns, .dependency_ns, .turnaround_ns, .outside_ns]')" \
    '[9567000,9000000,500000,2000,65000]'
equal "overlap" "$(report gpu_report '' '.devices | first |
    [.compute_ns, .communication_ns, .communication_overlap_ns]')" '[333000,150000,50000]'
equal "a queue waits longer than its device" \
    "$(report gpu_report '"show":"queues"' 'first | [.busy_ns, .dependency_ns]')" '[333000,600000]'
equal "the longest gap" "$(report gpu_report '' '.gaps | first | [.dur, .cause, .doing, .doing_ns]')" \
    '[9000000,"late_launch","load batch",8900000]'
equal "the wait" "$(report gpu_report '' '.waits | first | [.caller, .gpu_busy_ns]')" '["aten::item",100000]'
equal "the top kernel" "$(report gpu_report '' '.rows[0][:7]')" \
    '["gemm","compute",2,183000,100000,"aten::mm",183000]'
equal "a range cuts work and waits" \
    "$(report gpu_report '"from_ns":9380000,"to_ns":9910000' '[.busy_ns, .cpu_wait_ns]')" '[30000,530000]'
equal "a range without work" "$(report gpu_report '"from_ns":300000,"to_ns":400000' '[.busy_ns, .bound_by]')" \
    '[0,null]'
equal "the overview leads with it" "$(report overview '' '.findings[0] | [.kind, .bound_by, .next.tool]')" \
    '["gpu_underused","cpu","gpu_report"]'

short='"gpu":true,"name":"add<float>..."'
equal "a short name picks its zone" "$(report zone_stats "$short" '[.rows[][0]]')" '["add<float>..."]'
contains "whole names" "$(report find_zones "$short"',"full_names":true' '.rows[0][1]')" "void ns::add"
id=$(report find_zones "$short" '.rows[0][0]')
equal "a kernel's grid" "$(report zone_detail "\"zone_id\":$id" .args)" '{"grid":[7,2,1]}'

figures='[.busy_ns, .devices.rows, .waits.rows[0][:6], [.rows[][:7]]]'
before=$(report gpu_report '' "$figures")
report save_trace "\"path\":\"$SCRATCH/saved.tracy\",\"async_mode\":false" . >/dev/null
load "$SCRATCH/saved.tracy" saved
trace=saved
equal "a saved trace has the same figures" "$(report gpu_report '' "$figures")" "$before"
equal "and arguments" "$(report zone_detail "\"zone_id\":$id" .args)" '{"grid":[7,2,1]}'

# Ten steps of 10 ms, which wait for their kernel. EXTRA lengthens the seventh.
steps() {
    # shellcheck disable=SC2016
    echo 'range(10) as $i | ($i * 10000 + (if $i > 6 then 20000 else 0 end)) as $ts |
        (if $i == 6 then 20000 else 0 end) as $extra | (if '"$1"' then 0 else $extra end) as $late |
        cpu("user_annotation"; "ProfilerStep#\($i + 100)"; $ts; 10000 + $extra),
        op("load batch"; $ts + 10; 100 + $late),
        work("gemm"; 7; $ts + $late + 200; $ts + $late + 210; 9000 + $extra - $late),
        api("cudaDeviceSynchronize"; $ts + $late + 210; 9010 + $extra - $late)'
}
write_trace slow_kernel "$(steps true)"
equal "a busy GPU is no problem" "$(report overview '' '.findings[] | select(.bound_by) | [.kind, .bound_by]')" \
    '["gpu","gpu"]'
summary=$(report explain_frame '' .summary)
contains "the step is named" "$summary" "('ProfilerStep#106') took 30.0 ms"
contains "a slow kernel is the cause" "$summary" "'gemm' grew most: 29.0 ms, typically 9.00 ms"
contains "in the overview too" "$(report overview '' '.findings[0].summary')" "The cause is on the GPU"

write_trace slow_loader "$(steps false)"
contains "a slow loader is the cause" "$(report explain_frame '' .summary)" "The cause is 'load batch'"
equal "steps have a typical self time" \
    "$(report explain_frame '' '.rows[] | select(.[0] == "ProfilerStep#106")[1]')" 0

call group '{"instance_ids":["slow_kernel","slow_loader"],"alias":"ranks"}' >/dev/null
trace=ranks
equal "each rank has its own GPU 0" "$(report gpu_report '' '[.busy_ns, .devices.total_rows]')" '[200000000,2]'

finish
