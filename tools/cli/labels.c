#include "tools/cli/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/unicode.h"
#include "tools/cli/terminal.h"

#define SPACE " \t\r\n"

/* ["a", "b"] or {"0": "a", "1": "b"} */
static Strings read_json(Arena *arena, const char *path, const char *text) {
    Json json = json_parse(arena, path, (Bytes){(const unsigned char *)text, strlen(text)});
    int count = json_count(json), next = 0;
    const char **names = NEW_N(arena, const char *, count);
    for (Json item = json_first(json, json_kind(json)); item.item; item = json_next(item)) {
        const char *key = json_kind(json) == JSON_OBJECT ? json_key(item) : NULL;
        long place = !key ? next++ : *key && !key[strspn(key, "0123456789")] ? strtol(key, NULL, 10) : -1;
        if (place < 0 || place >= count || names[place])
            json_fail(item, "labels must be numbered from 0, each once");
        names[place] = json_string(item);
    }
    return (Strings){names, count, count};
}

/* {0: 'cat', 1: "jack-o'-lantern"}, as Python prints it and some exporters store it. Empty if it is not that.
 */
static Strings read_python(Arena *arena, const char *at) {
    Strings labels = {0};
    for (char *end = NULL; *at == '{' || *at == ','; at++) {
        if (strtol(at + 1, &end, 10) != labels.count || strncmp(end, ": ", 2) != 0 || !end[2] ||
            !strchr("'\"", end[2]))
            return (Strings){0};
        at = strchr(end + 3, end[2]);
        if (!at)
            return (Strings){0};
        PUSH(arena, labels, arena_substring(arena, end + 3, (size_t)(at - end - 3)));
    }
    return *at == '}' ? labels : (Strings){0};
}

static Strings read_lines(Arena *arena, const char *text) {
    Strings labels = {0};
    while (text[strspn(text, SPACE)]) {
        size_t length = strcspn(text, "\r\n");
        PUSH(arena, labels, arena_substring(arena, text, length));
        text += length + (text[length] != '\0') + (strncmp(text + length, "\r\n", 2) == 0);
    }
    return labels;
}

static Strings parse_labels(Arena *arena, const char *path, const char *text) {
    const char *start = text + strspn(text, SPACE), *extension = strrchr(path, '.');
    Strings labels = read_python(arena, start);
    if (labels.count)
        return labels;
    bool is_list =
        *start == '[' && start[1 + strspn(start + 1, SPACE)] == '"'; /* And no line like "[PAD]". */
    return is_list || *start == '{' || (extension && strcmp(extension, ".json") == 0)
               ? read_json(arena, path, text)
               : read_lines(arena, text);
}

/* Metadata is free-form, so what does not read as labels is only passed over. */
static Strings from_metadata(Arena *arena, const Model *model, const Metadata *entry) {
    Strings labels;
    Status status;
    CATCH(status,
          labels = parse_labels(arena, arena_format(arena, "%s: metadata \"%s\"", model->path, entry->key),
                                entry->value));
    if (status == STATUS_OK)
        return labels;
    print_message(last_error());
    return (Strings){0};
}

Strings labels_load(Arena *arena, const char *path, const Model *model) {
    static const char *const keys[] = {"labels", "classes", "names", "id2label"};
    if (path)
        return parse_labels(arena, path, utf8_from_file(arena, file_map(arena, path)));
    for (int i = 0; i < COUNT_OF(keys); i++)
        EACH(const Metadata, entry, model->metadata)
            if (strcmp(entry->key, keys[i]) == 0)
                return from_metadata(arena, model, entry);
    return (Strings){0};
}
