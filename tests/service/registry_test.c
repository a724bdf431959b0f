#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "service/registry.h"
#include "support/capture_files.h"
#include "support/support.h"

#include <semaphore.h>

typedef struct {
    SourceStatus status;
    bool destroyed;
} Source;

static Settings settings;
static Registry *registry;
static Source sources[8];
static size_t source_count;

static void source_status(void *source, SourceStatus *status)
{
    *status = ((Source *)source)->status;
}

static void source_destroy(void *source)
{
    ((Source *)source)->destroyed = true;
}

static Trace *source_snapshot(void *source, Budget *parent, Error *error)
{
    (void)source;
    (void)parent;
    return try_load(data_path("crash.tracy"), error);
}

static const SourceKind kind = {.name = "test",
                                .status = source_status,
                                .snapshot = source_snapshot,
                                .destroy = source_destroy};

static void start(int64_t max_instances)
{
    settings = (Settings){
        .max_instances = max_instances, .file_idle_ttl_s = 100, .disconnected_ttl_s = 1000};
    registry = registry_new(&settings, NULL);
}

static Source *add(const char *id, InstanceState state)
{
    Error error;
    Claim claim = {id};
    assert_ok(registry_reserve(registry, &claim, &error), &error);
    Source *source = &sources[source_count++];
    source->status = (SourceStatus){.state = state, .memory_bytes = 100};
    text_copy(source->status.path, PATH_MAX, data_path("crash.tracy"));
    Instance *instance = instance_new(id, &kind, source, &error);
    registry_add(registry, &claim, instance);
    registry_settle(registry);
    instance_release(instance);
    return source;
}

static Instance *use(const char *id)
{
    Error error;
    Instance *instance = registry_find(registry, id, &error);
    assert_ok(instance, &error);
    instance_touch(instance);
    return instance;
}

START_TEST(the_least_recently_used_goes_and_says_where_to)
{
    start(2);
    Source *a = add("a", STATE_LOADED), *b = add("b", STATE_LOADED);
    instance_release(use("a"));
    add("c", STATE_LOADED);
    ck_assert(!a->destroyed && b->destroyed);
    Error error;
    ck_assert(!registry_find(registry, "b", &error) && error.code == ERROR_EVICTED);
    ck_assert_str_eq(error.path, data_path("crash.tracy"));
    ck_assert(strstr(error.message, "TRACY_MCP_MAX_INSTANCES"));
    registry_free(registry);
}
END_TEST

START_TEST(nothing_goes_for_a_load_until_it_succeeds)
{
    start(1);
    Source *old = add("a", STATE_LOADED), *failing = add("a", STATE_LOADING);
    failing->status.state = STATE_FAILED;
    registry_settle(registry);
    Instance *found = use("a");
    ck_assert(!old->destroyed && found->source == old);
    instance_release(found);

    Source *good = add("b", STATE_LOADING);
    ck_assert(!old->destroyed);
    good->status.state = STATE_LOADED;
    registry_settle(registry);
    ck_assert(old->destroyed && !good->destroyed);
    registry_free(registry);
}
END_TEST

START_TEST(what_would_be_lost_never_goes)
{
    start(2);
    Source *connected = add("a", STATE_RECORDING), *unrecorded = add("b", STATE_ENDED);
    unrecorded->status.only_in_memory = true;
    /* There is no state folder to write it to. */
    registry_expire(registry, clock_now() + 100000 * NS_PER_S);
    ck_assert(registry_free_memory(registry, 1, false) == RELIEF_NONE);
    Error error;
    ck_assert(!registry_reserve(registry, &(Claim){0}, &error) && error.code == ERROR_AT_CAPACITY);
    ck_assert(!registry_reserve(registry, &(Claim){"b", true}, &error) &&
              error.code == ERROR_ALIAS_IN_USE);
    ck_assert(!connected->destroyed && !unrecorded->destroyed);
    registry_free(registry);
}
END_TEST

