/* Exports with the tables and columns of real ones, made here so that the right answers are known.
 */
#include "import/loading.h"

#include <sqlite3.h>

/* The global ids of the processes 100 and 200 on machine 1. Add a tid for that of a thread. */
#define P100 "((1 << 48) + (100 << 24))"
#define P200 "((1 << 48) + (200 << 24))"

#define STRINGS \
    "CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);" \
    "INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'add'), (3, 'void " \
    "add<int>()')," \
    " (4, 'read'), (5, 'launcher'), (6, 'main'), (7, 'libc'), (8, 'PASSWORD=hunter2'), (9, " \
    "'mark');"

static const char export[] = STRINGS
    "CREATE TABLE EXPORT_META_DATA(name, value);"
    "INSERT INTO EXPORT_META_DATA VALUES ('EXPORT_SCHEMA_VERSION', '2.9.1');"
    "CREATE TABLE TARGET_INFO_SYSTEM_ENV(name, value);"
    "INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', 'PASSWORD=hunter2');"
    "CREATE TABLE TARGET_INFO_SESSION_START_TIME(utcEpochNs);"
    "INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (1700000000000000000);"
    "CREATE TABLE TARGET_INFO_GPU(id, name, cuDevice);"
    "INSERT INTO TARGET_INFO_GPU VALUES (0, 'Small', 1), (3, 'Big', 0);"
    "CREATE TABLE TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid);"
    "INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (3, 0, 200);"
    "CREATE TABLE PROCESSES(globalPid, pid, name);"
    "INSERT INTO PROCESSES VALUES (" P100 ", 100, 'train'), (1 << 24, 1, 'init');"
    "CREATE TABLE ThreadNames(nameId, priority, globalTid);"
    "INSERT INTO ThreadNames VALUES (5, 0, " P100 " + 101), (6, 0, " P100 " + 101),"
    " (6, 0, " P100 " + 102), (5, 0, " P200 " + 201);"
    "CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);"
    "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1010, 1015, " P100 " + 101, 1, 1),"
    " (1020, 1022, " P200 " + 201, 1, 1), ('soon', 1, " P200 " + 201, 2, 1);"
    "CREATE TABLE OSRT_API(start, end, globalTid, nameId);"
    "INSERT INTO OSRT_API VALUES (1011, 1012, " P100 " + 101, 4), (5, 5, " P100 ", 4);";

static const char more_of_export[] =
    "CREATE TABLE NVTX_EVENTS(start, end, eventType, text, globalTid, textId);"
    "INSERT INTO NVTX_EVENTS VALUES (1000, 1050, 59, 'aten::add, op_id = 7', " P100 " + 101, NULL),"
    " (1040, 1090, 60, 'load', " P100 " + 101, NULL), (1030, NULL, 34, NULL, " P100 " + 101, 9),"
    " (1000, NULL, 39, 'worker', " P200 " + 201, NULL), (0, NULL, 75, 'domain', " P100 ", NULL);"
    "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId,"
    " globalPid, demangledName, shortName);"
    "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (1030, 1040, 0, 7, 1, " P100 ", 3, 2),"
    " (1035, 1036, 0, 7, 1, " P200 ", 3, 2);"
    "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, streamId, correlationId,"
    " globalPid, copyKind);"
    "INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (1001, 1003, 0, 7, 9, " P100 ", 2);"
    "CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION(start, end);"
    "INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (1, 2), (3, 4);"
    "CREATE TABLE SAMPLING_CALLCHAINS(id, symbol, module, stackDepth);"
    "INSERT INTO SAMPLING_CALLCHAINS VALUES (1, 4, 7, 0), (2, 6, 7, 0), (1, 6, 7, 1);"
    "CREATE TABLE COMPOSITE_EVENTS(id, start, globalTid, cpuCycles);"
    "INSERT INTO COMPOSITE_EVENTS VALUES (2, 1005, " P100 " + 101, 1), (1, 1011, " P100
    " + 101, 1),"
    " (1, 1060, " P100 " + 101, 0);"
    "CREATE TABLE SCHED_EVENTS(start, cpu, isSchedIn, globalTid);"
    "INSERT INTO SCHED_EVENTS VALUES (1060, 2, 0, " P100 " + 101), (1000, 2, 1, " P100 " + 101),"
    " (1070, 3, 1, " P100 " + 101);";

