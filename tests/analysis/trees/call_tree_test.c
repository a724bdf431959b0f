#include "analysis/code/stacks.h"
#include "analysis/trees/call_tree.h"
#include "base/file.h"
#include "export/flame.h"
#include "support/zone_model.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { LOCATIONS = 40, DEPTH = 14 };

static uint64_t extend_path(uint64_t path, uint32_t location)
{
    return (path + location + 1) * UINT64_C(0x9e3779b97f4a7c15) ^ path >> 29;
}

/* The zone's locations in the order that the tree has them. `name` is "zone 1" or none. */
static size_t path_of(const Model *model, int64_t zone, const TreeOptions *options, uint32_t *path)
{
    uint32_t inner_first[DEPTH];
    size_t count = 0, size = 0;
    for (; zone >= 0; zone = model->zones.items[zone].parent)
        inner_first[count++] = model->zones.items[zone].site % LOCATIONS;
    for (size_t i = 0; i < count; i++) {
        uint32_t location = inner_first[options->bottom_up ? i : count - 1 - i];
        if (size ? options->keep_recursion || path[size - 1] != location
                 : !options->name || location == 1)
            path[size++] = location;
    }
    return size;
}

static void check_tree(const Model *model, const Scope *scope, const TreeOptions *options)
{
    Map totals = {0}, selves = {0}, counts = {0};
    int64_t whole = 0;
    for (size_t i = 0; i < model->zones.count; i++) {
        const ModelZone *zone = &model->zones.items[i];
        uint32_t path[DEPTH];
        size_t size = path_of(model, (int64_t)i, options, path);
        if (!size || zone->dur == ABSENT || !model_in_scope(zone, scope))
            continue;
        uint64_t key = 0;
        bool is_root = !options->name || zone->site % LOCATIONS == 1;
        for (size_t j = 0; j < size; j++) {
            key = extend_path(key, path[j]);
            *map_slot(test_budget, &totals, key) += (uint64_t)zone->self;
            *map_slot(test_budget, &counts, key) += options->bottom_up ? is_root : j + 1 == size;
        }
        *map_slot(test_budget, &selves, key) += (uint64_t)zone->self;
        whole += zone->self;
    }

    CallTree tree;
    assert_ok(call_tree_build(scope, options, &tree), scope->error);
    ck_assert_int_eq(tree.total, whole);
    ck_assert_uint_eq(tree.nodes.count, options->max_nodes);
    uint64_t keys[DEPTH + 1] = {0};
    int64_t accounted = tree.pruned, lightest = INT64_MAX;
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const TreeNode *node = &tree.nodes.items[i];
        uint64_t key = keys[node->depth + 1] = extend_path(keys[node->depth], node->label->line);
        ck_assert_int_eq(node->total, *map_slot(test_budget, &totals, key));
        ck_assert_int_eq(node->self, *map_slot(test_budget, &selves, key));
        ck_assert_int_eq(node->count, *map_slot(test_budget, &counts, key));
        map_remove(&totals, key);
        accounted += node->self + node->pruned;
        lightest = node->total < lightest ? node->total : lightest;
    }
    ck_assert_int_eq(accounted, whole);
    size_t position = 0, heavier = 0;
    for (const MapEntry *left_out; (left_out = map_next(&totals, &position));)
        heavier += (int64_t)left_out->value > lightest;
    ck_assert_uint_eq(heavier, 0);
    map_free(&totals);
    map_free(&selves);
    map_free(&counts);
}

/* There are more paths than one pass has room for, and enough zones for two workers. */
START_TEST(the_heaviest_paths_are_kept_with_exact_weights)
{
    Model *model = model_random(300000, LOCATIONS, DEPTH);
    Scope whole = model_finish(model), part = model_random_scope(model, whole);
    TreeOptions options = {
        .bottom_up = _i & 1, .keep_recursion = _i & 2, .max_nodes = 1500, .max_depth = 99};
    check_tree(model, &whole, &options);
    options.max_nodes = 100; /* so that some roots are done before others */
    check_tree(model, &whole, &options);
    options.max_nodes = 1500;
    options.name = "zone 1";
    check_tree(model, &part, &options);
}

