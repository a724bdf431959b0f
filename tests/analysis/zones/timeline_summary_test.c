#include "analysis/zones/timeline_summary.h"
#include "store/zone_writer.h"
#include "support/support.h"

static Track random_zones(void)
{
    Builder *builder = builder_new(test_budget);
    builder_add_process(builder, (Process){0});
    builder_add_site(builder, (Site){0});
    ZoneWriter *timeline = builder_zone_writer(builder, (size_t)builder_thread(builder, 0, 1));
    int64_t now = 0;
    for (int i = 0; i < 40000; i++) {
        now += (int64_t)random_below(random_below(100) ? 20 : 5000);
        if (timeline->open.count && random_below(100) < 53)
            zone_writer_end(timeline, now);
        else
            zone_writer_begin(timeline, now, 0, 0);
    }
    static Trace *trace;
    trace = builder_finish(builder);
    builder_free(builder);
    return track_at(trace, TABLE_ZONES, 0);
}

static uint32_t count_long_ancestors(const Table *zones, uint64_t row, int64_t pixel)
{
    uint32_t count = 0;
    for (int64_t ts = table_get(zones, row, ZONE_TS); (row = zone_parent(zones, row)) != NO_ROW;) {
        int64_t dur = table_get(zones, row, ZONE_DUR);
        count += dur == ABSENT || (dur >= pixel && table_get(zones, row, ZONE_TS) + dur > ts);
    }
    return count;
}

START_TEST(every_long_zone_is_a_piece_and_every_short_one_is_counted)
{
    Track track = random_zones();
    const Table *zones = track.zones;
    for (int trial = 0; trial < 40; trial++) {
        TimeRange range = {(int64_t)random_below(1000000)};
        range.to = range.from + 1 + (int64_t)random_below(400000);
        int64_t pixel = (range.to - range.from) / 100 + 1;
        TimelineSummary summary;
        ck_assert(
            timeline_summary_build(test_budget, &track, &(Filter){range}, pixel, 1000, &summary));

        uint64_t zone_count = 0, long_sum = 0, long_count = 0;
        for (uint64_t row = 0; row < zones->end; row++) {
            int64_t ts = table_get(zones, row, ZONE_TS), dur = table_get(zones, row, ZONE_DUR);
            bool begins = ts >= range.from && ts < range.to;
            bool reaches = ts < range.from && (dur == ABSENT || ts + dur > range.from);
            bool is_long = (begins || reaches) && (dur == ABSENT || dur >= pixel);
            zone_count += begins || is_long;
            long_count += is_long;
            long_sum += is_long ? row * 1000 + (uint64_t)table_get(zones, row, ZONE_DEPTH) : 0;
        }
        ck_assert_uint_le(summary.pieces.count, 101 + 3 * long_count);
        for (size_t i = 0; i < summary.pieces.count; i++) {
            const Piece *piece = &summary.pieces.items[i];
            zone_count -= piece->count;
            ck_assert_uint_eq(piece->depth, count_long_ancestors(zones, piece->row, pixel));
            if (piece->count == 1 && (piece->dur == ABSENT || piece->dur >= pixel))
                long_sum -= piece->row * 1000 + piece->depth;
        }
        ck_assert_uint_eq(zone_count, 0);
        ck_assert_uint_eq(long_sum, 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_long_zone_is_a_piece_and_every_short_one_is_counted);
}
