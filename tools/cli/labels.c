#include "tools/cli/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/unicode.h"

/* ["a", "b"] or {"0": "a", "1": "b"} */
static void read_json(Arena *arena, const char *text, Strings *labels) {
    Json json = json_parse(arena, "labels", (Bytes){(const unsigned char *)text, strlen(text)});
    int count = json_count(json), next = 0;
    const char **names = NEW_N(arena, const char *, count);
    for (Json item = json_first(json, json_kind(json)); item.item; item = json_next(item)) {
        long place = json_kind(json) == JSON_OBJECT ? strtol(json_key(item), NULL, 10) : next++;
        if (place < 0 || place >= count || names[place])
            json_fail(item, "labels must be numbered from 0, each once");
        names[place] = json_string(item);
    }
    *labels = (Strings){names, count, count};
}

static Strings parse_labels(Arena *arena, const char *text) {
    Strings labels = {0};
    char first = text[strspn(text, " \t\r\n")];
    if (first == '[' || first == '{') { /* Or it is a line such as "[PAD]". */
        Status status = STATUS_OK;
        CATCH(status, read_json(arena, text, &labels));
        if (status == STATUS_OK)
            return labels;
    }
    labels = split(arena, text, '\n');
    EACH(const char *, label, labels)
        *label = arena_substring(arena, *label, strcspn(*label, "\r"));
    while (labels.count && !*labels.items[labels.count - 1])
        labels.count--;
    return labels;
}

Strings labels_load(Arena *arena, const char *path, const Model *model) {
    static const char *const keys[] = {"labels", "classes", "names", "id2label"};
    if (path)
        return parse_labels(arena, utf8_from_file(arena, file_map(arena, path)));
    for (int i = 0; i < COUNT_OF(keys); i++)
        EACH(const Metadata, entry, model->metadata)
            if (strcmp(entry->key, keys[i]) == 0)
                return parse_labels(arena, entry->value);
    return (Strings){0};
}
