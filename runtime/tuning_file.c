#include "runtime/tuning_file.h"

#include <limits.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/json_writer.h"

/* ---- The format */

static TuningEntry parse_entry(Arena *arena, Json json) {
    json_check_keys(json, (const char *const[]){"identity", "target", "compute_units", "planner", "device",
                                                "driver", "choices", NULL});
    TuningEntry entry = {json_string(json_get(json, "identity")),
                         json_string(json_get(json, "target")),
                         json_integer(json_get(json, "compute_units"), 0, INT_MAX),
                         json_integer(json_get(json, "planner"), 1, INT_MAX),
                         json_string(json_get(json, "device")),
                         json_string(json_get(json, "driver"))};
    JSON_MEMBERS(choice, json_get(json, "choices"))
        PUSH(arena, entry.choices, (Choice){json_key(choice), (int)json_integer(choice, 0, INT_MAX)});
    return entry;
}

TuningEntries tuning_parse(Arena *arena, const char *path, Bytes bytes) {
    Json root = json_expect(json_parse(arena, path, bytes), JSON_OBJECT);
    int64_t format = json_integer(json_get(root, "clfuse"), 1, INT_MAX);
    if (format > TUNING_FORMAT)
        fail(STATUS_UNSUPPORTED, "%s: it is a tuning file of version %lld, and this clfuse reads up to %d",
             path, (long long)format, TUNING_FORMAT);
    Json list = json_get(root, "tuning");
    json_check_keys(root, (const char *const[]){"clfuse", "tuning", NULL});
    TuningEntries entries = {0};
    JSON_EACH(entry, list)
        PUSH(arena, entries, parse_entry(arena, entry));
    return entries;
}

Table *tuning_table(Arena *arena, Choices choices) {
    Table *table = NEW(arena, Table);
    table->arena = arena;
    EACH(Choice, choice, choices)
        table_put_name(table, choice->key, arena_copy(arena, &choice->alternative, sizeof(int)));
    return table;
}

static void put_entry(JsonWriter *out, const TuningEntry *entry) {
    json_open_object(out, NULL, JSON_LINES);
    json_put_string(out, "device", entry->device);
    json_put_string(out, "driver", entry->driver);
    json_put_string(out, "identity", entry->identity);
    json_put_string(out, "target", entry->target);
    json_put_integer(out, "compute_units", entry->compute_units);
    json_put_integer(out, "planner", entry->planner);
    json_open_object(out, "choices", JSON_LINES);
    Table *unwritten = tuning_table(out->text->arena, entry->choices);
    EACH(Choice, choice, entry->choices) {
        int *latest = table_get_name(unwritten, choice->key);
        if (*latest >= 0)
            json_put_integer(out, choice->key, *latest);
        *latest = -1;
    }
    json_close_object(out);
    json_close_object(out);
}

const char *tuning_text(Arena *arena, TuningEntries entries) {
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", TUNING_FORMAT);
    json_open_array(out, "tuning", JSON_LINES);
    EACH(TuningEntry, entry, entries)
        put_entry(out, entry);
    json_close_array(out);
    json_close_object(out);
    return text_string(out->text);
}

/* ---- The file */

TuningFile tuning_file_for(Arena *arena, const Options *options, const clf_context *context) {
    const char *named = options->tuning_file ? options->tuning_file : context->options.tuning_file;
    const char *cache = options->cache_dir ? options->cache_dir : context->options.cache_dir;
    TuningFile file = {NULL, !named, context, options->log ? options : &context->options};
    if (named)
        file.path = strcmp(named, "none") == 0 ? NULL : named;
    else if (cache)
        file.path = path_join(arena, cache, "tuning.json");
    return file;
}

static void parse_file(Arena *arena, Arena *mapping, const char *path, TuningEntries *entries) {
    *entries = tuning_parse(arena, path, file_map(mapping, path));
}

/* Leaves the file unmapped, so that it can be replaced. */
static Status try_entries(Arena *arena, const TuningFile *file, TuningEntries *entries) {
    Status status = STATUS_OK;
    Arena *mapping = arena_child(arena);
    if (file_exists(file->path))
        CATCH(status, parse_file(arena, mapping, file->path, entries));
    arena_release(mapping);
    if (!file->is_default || status == STATUS_OUT_OF_MEMORY)
        fail_again(status);
    return status;
}

static TuningEntry entry_for(Arena *arena, const clf_context *context) {
    const Device *device = context->device;
    return (TuningEntry){hash_text(device->identity, NEW_N(arena, char, HASH_TEXT_SIZE)),
                         family_name(context->facts.family),
                         context->facts.compute_units,
                         PLANNER_VERSION,
                         device->name,
                         device->driver};
}

static bool same_device(const TuningEntry *a, const TuningEntry *b) {
    return strcmp(a->identity, b->identity) == 0 && strcmp(a->target, b->target) == 0 &&
           a->compute_units == b->compute_units;
}

static TuningEntry *find_entry(TuningEntries entries, const TuningEntry *like) {
    EACH(TuningEntry, entry, entries)
        if (same_device(entry, like) && entry->planner == like->planner)
            return entry;
    return NULL;
}

Choices tuning_read(Arena *arena, const TuningFile *file) {
    TuningEntries entries = {0};
    if (!file->path)
        return (Choices){0};
    if (!file->is_default && !file_exists(file->path))
        options_warn(file->listener, "%s: there is no such tuning file; going on untuned", file->path);
    if (try_entries(arena, file, &entries) != STATUS_OK)
        options_warn(file->listener, "%s; going on untuned", last_error());
    TuningEntry own = entry_for(arena, file->context);
    const TuningEntry *found = find_entry(entries, &own);
    if (found)
        return found->choices;
    EACH(TuningEntry, entry, entries)
        if (same_device(entry, &own))
            options_warn(file->listener,
                         "%s: its choices for %s are for planner version %lld, and this is %d; tune again",
                         file->path, own.device, (long long)entry->planner, PLANNER_VERSION);
    return (Choices){0};
}

void tuning_merge(Arena *arena, const TuningFile *file, Choices choices) {
    TuningEntries entries = {0};
    Status status = try_entries(arena, file, &entries);
    if (status == STATUS_UNSUPPORTED) /* It is not damaged, but a later clfuse's. */
        fail_again(status);
    TuningEntry own = entry_for(arena, file->context);
    if (!find_entry(entries, &own))
        PUSH(arena, entries, own);
    TuningEntry *entry = find_entry(entries, &own);
    EACH(Choice, choice, choices)
        PUSH(arena, entry->choices, *choice);
    const char *text = tuning_text(arena, entries);
    make_directories(path_folder(arena, file->path));
    file_save(arena, file->path, text, strlen(text));
}