static const char work[] = "0.7: gpu_memcpy/Memcpy DtoH@1+2 kernel/add@30+10<101@10+5\n"
                           "3.7: kernel/add@35+1<201@20+2";

static Buffer make_database(const char *sql, const char *more_sql)
{
    sqlite3 *db;
    ck_assert(sqlite3_open(":memory:", &db) == SQLITE_OK);
    ck_assert_msg(sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK &&
                      sqlite3_exec(db, more_sql, NULL, NULL, NULL) == SQLITE_OK,
                  "%s", sqlite3_errmsg(db));
    sqlite3_int64 size;
    unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);
    Buffer file = {.budget = test_budget};
    buffer_add(&file, bytes, (size_t)size);
    sqlite3_free(bytes);
    sqlite3_close(db);
    return file;
}

static Trace *try_file(Buffer file)
{
    return try_bytes(file.data, file.size, test_budget);
}

static void check_export(Trace *trace)
{
    assert_ok(trace, &error);
    const Process *first = trace->processes.items;
    ck_assert(trace->processes.count == 2 && first->pid == 100 && first->origin == ORIGIN_NSIGHT);
    ck_assert_str_eq(trace_name(trace, first->program), "train");
    ck_assert_int_eq(first->anchor.wall_ns, INT64_C(1700000000000001000));
    ck_assert_uint_eq(oddities_of(trace, ODDITY_SKIPPED_OTHER), 2);
    ck_assert_uint_eq(oddities_of(trace, ODDITY_MALFORMED_EVENT), 1);

    ck_assert_str_eq(gpu_work_of(trace), work);
    ck_assert_str_eq(trace_name(trace, trace->gpu_contexts.items[1].name), "GPU 3 stream 7 (Big)");
    const Table *kernels = trace_table(trace, trace->gpu_tracks.items[1].zones);
    const Site *site = &trace->sites.items[table_get(kernels, 0, GPU_SITE)];
    ck_assert_str_eq(trace_name(trace, site->function), "void add<int>()");

    ck_assert_str_eq(samples_of(trace, TABLE_SAMPLES), "101: main@5 read<main@11");
    ck_assert_str_eq(samples_of(trace, TABLE_SWITCH_SAMPLES), "101: read<main@60");
    const Table *stays = trace_thread_table(trace, 0, TABLE_SWITCHES);
    ck_assert(table_count(stays) == 2 && table_get(stays, 0, SWITCH_DUR) == 60);
    ck_assert(table_get(stays, 1, SWITCH_CPU) == 3 && table_get(stays, 1, SWITCH_DUR) == ABSENT);
    const Table *marks = trace_process_table(trace, 0, TABLE_MESSAGES);
    ck_assert_str_eq(trace_name(trace, table_get(marks, 0, MESSAGE_TEXT)), "mark");

    for (size_t i = 0; i < trace->strings.end; i++)
        ck_assert(!memmem(directory_at(&trace->strings, i)->data,
                          sizeof(StringBlock) + strings_block_size(&trace->strings, i), "hunter2",
                          strlen("hunter2")));
    ck_assert_str_eq(zones_of(trace),
                     "main: aten::add@0+50op_id = 7 .cudaLaunchKernel@10+5 ..read@11+1\n"
                     "worker: cudaLaunchKernel@20+2\n"
                     "main (async 1): load@40+50");
}

START_TEST(reads_every_table)
{
    Buffer file = make_database(export, more_of_export);
    check_export(try_file(file));
    check_export(try_file(gzip(&file)));
    /* The mark of a database that was last used with a write-ahead log. */
    file.data[18] = file.data[19] = 2;
    check_export(try_file(file));
}

START_TEST(gpu_work_survives_a_save_and_an_export)
{
    Buffer file = make_database(export, more_of_export);
    Trace *trace = _i ? saved_and_loaded(try_file(file)) : round_trip(try_file(file), &NO_FILTER);
    ck_assert_str_eq(gpu_work_of(trace), work);
    trace_release(trace);
}

