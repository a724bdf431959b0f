/* What particular programs write: GPU work, summaries, flows and samples. */
#include "import/loading.h"
#include "support/capture_files.h"

#include <inttypes.h>

static const char pytorch[] =
    "{'deviceProperties':[{'id':1,'name':'Model X'}],'traceEvents':["
    "{'ph':'X','cat':'kernel','name':'late','pid':1,'tid':7,'ts':50,'dur':5,"
    " 'args':{'device':1,'stream':7,'correlation':12}},"
    "{'ph':'X','cat':'user_annotation','name':'ProfilerStep#3','pid':40,'tid':41,'ts':0,'dur':90},"
    "{'ph':'X','cat':'cuda_runtime','name':'launch','pid':40,'tid':41,'ts':10,'dur':2,"
    " 'args':{'correlation':12}},"
    "{'ph':'s','cat':'ac2g','name':'ac2g','id':12,'pid':40,'tid':41,'ts':10},"
    "{'ph':'X','cat':'kernel','name':'early','pid':1,'tid':7,'ts':20,'dur':31,"
    " 'args':{'device':1,'stream':7,'correlation':12}},"
    "{'ph':'X','cat':'Memcpy','name':'copy','pid':1,'tid':'stream 9','ts':30,'dur':1,"
    " 'args':{'device':1,'stream':9,'correlation':5}},"
    "{'ph':'X','cat':'gpu_memset','name':'fill','pid':0,'tid':3,'ts':31,'dur':1,"
    " 'args':{'correlation':6}},"
    "{'ph':'X','cat':'kernel','name':'linux','pid':40,'tid':41,'ts':60,'dur':1},"
    "{'ph':'X','cat':'gpu_user_annotation','name':'ProfilerStep#3','pid':1,'tid':7,'ts':20,'dur':"
    "35},"
    "{'ph':'M','name':'process_labels','pid':40,'args':{'labels':'CPU'}},"
    "{'ph':'M','name':'process_labels','pid':2,'args':{'labels':'GPU 2'}},"
    "{'ph':'M','name':'thread_name','pid':1,'tid':7,'args':{'name':'stream 7'}},"
    "{'ph':'X','cat':'Trace','name':'PyTorch Profiler (0)','pid':'Spans','tid':'P','ts':0,'dur':99}"
    "]}";

static const char pytorch_work[] =
    "0.3: gpu_memset/fill@31000+1000\n"
    "1.7: kernel/early@20000+31000<41@10000+2000 kernel/late@50000+5000<41@10000+2000\n"
    "1.9: gpu_memcpy/copy@30000+1000";

static const char *sections_of(const Trace *trace)
{
    Buffer out = {.budget = test_budget};
    const Table *sections = trace_process_table(trace, 0, TABLE_SECTIONS);
    const Table *names = trace_process_table(trace, 0, TABLE_SECTION_CATEGORIES);
    for (uint64_t row = 0; row < sections->end; row++) {
        uint64_t category = (uint64_t)table_get(sections, row, SECTION_CATEGORY) - 1;
        buffer_printf(&out, "%s/%s@%" PRId64 "+%" PRId64 ";",
                      trace_name(trace, table_get(names, category, CATEGORY_NAME)),
                      trace_name(trace, table_get(sections, row, SECTION_TEXT)),
                      table_get(sections, row, SECTION_TS), table_get(sections, row, SECTION_DUR));
    }
    return buffer_text(&out);
}

static void check_pytorch(Trace *trace)
{
    ck_assert(trace->processes.count == 1 && trace->processes.items[0].pid == 40);
    ck_assert_str_eq(gpu_work_of(trace), pytorch_work);
    ck_assert_str_eq(sections_of(trace), "summary/PyTorch Profiler (0)@0+99000;"
                                         "gpu_user_annotation/ProfilerStep#3@20000+35000;");
    const FrameSet *steps = vec_last(&trace->frame_sets);
    ck_assert_str_eq(trace_name(trace, steps->name), "ProfilerStep");
    ck_assert_uint_eq(table_count(trace_table(trace, steps->frames)), 1);
    ck_assert_int_eq(frame_duration(trace, steps, 0), 90000);
    ck_assert_str_eq(zones_of(trace), "???: ProfilerStep#3@0+90000"
                                      " .launch@10000+2000{\"correlation\":12} .linux@60000+1000");
}

