#include "cl_templates/emit/template_text.h"

#include <string.h>

#include "base/array.h"
#include "base/inflate.h"
#include "cl_templates/packed.h"

static char texts[UNPACKED_BYTES];

static void unpack_once(void) {
    static bool is_unpacked;
    if (is_unpacked)
        return;
    inflate_bytes((Bytes){packed_bytes, sizeof packed_bytes}, texts, sizeof texts);
    for (int i = 0; i < COUNT_OF(packed_files); i++)
        texts[packed_files[i].end] = 0;
    is_unpacked = true;
}

const char *template_text(const char *name) {
    static Lock lock;
    WITH_LOCK(&lock, unpack_once());
    int at = 0;
    while (at < COUNT_OF(packed_files) && strcmp(packed_files[at].name, name) != 0)
        at++;
    REQUIRE(at < COUNT_OF(packed_files));
    return texts + packed_files[at].start;
}
