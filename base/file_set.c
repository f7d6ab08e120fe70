#include "base/file_set.h"

FileWriter *file_set_create(FileSet *set, const char *path) {
    FileWriter *writer = file_create(set->arena, path);
    PUSH(set->arena, set->writers, writer);
    return writer;
}

FileWriter *file_set_save(FileSet *set, const char *path, const void *data, size_t size) {
    if (!data) {
        PUSH(set->arena, set->dropped, path);
        return NULL;
    }
    FileWriter *writer = file_set_create(set, path);
    file_write(writer, data, size);
    return writer;
}

void file_set_commit(FileSet *set) {
    EACH(FileWriter *, writer, set->writers)
        file_finish(*writer);
    EACH(FileWriter *, writer, set->writers)
        file_commit(*writer);
    EACH(const char *, path, set->dropped)
        file_remove(*path);
}