START_TEST(reads_pytorch)
{
    Trace *trace = load_loose(pytorch);
    ck_assert(trace->threads.count == 1 && trace->processes.items[0].origin == ORIGIN_CHROME);
    ck_assert_str_eq(trace_name(trace, trace->processes.items[0].label), "CPU");
    ck_assert_str_eq(trace_name(trace, trace->gpu_contexts.items[1].name),
                     "GPU 1 stream 7 (Model X)");
    ck_assert_mem_eq(trace->processes.items[0].oddities, (uint64_t[ODDITY_COUNT]){0},
                     ODDITY_COUNT * sizeof(uint64_t));
    check_pytorch(trace);
}

START_TEST(gpu_work_survives_a_save_and_an_export)
{
    check_pytorch(round_trip(load_loose(pytorch), &NO_FILTER));
    Trace *trace = saved_and_loaded(load_loose(pytorch));
    ck_assert_str_eq(gpu_work_of(trace), pytorch_work);
    trace_release(trace);
}

#define LAUNCH(pid, ts, number) \
    "{'ph':'X','name':'l','pid':" #pid ",'tid':" #pid ",'ts':" #ts ",'dur':1," \
    "'args':{'correlation':" #number "}},"
#define KERNEL(device, ts, number) \
    "{'ph':'X','cat':'kernel','name':'k','pid':" #device ",'ts':" #ts ",'dur':1," \
    "'args':{'stream':7,'correlation':" #number "}},"

/* Two ranks in one file use the same numbers. */
START_TEST(a_launch_is_sought_in_its_own_process)
{
    /* clang-format off */
    Trace *trace = load_loose("[" LAUNCH(10, 0, 1) LAUNCH(20, 1, 1) LAUNCH(20, 2, 2) LAUNCH(10, 3, 3)
        KERNEL(0, 5, 1) KERNEL(0, 6, 3) KERNEL(1, 5, 1) KERNEL(1, 6, 2) KERNEL(2, 5, 1) "]");
    /* clang-format on */
    ck_assert_str_eq(gpu_work_of(trace),
                     "0.7: kernel/k@5000+1000<10@0+1000 kernel/k@6000+1000<10@3000+1000\n"
                     "1.7: kernel/k@5000+1000<20@1000+1000 kernel/k@6000+1000<20@2000+1000\n"
                     "2.7: kernel/k@5000+1000");
    ck_assert(trace->processes.count == 2 && trace->gpu_contexts.items[1].process == 1);
    trace_release(trace);
}

/* However far they cross, they are on one thread, and Python's frames give way. */
START_TEST(pytorch_counts_no_time_twice)
{
    Trace *trace = load_loose("[{'ph':'X','cat':'user_annotation','name':'one','ts':0,'dur':1000},"
                              "{'ph':'X','cat':'python_function','name':'step','ts':900,'dur':600},"
                              "{'ph':'X','cat':'user_annotation','name':'two','ts':1200,'dur':900},"
                              "{'ph':'X','cat':'cpu_op','name':'op','ts':1300,'dur':100}]");
    ck_assert_uint_eq(oddities_of(trace, ODDITY_CROSSING_TRIMMED), 1);
    ck_assert_str_eq(
        zones_of(trace),
        "???: one@0+1000000 .step@900000+100000 two@1200000+900000 .op@1300000+100000");
}

START_TEST(reads_early_pytorch_and_its_rank)
{
    Trace *trace = load_loose(
        "{'distributedInfo':{'backend':'nccl','rank':3},'traceEvents':["
        "{'ph':'X','cat':'Kernel','name':'k','pid':0,'tid':'stream 7','ts':5,'dur':1,"
        " 'args':{'device':0,'stream':7,'correlation':1}},"
        "{'ph':'f','cat':'async','name':'launch','id':1,'pid':0,'tid':'stream 7','ts':5},"
        "{'ph':'X','cat':'Runtime','name':'run','pid':9,'tid':'9','ts':1,'dur':1,"
        " 'args':{'correlation':1}},"
        "{'ph':'s','cat':'async','name':'launch','id':1,'pid':9,'tid':9,'ts':1},"
        "{'ph':'M','name':'process_labels','pid':9,'args':{'labels':'CPU'}},"
        "{'ph':'X','cat':'Trace','name':'PyTorch Profiler (0)','pid':'Traces','ts':0,'dur':9}]}");
    ck_assert(trace->processes.count == 1 && trace->threads.count == 1);
    ck_assert_str_eq(trace_name(trace, trace->processes.items[0].label), "rank 3");
    ck_assert_str_eq(sections_of(trace), "summary/PyTorch Profiler (0)@0+9000;");
    ck_assert_str_eq(gpu_work_of(trace), "0.7: kernel/k@5000+1000<9@1000+1000");
    ck_assert_uint_eq(trace_count(trace, TABLE_LINKS), 0);
    trace = round_trip(trace, &NO_FILTER);
    ck_assert_str_eq(trace_name(trace, trace->processes.items[0].label), "rank 3");
}

