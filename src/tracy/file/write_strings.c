/* Numbering the file's strings, each of which it lists once. */
#include "tracy/file/write.h"

#include <sys/mman.h>
#include <sys/param.h>

/* So many lookups are taken through each step together, which lets their cache misses overlap. */
enum { GROUP = 64, FIRST_PLACES = 1024, STRINGS_PER_POLL = 64 * GROUP, PLENTY = 16 };

Text stored_text(const Writer *writer, StringId id)
{
    Text text;
    text.text = strings_get(&writer->trace->strings, id, &text.size);
    return text;
}

Text plain_text(const char *text)
{
    return (Text){text, strlen(text)};
}

/* For an array that is used at random, where small pages would each cost a fault and many misses.
 */
static void *zeroed_in_huge_pages(Writer *writer, size_t count, size_t size)
{
    const size_t huge_page = 2 * MIB;
    char *block = writer_zeroed(writer, count, size);
    size_t skipped = -(uintptr_t)block % huge_page;
    if (count * size >= skipped + huge_page)
        madvise(block + skipped, (count * size - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
    return block;
}

static uint32_t hash_of(Text text)
{
    return (uint32_t)hash_bytes(text.text, text.size);
}

/* Places are in the order of their hashes, so that growing goes through memory from end to end. */
static StringPlace *home_of(const StringIndex *index, uint32_t hash)
{
    return &index->places[(uint64_t)hash * index->capacity >> 32];
}

static StringPlace *place_after(const StringIndex *index, StringPlace *place)
{
    return place + 1 < index->places + index->capacity ? place + 1 : index->places;
}

static void make_room(Writer *writer, size_t more)
{
    StringIndex *index = &writer->string_index;
    size_t wanted = writer->strings.count + more;
    if (wanted <= index->capacity / 4 * 3)
        return;
    StringIndex grown = {.capacity = MAX(index->capacity * 2, wanted / 2 * 3 + FIRST_PLACES)};
    need(writer, grown.capacity <= UINT32_MAX);
    grown.places = zeroed_in_huge_pages(writer, grown.capacity, sizeof *grown.places);
    for (size_t i = 0; i < index->capacity; i++) {
        if (!index->places[i].number)
            continue;
        StringPlace *place = home_of(&grown, index->places[i].hash);
        while (place->number)
            place = place_after(&grown, place);
        *place = index->places[i];
    }
    mem_free(index->places);
    *index = grown;
}

static bool is_same_text(Text a, Text b)
{
    return a.size == b.size && (a.text == b.text || memcmp(a.text, b.text, a.size) == 0);
}

/* The index has room. */
static uint32_t find_or_add(Writer *writer, Text text, uint32_t hash)
{
    StringPlace *place = home_of(&writer->string_index, hash);
    for (; place->number; place = place_after(&writer->string_index, place))
        if (place->hash == hash && is_same_text(writer->strings.items[place->number - 1], text))
            return place->number;
    if (text.text == writer->label.data)
        text.text = mem_copy(writer->scratch, text.text, text.size);
    need(writer, text.text && vec_push(writer->scratch, &writer->strings, text));
    *place = (StringPlace){hash, (uint32_t)writer->strings.count};
    return place->number;
}

uint64_t file_string_number(Writer *writer, Text text)
{
    if (!text.text)
        return 0;
    make_room(writer, 1);
    return find_or_add(writer, text, hash_of(text));
}

static void number_group(Writer *writer, StringSetWalk *walk, size_t count, uint32_t *numbers)
{
    Text texts[GROUP];
    uint32_t hashes[GROUP];
    make_room(writer, count);
    for (size_t i = 0; i < count; i++) {
        texts[i] = stored_text(writer, string_set_next(walk));
        hashes[i] = hash_of(texts[i]);
        __builtin_prefetch(home_of(&writer->string_index, hashes[i]));
        writer->expected_bytes += texts[i].size + 2 * sizeof(uint64_t);
    }
    for (size_t i = 0; i < count; i++) {
        const StringPlace *home = home_of(&writer->string_index, hashes[i]);
        if (home->number && home->hash == hashes[i])
            __builtin_prefetch(&writer->strings.items[home->number - 1]);
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] = find_or_add(writer, texts[i], hashes[i]);
}

/* Each is hashed once however often it is used, and they are read in the order of the store. */
void number_used_strings(Writer *writer)
{
    UsedStrings *used = writer->used_strings;
    if (!used->set.words)
        return;
    uint64_t count = string_set_seal(&used->set);
    need(writer, count < NO_RANK);
    used->numbers = zeroed_in_huge_pages(writer, count, sizeof *used->numbers);
    /* They may all be alike, so room for all is taken only where there is plenty. */
    if (count * sizeof(StringPlace) < budget_room(writer->scratch) / PLENTY)
        make_room(writer, count);
    StringSetWalk walk = {&used->set};
    for (size_t done = 0; done < count; done += GROUP) {
        number_group(writer, &walk, MIN(count - done, GROUP), used->numbers + done);
        if (done % STRINGS_PER_POLL == 0)
            writer_poll(writer);
    }
}

ALWAYS_INLINE uint32_t used_string_number(Writer *writer, StringId id)
{
    UsedStrings *used = writer->used_strings;
    if (!writer->rehearsing) {
        uint32_t rank = string_set_rank(&used->set, id);
        return rank == NO_RANK ? 0 : used->numbers[rank];
    }
    if (RARELY(!used->set.words))
        need(writer, string_set_init(writer->scratch, &used->set, &writer->trace->strings));
    string_set_add(&used->set, id);
    return 0;
}

/* Each of the two lookups for a string is likely to miss the cache, so both are asked for ahead. */
PER_PROCESSOR void file_string_numbers(Writer *writer, const StringId *ids, size_t count,
                                       uint32_t *restrict numbers)
{
    const UsedStrings used = *writer->used_strings;
    for (size_t i = 0; i < count && used.set.words; i++)
        if (ids[i])
            __builtin_prefetch(string_set_word(&used.set, ids[i]));
    if (writer->rehearsing) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = used_string_number(writer, ids[i]);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = string_set_rank(&used.set, ids[i]);
        if (numbers[i] != NO_RANK)
            __builtin_prefetch(&used.numbers[numbers[i]]);
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] = numbers[i] == NO_RANK ? 0 : used.numbers[numbers[i]];
}

/* UNKNOWN_NAME is the first string, so that it can stand in for any other. */
uint32_t string_within_limit(Writer *writer, uint64_t number)
{
    count_change(writer, CHANGE_TEXTS, number > LARGEST_U24);
    return number > LARGEST_U24 ? 1 : (uint32_t)number;
}

uint32_t file_text(Writer *writer, Text text)
{
    return string_within_limit(writer, file_string_number(writer, text));
}

PER_PROCESSOR uint32_t file_string(Writer *writer, StringId id)
{
    return string_within_limit(writer, used_string_number(writer, id));
}

uint32_t file_string_or_unknown(Writer *writer, StringId id)
{
    uint32_t number = file_string(writer, id);
    return number ? number : 1;
}

FileRef file_ref_to(uint64_t number)
{
    return number ? (FileRef){number - 1, REF_IS_SET | REF_IS_INDEX} : (FileRef){0};
}

FileRef file_ref(Writer *writer, Text text)
{
    return file_ref_to(file_string_number(writer, text));
}

uint64_t file_name(Writer *writer, Text text, uint64_t number)
{
    uint64_t address = file_string_number(writer, text);
    Name name = {number << 32 | address, address};
    need(writer, !writer->rehearsing || vec_push(writer->scratch, &writer->names, name));
    return name.key;
}
