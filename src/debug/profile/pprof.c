/* A message's fields may come in any order, so each string, function and location is written when a
 * sample first needs it. */
#include "debug/profile/pprof.h"

#include "core/sanitizer/sanitizer.h"
#include "debug/common/label_text.h"
#include "debug/common/symbols.h"
#include "debug/profile/protobuf.h"
#include "os/clock.h"
#include "os/code_segment.h"
#include "os/loader.h"
#include "os/spare_stack.h"

#include <goro/io.h>
#include <goro/sched.h>
#include <goro/scope.h>

#include <string.h>
#include <sys/auxv.h>

/* The field numbers of profile.proto, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,

    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_VALUE = 2,

    MAPPING_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    MAPPING_HAS_INLINE_FRAMES = 10,

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
};

enum {
    INDEX_CAPACITY = 128 << 20,
    MAPPINGS_CAPACITY = 1 << 20
};

/* Stands for the stack of the samples that found no room. */
#define LOST_PC UINTPTR_MAX

/* Numbers things from 1 as they are first met; an entry's count is its number. */
typedef struct Index {
    Tally *entries;
    uint64_t size;
} Index;

typedef struct __attribute__((may_alias)) MappingKey {
    uint64_t start;
    uint64_t limit;
    uint64_t file_offset;
    uint64_t path;     /* a string */
    uint64_t build_id; /* a string */
} MappingKey;

/* What some location in a mapping lacks. pprof looks into the file only if it is told of that. */
enum {
    LACKS_FUNCTION = 1 << 0,
    LACKS_LINE = 1 << 1,
};

typedef struct Encoder {
    const Profile *profile;
    const ProfileUnits *units;
    Protobuf output;
    Index strings;
    Index functions;
    Index locations;
    Index mappings; /* an entry's amount is its LACKS_ bits */
    /* Messages in the making. One that refers to another writes that one first. */
    Protobuf sample;
    Protobuf location;
    Protobuf leaf;
} Encoder;

/* Returns the key's entry if the key is new. */
static TallyEntry *look_up(Encoder *encoder, Index *index, Bytes key, uint64_t *number)
{
    TallyEntry *entry = tally_entry(index->entries, &key, 1);
    encoder->output.failed |= !entry;
    *number = entry ? LOAD_RELAXED(&entry->count) : 0;
    if (!entry || *number)
        return NULL;
    *number = ++index->size;
    STORE_RELAXED(&entry->count, *number);
    return entry;
}

static uint64_t string_number(Encoder *encoder, const char *string)
{
    if (!string || !*string)
        return 0;
    Bytes key = {string, strlen(string)};
    uint64_t number;
    if (look_up(encoder, &encoder->strings, key, &number))
        protobuf_add_bytes(&encoder->output, PROFILE_STRING, key.start, key.size);
    return number;
}

static uint64_t function_id(Encoder *encoder, const Symbol *symbol)
{
    uint64_t key[] = {string_number(encoder, symbol->function),
                      string_number(encoder, symbol->file)};
    uint64_t id;
    if (look_up(encoder, &encoder->functions, (Bytes){(const char *)key, sizeof key}, &id)) {
        Protobuf *function = &encoder->leaf;
        protobuf_add_integer(function, FUNCTION_ID, id);
        /* pprof demangles a name that is the same in both. */
        protobuf_add_integer(function, FUNCTION_NAME, key[0]);
        protobuf_add_integer(function, FUNCTION_SYSTEM_NAME, key[0]);
        protobuf_add_integer(function, FUNCTION_FILE, key[1]);
        protobuf_add_message(&encoder->output, PROFILE_FUNCTION, function);
    }
    return id;
}

/* Adds `lacks` to the mapping that holds pc, and returns its id: 0 if there is none. */
static uint64_t mapping_id(Encoder *encoder, uintptr_t pc, unsigned lacks)
{
    Module module;
    CodeSegment segment;
    if (!os_module_at(pc, &module) || !os_code_segment_at(pc, &segment))
        return 0;
    MappingKey mapping = {segment.start, segment.limit, segment.file_offset,
                          string_number(encoder, module.path),
                          string_number(encoder, segment.build_id)};
    Bytes key = {(const char *)&mapping, sizeof mapping};
    uint64_t id;
    (void)look_up(encoder, &encoder->mappings, key, &id);
    TallyEntry *entry = tally_entry(encoder->mappings.entries, &key, 1);
    if (entry)
        STORE_RELAXED(&entry->amount, LOAD_RELAXED(&entry->amount) | lacks);
    return id;
}

