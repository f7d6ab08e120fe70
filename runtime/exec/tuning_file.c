#include "runtime/exec/tuning_file.h"

#include <limits.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "fusion/target/kinds.h"

/* ---- The format */

/* The name of a rank in a decision whose alternatives version 1 listed in a fixed order; or NULL. */
static const char *fixed_name(const char *key, int64_t rank) {
    static const struct {
        const char *prefix, *second;
    } decisions[] = {
        {"attention ", "separate"}, {"sibling ", "separate"}, {"pack ", "separate"}, {"gemm ", "clblast"}};
    for (int i = 0; i < COUNT_OF(decisions) && rank == 1; i++)
        if (strncmp(key, decisions[i].prefix, strlen(decisions[i].prefix)) == 0)
            return decisions[i].second;
    return NULL;
}

/* Only the ranks of planner version 1 have a known meaning. Rank 0 was the default, and so is no choice. */
static void parse_ranks(Arena *arena, Json json, TuningEntry *entry) {
    int64_t planner = json_integer(json_get(json, "planner"), 1, INT_MAX);
    JSON_MEMBERS(choice, json_get(json, "choices")) {
        const char *key = json_key(choice);
        int64_t rank = json_integer(choice, 0, INT_MAX);
        if (!rank)
            continue;
        const char *name = planner == 1 ? fixed_name(key, rank) : NULL;
        PUSH(arena, entry->choices,
             (Choice){key, name ? name : arena_format(arena, "version 1 rank %lld", (long long)rank)});
        entry->untranslated += !name;
    }
}

static TuningEntry parse_entry(Arena *arena, Json json, int64_t format) {
    json_check_keys(json, (const char *const[]){"identity", "target", "compute_units", "device", "driver",
                                                "choices", format == 1 ? "planner" : NULL, NULL});
    TuningEntry entry = {json_string(json_get(json, "identity")), json_string(json_get(json, "target")),
                         json_integer(json_get(json, "compute_units"), 0, INT_MAX),
                         json_string(json_get(json, "device")), json_string(json_get(json, "driver"))};
    if (format == 1) {
        parse_ranks(arena, json, &entry);
        return entry;
    }
    JSON_MEMBERS(choice, json_get(json, "choices"))
        PUSH(arena, entry.choices, (Choice){json_key(choice), json_string(choice)});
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
        PUSH(arena, entries, parse_entry(arena, entry, format));
    return entries;
}

Table *tuning_table(Arena *arena, Choices choices) {
    Table *table = NEW(arena, Table);
    table->arena = arena;
    EACH(Choice, choice, choices)
        table_put_name(table, choice->key, choice->name ? arena_string(arena, choice->name) : NULL);
    return table;
}

static void put_entry(JsonWriter *out, const TuningEntry *entry) {
    json_open_object(out, NULL, JSON_LINES);
    json_put_string(out, "device", entry->device);
    json_put_string(out, "driver", entry->driver);
    json_put_string(out, "identity", entry->identity);
    json_put_string(out, "target", entry->target);
    json_put_integer(out, "compute_units", entry->compute_units);
    json_open_object(out, "choices", JSON_LINES);
    Table *unwritten = tuning_table(out->text->arena, entry->choices);
    EACH(Choice, choice, entry->choices) {
        const char *latest = table_get_name(unwritten, choice->key);
        if (latest)
            json_put_string(out, choice->key, latest);
        table_put_name(unwritten, choice->key, NULL);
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
                         target_kind_name(context->facts.kind), context->facts.compute_units, device->name,
                         device->driver};
}

static bool same_device(const TuningEntry *a, const TuningEntry *b) {
    return strcmp(a->identity, b->identity) == 0 && strcmp(a->target, b->target) == 0 &&
           a->compute_units == b->compute_units;
}

/* Version 1 could hold several entries for one device. The last has the last word. */
static TuningEntry *last_entry(TuningEntries entries, const TuningEntry *like) {
    TuningEntry *found = NULL;
    EACH(TuningEntry, entry, entries)
        found = same_device(entry, like) ? entry : found;
    return found;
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
    EACH(TuningEntry, entry, entries) {
        if (!same_device(entry, &own))
            continue;
        EACH(Choice, choice, entry->choices)
            PUSH(arena, own.choices, *choice);
        own.untranslated += entry->untranslated;
    }
    if (own.untranslated)
        options_warn(
            file->listener,
            "%s: it is of version 1, and has stale choices for %s (%d of %d), which are not used; tune again",
            file->path, own.device, own.untranslated, own.choices.count);
    return own.choices;
}

/* Holds the file's lock until `arena` is released. */
static void lock_file(Arena *arena, const char *path) {
    make_directories(path_folder(arena, path));
    file_lock(arena, path);
}

static void save_entries(Arena *arena, const char *path, TuningEntries entries) {
    const char *text = tuning_text(arena, entries);
    file_save(arena, path, text, strlen(text));
}

static void merge_locked(Arena *arena, const TuningFile *file, Choices choices) {
    lock_file(arena, file->path);
    TuningEntries entries = {0};
    Status status = try_entries(arena, file, &entries);
    if (status == STATUS_UNSUPPORTED) /* It is not damaged, but a later clfuse's. */
        fail_again(status);
    TuningEntry own = entry_for(arena, file->context);
    if (!last_entry(entries, &own))
        PUSH(arena, entries, own);
    TuningEntry *entry = last_entry(entries, &own);
    EACH(Choice, choice, choices)
        PUSH(arena, entry->choices, *choice);
    save_entries(arena, file->path, entries);
}

void tuning_merge(Arena *arena, const TuningFile *file, Choices choices) {
    Arena *locked = arena_child(arena);
    Status status;
    CATCH(status, merge_locked(locked, file, choices));
    arena_release(locked);
    fail_again(status);
}

static void create_locked(Arena *arena, const char *path) {
    lock_file(arena, path);
    if (!file_exists(path))
        save_entries(arena, path, (TuningEntries){0});
}

void tuning_create(Arena *arena, const char *path) {
    Arena *locked = arena_child(arena);
    Status status;
    CATCH(status, create_locked(locked, path));
    arena_release(locked);
    fail_again(status);
}

/* ---- Stale choices */

Choices stale_choices(Arena *arena, const Plan *plan) {
    Table settled = {.arena = arena};
    EACH(Decision, decision, plan->decisions)
        if (!decision->stale)
            table_put_name(&settled, decision->key, decision);
    Choices stale = {0};
    EACH(Decision, decision, plan->decisions) {
        if (!table_get_name(&settled, decision->key))
            PUSH(arena, stale, (Choice){decision->key, decision->stale});
        table_put_name(&settled, decision->key, decision);
    }
    return stale;
}

void tuning_warn_of_stale(Arena *arena, const TuningFile *file, const Plan *plan) {
    Choices stale = plan->options.tuning ? stale_choices(arena, plan) : (Choices){0};
    if (stale.count)
        options_warn(
            file->listener,
            "%s: the choice \"%s\" for \"%s\" is stale%s, so the cost model chooses instead; tune again",
            file->path, stale.items[0].name, stale.items[0].key,
            stale.count > 1 ? arena_format(arena, ", with %d more", stale.count - 1) : "");
}