static const char *outline(const Scope *scope, TreeOptions options)
{
    options.max_nodes = options.max_nodes ? options.max_nodes : 100;
    options.max_depth = options.max_depth ? options.max_depth : 100;
    CallTree tree;
    assert_ok(call_tree_build(scope, &options, &tree), scope->error);
    Buffer text = {.budget = test_budget};
    for (size_t i = 0; i < tree.nodes.count; i++) {
        const TreeNode *node = &tree.nodes.items[i];
        buffer_printf(&text, "%.*s%s=%" PRId64, (int)node->depth, ">>>>>>", node->label->name,
                      node->total);
        if (node->count)
            buffer_printf(&text, "x%" PRId64, node->count);
        buffer_add_text(&text, " ");
    }
    buffer_printf(&text, "hidden=%" PRId64, tree.profiler_samples);
    return buffer_text(&text);
}

START_TEST(deep_recursion_stays_small)
{
    Model *model = model_new();
    uint32_t a = model_site(model, "a", 1), b = model_site(model, "b", 2);
    for (int i = 0; i < 10000; i++, model->now++)
        model_begin(model, i >= 5000 && i % 2 == 0 ? b : a);
    while (model->open >= 0)
        model_end(model);
    Scope scope = model_finish(model);
    ck_assert_str_eq(outline(&scope, (TreeOptions){.max_depth = 2}),
                     "a=10000x5000 >b=5000x1 hidden=0");
    ck_assert_str_eq(outline(&scope, (TreeOptions){.bottom_up = true, .max_depth = 1}),
                     "a=7500x7500 b=2500x2500 hidden=0");
}

START_TEST(a_window_has_roots_whose_ancestors_are_gone)
{
    Model *model = model_new();
    model_begin(model, model_site(model, "old", 1));
    model_begin(model, model_site(model, "older", 2));
    uint32_t tick = model_site(model, "tick", 3);
    for (int i = 0; i < 3 * CHUNK_ROWS; i++)
        model_zone(model, tick, 1);
    model_end(model);
    model_end(model);
    builder_drop_before(model->builder, 2000);
    Scope scope = model_finish(model);
    uint64_t left = trace_count(scope.trace, TABLE_ZONES);
    Buffer want = {.budget = test_budget};
    buffer_printf(&want, "tick=%" PRIu64 "x%" PRIu64 " hidden=0", left, left);
    ck_assert_str_eq(outline(&scope, (TreeOptions){0}), want.data);
    ck_assert_str_eq(outline(&scope, (TreeOptions){.bottom_up = true}), want.data);
}

/* `inlined` and `function` may be NULL. */
static uint32_t add_location(Model *model, const char *inlined, const char *function)
{
    Builder *builder = model->builder;
    uint32_t location =
        (uint32_t)builder_add_location(builder, 0, 0x1000 + builder->trace->locations.count);
    StackFrame frames[2];
    size_t count = 0;
    if (inlined)
        frames[count++] = (StackFrame){model_name(model, inlined)};
    if (function) {
        frames[count++] = (StackFrame){model_name(model, function)};
        builder_resolve_location(builder, location, model_name(model, "/lib/libx.so"), frames,
                                 count);
    }
    return location;
}

static void add_samples(Model *model, uint32_t inner, uint32_t outer, int count)
{
    int64_t stack = builder_add_callstack(model->builder, 0, (uint32_t[]){inner, outer}, 2);
    Table *samples = builder_thread_table(model->builder, model->thread, TABLE_SAMPLES);
    while (count--)
        builder_add_row(model->builder, samples, model->now++, stack);
}