START_TEST(clang_totals_are_sections)
{
    Trace *trace = load_loose(
        "[{'ph':'X','name':'Total cost','tid':1,'ts':1,'dur':9},"
        "{'ph':'X','name':'Total Parse','tid':2,'ts':0,'dur':7,'args':{'count':1,'avg ms':0}},"
        "{'ph':'C','name':'actions','ts':1,'args':{}}]");
    ck_assert(trace->threads.count == 1 && !trace->warning[0]);
    ck_assert_str_eq(sections_of(trace), "summary/Total Parse@0+7000;");
    ck_assert_str_eq(zones_of(trace), "???: Total cost@1000+9000");
}

static const char flows[] = "[{'ph':'f','cat':'ipc','name':'send','id':1,'pid':2,'tid':3,'ts':9},"
                            "{'ph':'t','cat':'ipc','name':'send','id':1,'pid':1,'tid':2,'ts':5},"
                            "{'ph':'s','cat':'ipc','name':'send','id':1,'pid':1,'tid':1,'ts':0},"
                            "{'ph':'s','cat':'ipc','name':'send','id':2,'pid':1,'tid':1,'ts':1},"
                            "{'ph':'X','name':'post','bind_id':'0xa','flow_out':true,"
                            " 'pid':1,'tid':1,'ts':2,'dur':1},"
                            "{'ph':'X','name':'run','bind_id':'0xa','flow_in':true,"
                            " 'pid':1,'tid':2,'ts':7,'dur':1}]";

static void check_links(Trace *trace)
{
    Buffer out = {.budget = test_budget};
    const Table *links =
        trace_process_table(trace, trace->processes.items[0].pid == 1 ? 0 : 1, TABLE_LINKS);
    for (uint64_t row = 0; row < links->end; row++) {
        int64_t link[TABLE_MAX_COLUMNS];
        table_get_row(links, row, link);
        buffer_printf(&out, "%s %" PRIu64 "@%" PRId64 ">%" PRIu64 "@%" PRId64 "%s;",
                      trace_name(trace, link[LINK_NAME]),
                      trace->threads.items[link[LINK_THREAD]].tid, link[LINK_TS],
                      trace->threads.items[link[LINK_TO_THREAD]].tid, link[LINK_TO_TS],
                      link[LINK_TO_NEXT] ? " next" : "");
    }
    ck_assert_str_eq(buffer_text(&out),
                     "send 1@0>2@5000;post 1@2000>2@7000;send 2@5000>3@9000 next;");
    trace_release(trace);
}

START_TEST(flows_become_links)
{
    Trace *trace = load_loose(flows);
    ck_assert_uint_eq(oddities_of(trace, ODDITY_SKIPPED_FLOW), 1);
    check_links(trace_retain(trace));
    check_links(round_trip(trace, &NO_FILTER));
}

#define NODE(id, name, more) "{'id':" #id ",'callFrame':{'functionName':'" name "'" more
#define F_NODE NODE(2, "f", ",'url':'a.js','lineNumber':4}")