static unsigned lacking(const Symbol *symbols, size_t count)
{
    if (count == 0 || !symbols[0].function)
        return LACKS_FUNCTION | LACKS_LINE;
    return symbols[0].line ? 0 : LACKS_LINE;
}

static void add_line(Encoder *encoder, const Symbol *symbol)
{
    uint64_t function = function_id(encoder, symbol);
    protobuf_add_integer(&encoder->leaf, LINE_FUNCTION, function);
    protobuf_add_integer(&encoder->leaf, LINE_NUMBER, (uint64_t)symbol->line);
    protobuf_add_message(&encoder->location, LOCATION_LINE, &encoder->leaf);
}

static uint64_t location_id(Encoder *encoder, uintptr_t pc)
{
    uint64_t id;
    if (!look_up(encoder, &encoder->locations, (Bytes){(const char *)&pc, sizeof pc}, &id))
        return id;
    Protobuf *location = &encoder->location;
    protobuf_add_integer(location, LOCATION_ID, id);
    if (pc == LOST_PC) {
        add_line(encoder, &(Symbol){.function = "(profile full)"});
    } else {
        Symbol symbols[SYMBOLS_PER_PC];
        size_t count = symbols_at(pc, symbols);
        protobuf_add_integer(location, LOCATION_MAPPING,
                             mapping_id(encoder, pc, lacking(symbols, count)));
        protobuf_add_integer(location, LOCATION_ADDRESS, pc);
        bool outermost_only = count > 0 && encoder->units->hides_runtime && os_code_is_goro(pc);
        for (size_t i = outermost_only ? count - 1 : 0; i < count; i++)
            add_line(encoder, &symbols[i]);
    }
    protobuf_add_message(&encoder->output, PROFILE_LOCATION, location);
    return id;
}

static void finish_sample(Encoder *encoder, uint64_t count, uint64_t amount)
{
    protobuf_add_integer(&encoder->sample, SAMPLE_VALUE, count);
    if (encoder->units->timed)
        protobuf_add_integer(&encoder->sample, SAMPLE_VALUE, amount);
    protobuf_add_message(&encoder->output, PROFILE_SAMPLE, &encoder->sample);
}

static void add_sample(Encoder *encoder, const TallyEntry *entry)
{
    const StackKey *stack = (const StackKey *)entry->key;
    for (size_t i = 0; i < stack->depth; i++)
        protobuf_add_integer(&encoder->sample, SAMPLE_LOCATION,
                             location_id(encoder, stack->pcs[i]));
    const char *key = (const char *)(stack->pcs + stack->depth);
    while (key < entry->key + entry->key_size) {
        const char *value = label_text_next(key);
        protobuf_add_integer(&encoder->leaf, LABEL_KEY, string_number(encoder, key));
        protobuf_add_integer(&encoder->leaf, LABEL_VALUE, string_number(encoder, value));
        protobuf_add_message(&encoder->sample, SAMPLE_LABEL, &encoder->leaf);
        key = label_text_next(value);
    }
    finish_sample(encoder, LOAD_RELAXED(&entry->count), LOAD_RELAXED(&entry->amount));
}

static void add_value_type(Encoder *encoder, unsigned field, const char *name, const char *unit)
{
    protobuf_add_integer(&encoder->leaf, VALUE_TYPE_NAME, string_number(encoder, name));
    protobuf_add_integer(&encoder->leaf, VALUE_TYPE_UNIT, string_number(encoder, unit));
    protobuf_add_message(&encoder->output, field, &encoder->leaf);
}

static void add_header(Encoder *encoder)
{
    Protobuf *output = &encoder->output;
    const Profile *profile = encoder->profile;
    const ProfileUnits *units = encoder->units;
    protobuf_add_bytes(output, PROFILE_STRING, "", 0);
    add_value_type(encoder, PROFILE_SAMPLE_TYPE, units->counted, "count");
    int64_t duration = os_now() - profile->began;
    if (units->timed) {
        add_value_type(encoder, PROFILE_SAMPLE_TYPE, units->timed, "nanoseconds");
        add_value_type(encoder, PROFILE_PERIOD_TYPE, units->timed, "nanoseconds");
        protobuf_add_integer(output, PROFILE_DURATION, (uint64_t)duration);
    } else {
        add_value_type(encoder, PROFILE_PERIOD_TYPE, units->counted, "count");
    }
    protobuf_add_integer(output, PROFILE_PERIOD, (uint64_t)profile->period);
    protobuf_add_integer(output, PROFILE_TIME, (uint64_t)(os_wall_time() - duration));
}