START_TEST(work_of_no_process_goes_to_the_one_that_launched_it)
{
    Trace *trace = try_file(make_database(
        export,
        "CREATE TABLE CUPTI_ACTIVITY_KIND_MEMSET(start, end, deviceId, streamId,"
        " correlationId); INSERT INTO CUPTI_ACTIVITY_KIND_MEMSET VALUES (1030, 1034, 0, 7, 5);"
        "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET correlationId = 5 WHERE start = 1020"));
    ck_assert_str_eq(gpu_work_of(trace), "0.7: gpu_memset/Memset@20+4<201@10+2");
    ck_assert(trace->processes.count == 2 && trace->gpu_contexts.items[0].process == 1);
}

START_TEST(reads_graphs_and_the_calls_of_libraries)
{
    Trace *trace = try_file(make_database(
        STRINGS
        "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, streamId,"
        " correlationId, globalPid, graphId);"
        "INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (20, 50, 1, 7, 3, " P100 ", 2);"
        "CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);"
        "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1, 3, " P100 " + 101, 3, 1);",
        "CREATE TABLE CUDNN_EVENTS(start, end, globalTid, nameId);"
        "INSERT INTO CUDNN_EVENTS VALUES (0, 4, " P100 " + 101, 2);"
        "CREATE TABLE MPI_P2P_EVENTS(start, end, globalTid, textId);"
        "INSERT INTO MPI_P2P_EVENTS VALUES (5, 6, " P100 " + 101, 4);"
        "CREATE TABLE MPI_COLLECTIVES_EVENTS(start, end, globalTid, textId);"
        "INSERT INTO MPI_COLLECTIVES_EVENTS VALUES (7, 9, " P100 " + 101, 9);"));
    ck_assert_str_eq(gpu_work_of(trace), "1.7: kernel/CUDA graph 2@20+30<101@1+2");
    ck_assert_str_eq(zones_of(trace), "???: add@0+4 .cudaLaunchKernel@1+2 read@5+1 mark@7+2");
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(make_database(export, more_of_export), check_export);
}

START_TEST(says_why_it_refuses)
{
    ck_assert(!try_file(make_database("CREATE TABLE t(a)", "")));
    ck_assert(error.code == ERROR_NOT_A_CAPTURE && strstr(error.message, "StringIds"));
    ck_assert(!try_file(make_database(export, "UPDATE EXPORT_META_DATA SET value = '4.0.0'")));
    ck_assert(error.code == ERROR_UNSUPPORTED_VERSION && strstr(error.message, "4.0.0"));
    static const char report[] = "NVIDIA Tegra Profiler Report 2025";
    ck_assert(!try_bytes(report, sizeof report, test_budget));
    ck_assert(strstr(error.message, "nsys export --type sqlite"));

    Buffer file = make_database(export, more_of_export);
    for (size_t size = 100; size < file.size; size += 2039) {
        ck_assert(!try_bytes(file.data, size, test_budget));
        ck_assert_msg(error.code == ERROR_DAMAGED, "%s", error.message);
    }
}

START_TEST(runs_nothing_of_the_files_own)
{
    Trace *trace = try_file(make_database(
        STRINGS "CREATE VIEW OSRT_API AS WITH RECURSIVE c(start) AS (SELECT 1 UNION ALL"
                " SELECT start FROM c) SELECT start, 2 AS end, 5 AS globalTid FROM c;",
        "CREATE TABLE CUBLAS_EVENTS(start, end, globalTid, nameId AS (4));"
        "INSERT INTO CUBLAS_EVENTS VALUES (1, 2, 5)"));
    ck_assert_str_eq(zones_of(trace), "???: ???@0+1");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_every_table);
    tcase_add_loop_test(tests, gpu_work_survives_a_save_and_an_export, 0, 2);
    tcase_add_test(tests, work_of_no_process_goes_to_the_one_that_launched_it);
    tcase_add_test(tests, reads_graphs_and_the_calls_of_libraries);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, says_why_it_refuses);
    tcase_add_test(tests, runs_nothing_of_the_files_own);
}