START_TEST(samples_are_merged_by_function)
{
    Model *model = model_new();
    uint32_t main = add_location(model, NULL, "main");
    add_samples(model, add_location(model, "dot", "Mesh<float>::draw(int) const"), main, 20);
    add_samples(model, add_location(model, NULL, "memcpy + 12"), main, 5);
    add_samples(model, add_location(model, NULL, "memcpy + 40"), main, 4);
    add_samples(model, add_location(model, NULL, "[unknown] + 4100"), main, 3);
    add_samples(model, add_location(model, NULL, NULL), main, 2);
    add_samples(model, add_location(model, NULL, "tracy::Profiler::Send()"), main, 7);
    model_thread(model, "Tracy Sampling");
    add_samples(model, add_location(model, NULL, "poll"), main, 1);
    Scope scope = model_finish(model);
    ck_assert_int_eq(tree_default_source(scope.trace), TREE_OF_SAMPLES);
    ck_assert_str_eq(
        outline(&scope, (TreeOptions){TREE_OF_SAMPLES}),
        "main=34 >Mesh<>::draw=20 >>dot=20 >memcpy=9 >[libx.so]=3 >[unknown]=2 hidden=8");
    ck_assert_str_eq(
        outline(&scope, (TreeOptions){TREE_OF_SAMPLES, true, "DRAW", .full_names = true}),
        "Mesh<float>::draw(int) const=20 >main=20 hidden=8");
    ck_assert_str_eq(outline(&scope, (TreeOptions){TREE_OF_SAMPLES, true, .max_depth = 1,
                                                   .min_fraction = 0.15, .keep_profiler = true}),
                     "dot=20 memcpy=9 tracy::Profiler::Send=7 hidden=0");
}

