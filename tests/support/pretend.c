#include "tests/support/pretend.h"

#include <string.h>

#include "base/platform.h"
#include "base/table.h"

Driver real_cl;
static Table answers;

static cl_int give(const Bytes *answer, size_t size, void *place, size_t *needed) {
    if (place && size < answer->size)
        return CL_INVALID_VALUE;
    if (place)
        memcpy(place, answer->data, answer->size);
    if (needed)
        *needed = answer->size;
    return CL_SUCCESS;
}

static cl_int CL_API_CALL device_info(cl_device_id device, cl_uint key, size_t size, void *place,
                                      size_t *needed) {
    const Bytes *answer = table_get(&answers, &key, sizeof key);
    return answer ? give(answer, size, place, needed)
                  : real_cl.GetDeviceInfo(device, key, size, place, needed);
}

static cl_int CL_API_CALL platform_info(cl_platform_id platform, cl_uint key, size_t size, void *place,
                                        size_t *needed) {
    const Bytes *answer = table_get(&answers, &key, sizeof key);
    return answer ? give(answer, size, place, needed)
                  : real_cl.GetPlatformInfo(platform, key, size, place, needed);
}

static void stop_pretending(void *unused) {
    (void)unused;
    cl = real_cl;
    answers = (Table){0};
}

void pretend_begin(Arena *arena) {
    if (answers.arena)
        return;
    driver_open();
    real_cl = cl;
    arena_defer(arena, stop_pretending, NULL);
    answers.arena = arena;
    cl.GetDeviceInfo = device_info;
    cl.GetPlatformInfo = platform_info;
}

void pretend_answer(Arena *arena, cl_uint key, const void *answer, size_t size) {
    pretend_begin(arena);
    Bytes *copy = NEW(answers.arena, Bytes);
    *copy = (Bytes){arena_copy(answers.arena, answer, size), size};
    table_put(&answers, &key, sizeof key, copy);
}

void pretend_text(Arena *arena, cl_uint key, const char *text) {
    pretend_answer(arena, key, text, strlen(text) + 1);
}