/* clang-format off */
static const char *const profiles[][2] = {
    {"{'nodes':[" NODE(1, "(root)", "},'children':[2,4]},") F_NODE ",'children':[3]},"
         NODE(3, "", "}},") NODE(4, "(idle)", "}}],")
     "'startTime':100,'endTime':200,'samples':[3,4,2,3],'timeDeltas':[0,10,20,-5]}",
     "0: (anonymous)<f(a.js:5)@0 (anonymous)<f(a.js:5)@25000 f(a.js:5)@30000"},
    /* Chunks come from another thread, and in any order. */
    {"[{'ph':'P','name':'ProfileChunk','id':'0x1','tid':9,'ts':300,'args':{'data':{"
         "'cpuProfile':{'nodes':[" NODE(3, "g", "},'parent':2}") "],'samples':[3]},'timeDeltas':[7]}}},"
     "{'ph':'P','name':'Profile','id':'0x1','tid':5,'ts':101,'args':{'data':{'startTime':100}}},"
     "{'ph':'P','name':'ProfileChunk','id':'0x1','tid':9,'ts':200,'args':{'data':{"
         "'cpuProfile':{'nodes':[" F_NODE "}],'samples':[2,8]},'timeDeltas':[1,2]}}},"
     "{'ph':'P','name':'ProfileChunk','id':'0x2','tid':9,'ts':200,'args':{'data':{"
         "'cpuProfile':{'nodes':[" F_NODE "}],'samples':[2]},'timeDeltas':[1]}}}]",
     "5: f(a.js:5)@0 g<f(a.js:5)@9000"},
    {"{'traceEvents':[{'ph':'P','name':'cycles','pid':1,'tid':6,'ts':4,'sf':1},{'ph':'X','name':'\\'}],"
     "'samples':[{'tid':6,'ts':2,'sf':'b'},{'tid':7,'ts':3,'sf':'1'}],"
     "'stackFrames':{'b':{'name':'g','parent':'1'},'1':{'name':'f','category':'lib'}}}",
     "6: g<f@0 f@2000\n7: f@1000"},
    /* The early form, whose start is in seconds and whose lines count from 1. */
    {"{'head':{'functionName':'(root)','id':1,'children':[{'functionName':'f','url':'a.js',"
         "'lineNumber':5,'children':[{'functionName':'g','lineNumber':0,'id':3}],'id':2}]},"
     "'startTime':7,'samples':[3,2,3],'timestamps':[7000100,7000110,7000130]}",
     "0: g<f(a.js:5)@0 f(a.js:5)@10000 g<f(a.js:5)@30000"},
};
/* clang-format on */

START_TEST(reads_samples)
{
    Trace *trace = load_loose(profiles[_i][0]);
    ck_assert(!trace->partial && trace->processes.count == 1);
    ck_assert_str_eq(samples_of(trace, TABLE_SAMPLES), profiles[_i][1]);
    ck_assert_uint_eq(trace->callstacks.count, 1 + 2);
    ck_assert_uint_eq(oddities_of(trace, ODDITY_SKIPPED_SAMPLE), ((uint64_t[]){1, 2, 0, 0})[_i]);
    trace = saved_and_loaded(trace);
    ck_assert_uint_eq(trace_count(trace, TABLE_SAMPLES), _i == 1 ? 2 : 3);
    trace_release(trace);
}

static void check_chunks(Trace *trace)
{
    ck_assert_str_eq(samples_of(trace, TABLE_SAMPLES), profiles[1][1]);
    trace_release(trace);
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(from_loose(pytorch), check_pytorch);
    fail_each_allocation(from_loose(flows), check_links);
    fail_each_allocation(from_loose(profiles[1][0]), check_chunks);
}

START_TEST(any_format_may_be_gzipped)
{
    Trace *trace = saved_and_loaded(load_loose(pytorch));
    Buffer file = file_bytes(scratch_path("saved.tracy")), packed = gzip(&file);
    trace_release(trace);
    size_t before = budget_used(test_budget);
    trace = try_bytes(packed.data, packed.size, test_budget);
    assert_ok(trace, &error);
    ck_assert(!trace->partial && trace_count(trace, TABLE_GPU_ZONES) == 4);
    trace_release(trace);
    ck_assert_uint_eq(budget_used(test_budget), before);

    packed.data[packed.size - 6] ^= 1;
    ck_assert(!try_bytes(packed.data, packed.size, test_budget) && error.code == ERROR_DAMAGED);
    packed = gzip(&(Buffer){.data = (char[]){"a log"}, .size = 5});
    ck_assert(!try_bytes(packed.data, packed.size, test_budget));
    ck_assert(error.code == ERROR_NOT_A_CAPTURE && strstr(error.message, "is not a capture"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_pytorch);
    tcase_add_test(tests, gpu_work_survives_a_save_and_an_export);
    tcase_add_test(tests, a_launch_is_sought_in_its_own_process);
    tcase_add_test(tests, pytorch_counts_no_time_twice);
    tcase_add_test(tests, reads_early_pytorch_and_its_rank);
    tcase_add_test(tests, clang_totals_are_sections);
    tcase_add_test(tests, flows_become_links);
    tcase_add_loop_test(tests, reads_samples, 0, COUNT_OF(profiles));
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, any_format_may_be_gzipped);
}