START_TEST(function_names_lose_their_arguments)
{
    static const char *const cases[][2] = {
        {"std::map<int, std::pair<a, b> >::operator[](int const&)", "std::map<>::operator[]"},
        {"f(int)::{lambda(void*)#1}::operator()(void*) const", "f::{lambda#1}::operator()"},
        {"(anonymous namespace)::V::operator<<(int)", "(anonymous namespace)::V::operator<<"},
        {"<T as core::Drop>::drop", "<T as core::Drop>::drop"},
        {"cut<short", "cut<short"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer name = {.budget = test_budget};
        stack_add_function(&name, &(WalkedFrame){.function = cases[i][0]}, false);
        ck_assert_str_eq(name.data, cases[i][1]);
    }
}

START_TEST(the_profiler_is_told_from_code_named_after_it)
{
    ck_assert(
        stack_frame_is_profiler(&(WalkedFrame){"Callstack", "C:\\t\\client\\TracyCallstack.hpp"}));
    ck_assert(stack_frame_is_profiler(&(WalkedFrame){NULL, NULL, "/lib/libTracyClient.so"}));
    ck_assert(!stack_frame_is_profiler(&(WalkedFrame){"main", "/home/tracy/game/TracyDemo.cpp"}));
    ck_assert(!stack_frame_is_profiler(&(WalkedFrame){"f(tracy::Color)", "/tracy/main.cpp"}));
}

static const char *exported(const Scope *scope, bool as_svg)
{
    int fd = open(scratch_path(as_svg ? "svg" : "folded"), O_RDWR | O_CREAT, 0600);
    CallTree tree;
    assert_ok(
        (as_svg ? flame_as_svg : flame_as_folded)(scope, (TreeOptions){TREE_OF_ZONES}, fd, &tree),
        scope->error);
    char *text = mem_zeroed(test_budget, 1, MIB);
    ck_assert_int_gt(read_at(fd, text, MIB - 1, 0), 0);
    close(fd);
    return text;
}

START_TEST(exports_keep_names_as_text)
{
    Model *model = model_new();
    model_begin(model, model_site(model, "a;b\nc 1", 1));
    model_zone(model, model_site(model, "<script>&\xff\xef\xbf\xbf", 2), 7499);
    model_zone(model, model_site(model, "tiny", 3), 1);
    model->now += 2500;
    model_end(model);
    Scope scope = model_finish(model);
    const char *folded = exported(&scope, false), *svg = exported(&scope, true);
    ck_assert_ptr_eq(strstr(folded, "a:b\\nc 1 2500\na:b\\nc 1;<script>&"), folded);
    ck_assert_ptr_nonnull(strstr(folded, " 7499\na:b\\nc 1;tiny 1\n"));
    ck_assert_ptr_nonnull(strstr(svg, "&#60;script&#62;&#38;"));
    ck_assert_ptr_nonnull(strstr(svg, "74.99%</title><rect x=\"10.00\" y=\"51\" width=\"899.38\""));
    ck_assert_ptr_nonnull(strstr(svg, "[pruned]: 1 ns"));
    ck_assert(!strstr(svg, "<script") && !strchr(svg, '\xff') && !strstr(svg, "\xef\xbf\xbf"));
}

START_TEST(a_refused_allocation_is_an_error)
{
    Scope scope = model_finish(model_random(3000, LOCATIONS, DEPTH));
    scope.filter.range.from = 5000;
    TreeOptions options = {.bottom_up = _i, .name = "zone", .max_nodes = 50, .max_depth = 9};
    CallTree tree;
    for (uint64_t nth = 1, unused = 0; !unused; nth++) {
        budget_fail_nth(nth);
        bool built = call_tree_build(&scope, &options, &tree);
        unused = budget_fail_nth(0);
        ck_assert(unused ? built : !built && scope.error->code == ERROR_OUT_OF_MEMORY);
    }
}

START_TEST(a_build_reports_progress_and_can_be_cancelled)
{
    Scope scope = model_finish(model_random(200000, LOCATIONS, DEPTH));
    scope.progress = &(Progress){0};
    TreeOptions options = {.max_nodes = 50, .max_depth = 9};
    CallTree tree;
    assert_ok(call_tree_build(&scope, &options, &tree), scope.error);
    ck_assert(scope.progress->fraction > 0.3 && scope.progress->fraction < 1);
    progress_cancel(scope.progress);
    ck_assert(!call_tree_build(&scope, &options, &tree) && scope.error->code == ERROR_CANCELLED);
}

static const char *outline_of(const Scope *scope, TreeOptions options)
{
    options.max_nodes = options.max_depth = 9;
    CallTree tree;
    assert_ok(call_tree_build(scope, &options, &tree), scope->error);
    Buffer out = {.budget = test_budget};
    for (const TreeNode *node = tree.nodes.items; node <= vec_last(&tree.nodes); node++)
        buffer_printf(&out, "%u %s=%d;", node->depth, node->label->name, (int)node->total);
    return buffer_text(&out);
}

START_TEST(nodes_can_be_names_or_texts)
{
    Model *model = model_new();
    ZoneWriter *writer = builder_zone_writer(model->builder, 0);
    uint32_t call = model_site(model, "call", 1), parse = model_site(model, "parse", 2);
    for (int i = 0; i < 3; i++) {
        model_begin(model, call);
        zone_writer_set_name(writer, (const char *[]){"step#0", "step#1", "finish"}[i], 6);
        model_begin(model, parse);
        zone_writer_add_text(writer, i ? "a.h" : "b.h", 3);
        model->now += 10 - i;
        model_end(model);
        model_end(model);
    }
    Scope scope = model_finish(model);
    ck_assert_str_eq(outline_of(&scope, (TreeOptions){0}), "0 call=27;1 parse=27;");
    ck_assert_str_eq(outline_of(&scope, (TreeOptions){.by = TREE_BY_NAME}),
                     "0 step=19;1 parse=19;0 finish=8;1 parse=8;");
    ck_assert_str_eq(outline_of(&scope, (TreeOptions){.name = "finish"}), "0 finish=8;1 parse=8;");
    ck_assert_str_eq(outline_of(&scope, (TreeOptions){.name = "parse", .by = TREE_BY_TEXT}),
                     "0 parse: a.h=17;0 parse: b.h=10;");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, nodes_can_be_names_or_texts);
    tcase_add_loop_test(tests, the_heaviest_paths_are_kept_with_exact_weights, 0, 4);
    tcase_add_test(tests, deep_recursion_stays_small);
    tcase_add_test(tests, a_window_has_roots_whose_ancestors_are_gone);
    tcase_add_test(tests, samples_are_merged_by_function);
    tcase_add_test(tests, function_names_lose_their_arguments);
    tcase_add_test(tests, the_profiler_is_told_from_code_named_after_it);
    tcase_add_test(tests, a_build_reports_progress_and_can_be_cancelled);
    tcase_add_test(tests, exports_keep_names_as_text);
    tcase_add_loop_test(tests, a_refused_allocation_is_an_error, 0, 2);
}