START_TEST(each_kind_has_its_idle_time)
{
    start(4);
    int64_t now = clock_now();
    Source *file = add("file", STATE_LOADED), *ended = add("ended", STATE_ENDED);
    ended->status.ended_at = now + 5000 * NS_PER_S;
    registry_expire(registry, now + 99 * NS_PER_S);
    ck_assert(!file->destroyed);
    registry_expire(registry, now + 5999 * NS_PER_S);
    ck_assert(file->destroyed && !ended->destroyed);
    registry_expire(registry, now + 6000 * NS_PER_S);
    ck_assert(ended->destroyed);
    registry_free(registry);
}
END_TEST

START_TEST(one_in_use_outlives_its_eviction)
{
    start(1);
    Source *a = add("a", STATE_LOADED);
    Instance *held = use("a");
    ck_assert(registry_free_memory(registry, 1, false) == RELIEF_IN_USE);
    add("b", STATE_LOADED);
    Error error;
    ck_assert(!registry_find(registry, "a", &error) && !a->destroyed);
    instance_release(held);
    ck_assert(a->destroyed);
    registry_free(registry);
}
END_TEST

START_TEST(memory_is_freed_only_if_that_can_help)
{
    start(4);
    Source *a = add("a", STATE_LOADED), *b = add("b", STATE_LOADED);
    ck_assert(registry_free_memory(registry, 201, false) == RELIEF_NONE && !a->destroyed);
    ck_assert(registry_free_memory(registry, 200, false) == RELIEF_DONE && a->destroyed &&
              !b->destroyed);
    registry_free(registry);
}
END_TEST

static sem_t disk_is_asked, disk_answers;

static bool ask_hung_disk(void *source)
{
    (void)source;
    sem_post(&disk_is_asked);
    sem_wait(&disk_answers);
    return true;
}

static void expire_all(void *unused)
{
    (void)unused;
    registry_expire(registry, clock_now() + 500 * NS_PER_S);
}

START_TEST(a_hung_disk_stalls_one_eviction_and_a_use_calls_it_off)
{
    start(4);
    Source *slow = add("slow", STATE_LOADED);
    SourceKind hanging = kind;
    hanging.parts_have_copies = ask_hung_disk;
    Instance *instance = use("slow");
    instance->kind = &hanging;
    instance_release(instance);
    sem_init(&disk_is_asked, 0, 0);
    sem_init(&disk_answers, 0, 0);
    pthread_t sweeper;
    Error error;
    assert_ok(thread_start(&sweeper, "test", expire_all, NULL, &error), &error);
    sem_wait(&disk_is_asked);

    Source *other = add("other", STATE_LOADED);
    expire_all(NULL);
    ck_assert(other->destroyed && !slow->destroyed);
    instance = use("slow");
    sem_post(&disk_answers);
    pthread_join(sweeper, NULL);
    instance_release(instance);
    ck_assert(!slow->destroyed);
    registry_free(registry);
}
END_TEST

START_TEST(an_alias_is_held_while_its_program_is_awaited)
{
    start(4);
    Claim first = {"a", .origin = 1}, same = {"a", .origin = 1}, other = {"a", true, 2};
    Error error;
    ck_assert(registry_reserve(registry, &first, &error) &&
              registry_reserve(registry, &same, &error));
    ck_assert(!registry_reserve(registry, &other, &error) && error.code == ERROR_ALIAS_IN_USE);
    registry_unreserve(registry, &first);
    registry_unreserve(registry, &same);
    ck_assert(registry_reserve(registry, &other, &error));
    registry_unreserve(registry, &other);
    registry_free(registry);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_least_recently_used_goes_and_says_where_to);
    tcase_add_test(tests, nothing_goes_for_a_load_until_it_succeeds);
    tcase_add_test(tests, what_would_be_lost_never_goes);
    tcase_add_test(tests, a_hung_disk_stalls_one_eviction_and_a_use_calls_it_off);
    tcase_add_test(tests, an_alias_is_held_while_its_program_is_awaited);
    tcase_add_test(tests, each_kind_has_its_idle_time);
    tcase_add_test(tests, one_in_use_outlives_its_eviction);
    tcase_add_test(tests, memory_is_freed_only_if_that_can_help);
}