/* These let pprof find the missing symbols, as in the unstripped copy of a program. */
static void add_mappings(Encoder *encoder)
{
    Protobuf *message = &encoder->leaf;
    for (const TallyEntry *entry = NULL; (entry = tally_next(encoder->mappings.entries, entry));) {
        const MappingKey *mapping = (const MappingKey *)entry->key;
        protobuf_add_integer(message, MAPPING_ID, LOAD_RELAXED(&entry->count));
        protobuf_add_integer(message, MAPPING_START, mapping->start);
        protobuf_add_integer(message, MAPPING_LIMIT, mapping->limit);
        protobuf_add_integer(message, MAPPING_OFFSET, mapping->file_offset);
        protobuf_add_integer(message, MAPPING_FILE, mapping->path);
        protobuf_add_integer(message, MAPPING_BUILD_ID, mapping->build_id);
        uint64_t lacks = LOAD_RELAXED(&entry->amount);
        protobuf_add_integer(message, MAPPING_HAS_FUNCTIONS, !(lacks & LACKS_FUNCTION));
        protobuf_add_integer(message, MAPPING_HAS_FILES, !(lacks & LACKS_LINE));
        protobuf_add_integer(message, MAPPING_HAS_LINES, !(lacks & LACKS_LINE));
        protobuf_add_integer(message, MAPPING_HAS_INLINE_FRAMES, !(lacks & LACKS_LINE));
        protobuf_add_message(&encoder->output, PROFILE_MAPPING, message);
    }
}

static void encode_profile(void *arg)
{
    Encoder *encoder = arg;
    const Profile *profile = encoder->profile;
    add_header(encoder);
    (void)mapping_id(encoder, getauxval(AT_ENTRY), 0); /* pprof takes the first for the program */
    for (const TallyEntry *entry = NULL; (entry = tally_next(profile->samples, entry));)
        add_sample(encoder, entry);
    if (LOAD_RELAXED(&profile->lost_count)) {
        protobuf_add_integer(&encoder->sample, SAMPLE_LOCATION, location_id(encoder, LOST_PC));
        finish_sample(encoder, LOAD_RELAXED(&profile->lost_count),
                      LOAD_RELAXED(&profile->lost_amount));
    }
    add_mappings(encoder);
}

/* The caller frees the result, even if it has failed. */
static Protobuf encode(const Profile *profile, const ProfileUnits *units)
{
    Encoder encoder = {.profile = profile,
                       .units = units,
                       .strings.entries = tally_new(INDEX_CAPACITY),
                       .functions.entries = tally_new(INDEX_CAPACITY),
                       .locations.entries = tally_new(INDEX_CAPACITY),
                       .mappings.entries = tally_new(MAPPINGS_CAPACITY)};
    bool ready = encoder.strings.entries && encoder.functions.entries &&
                 encoder.locations.entries && encoder.mappings.entries;
    goro_block_begin();
    sanitizer_ignore_begin();
    if (!ready || os_on_spare_stack(encode_profile, &encoder) != 0)
        encoder.output.failed = true;
    sanitizer_ignore_end();
    goro_block_end();
    tally_free(encoder.strings.entries);
    tally_free(encoder.functions.entries);
    tally_free(encoder.locations.entries);
    tally_free(encoder.mappings.entries);
    protobuf_free(&encoder.sample);
    protobuf_free(&encoder.location);
    protobuf_free(&encoder.leaf);
    return encoder.output;
}

/* Shielded, since a program that is being cancelled still wants its profile. */
static int write_all(int fd, const Protobuf *output)
{
    goro_scope scope;
    goro_scope_begin_shielded(&scope, GORO_FOREVER);
    ssize_t result = 0;
    for (size_t done = 0; done < output->size && result >= 0; done += (size_t)result)
        result = goro_write(fd, output->bytes + done, output->size - done);
    (void)goro_scope_end(&scope);
    return result < 0 ? (int)result : 0;
}

int pprof_write(const Profile *profile, const ProfileUnits *units)
{
    int saved_errno = errno;
    Protobuf output = encode(profile, units);
    int error = output.failed ? -ENOMEM : write_all(profile->fd, &output);
    protobuf_free(&output);
    errno = saved_errno;
    return error;
}
