/* The public API for models. */

#include <string.h>

#include "base/shared.h"
#include "graph_json/load.h"
#include "runtime/api/entry.h"
#include "runtime/bundle/bundle.h"
#include "runtime/bundle/read.h"
#include "runtime/runner/model.h"

typedef struct LoadRequest {
    const char *name;
    clf_read_fn read; /* NULL for the file system. */
    void *user;
} LoadRequest;

static Bytes read_from_caller(void *user, Arena *arena, const char *path) {
    (void)arena;
    const LoadRequest *request = user;
    const void *data = NULL;
    size_t size = 0;
    if (request->read(request->user, path, &data, &size) != 0 || (!data && size > 0))
        fail(STATUS_BAD_INPUT, "%s: the read callback does not have this file", path);
    return (Bytes){data ? data : "", size};
}

static bool caller_has(const LoadRequest *request, const char *path) {
    return request->read(request->user, path, &(const void *){NULL}, &(size_t){0}) == 0;
}

static bool names_bundle(Arena *arena, const LoadRequest *request) {
    if (!request->read)
        return is_directory(request->name);
    return !caller_has(request, request->name) &&
           caller_has(request, path_join(arena, request->name, BUNDLE_MANIFEST));
}

static void load(void *object, const void *user) {
    clf_model *handle = object;
    const LoadRequest *request = user;
    Arena *arena = &handle->shared.arena;
    const FileSource *source = request->read ? &(FileSource){read_from_caller, (void *)request} : NULL;
    if (names_bundle(arena, request))
        handle->bundle = bundle_read(arena, request->name, source);
    handle->model = handle->bundle ? handle->bundle->model : model_load(arena, request->name, source);
}

static clf_status create(LoadRequest request, clf_model **model) {
    Status status;
    CATCH(status, *model = shared_create(sizeof **model, load, &request));
    return (clf_status)status;
}

clf_status clf_model_load(const char *path, clf_model **model) {
    REFUSE_NULL(model);
    *model = NULL;
    REFUSE_NULL(path);
    return create((LoadRequest){path}, model);
}

clf_status clf_model_load_with(const char *name, clf_read_fn read, void *user, clf_model **model) {
    REFUSE_NULL(model);
    *model = NULL;
    REFUSE_NULL(name);
    REFUSE_NULL(read);
    return create((LoadRequest){name, read, user}, model);
}

void clf_model_release(clf_model *model) {
    if (model)
        shared_release(&model->shared);
}

int32_t clf_model_count(const clf_model *model, clf_side side) {
    if (!model || (side != CLF_INPUT && side != CLF_OUTPUT))
        return -1;
    return side == CLF_INPUT ? model->model->inputs.count : model->model->outputs.count;
}

static const Value *port_value(const clf_model *handle, clf_side side, int32_t index) {
    if (index < 0 || index >= clf_model_count(handle, side))
        return NULL;
    const Model *model = handle->model;
    return &model->values.items[side == CLF_INPUT ? model->inputs.items[index] : model->outputs.items[index]];
}

static const Declared *declared_at(const clf_model *model, clf_side side, int32_t index) {
    static const Declared silent = {0};
    const Value *value = port_value(model, side, index);
    return value && value->declared ? value->declared : &silent;
}

const char *clf_model_name(const clf_model *model, clf_side side, int32_t index) {
    const Value *value = port_value(model, side, index);
    return value ? value->name : NULL;
}

clf_dtype clf_model_dtype(const clf_model *model, clf_side side, int32_t index) {
    const Declared *declared = declared_at(model, side, index);
    return declared->has_dtype ? (clf_dtype)declared->dtype : CLF_UNKNOWN;
}

int32_t clf_model_rank(const clf_model *model, clf_side side, int32_t index) {
    const Declared *declared = declared_at(model, side, index);
    return declared->has_shape ? declared->shape.rank : -1;
}

static bool has_axis(const clf_model *model, clf_side side, int32_t index, int32_t axis) {
    return axis >= 0 && axis < clf_model_rank(model, side, index);
}

int64_t clf_model_dim(const clf_model *model, clf_side side, int32_t index, int32_t axis) {
    return has_axis(model, side, index, axis) ? declared_at(model, side, index)->shape.dims[axis] : -1;
}

const char *clf_model_dim_name(const clf_model *model, clf_side side, int32_t index, int32_t axis) {
    return has_axis(model, side, index, axis) ? declared_at(model, side, index)->dim_names[axis] : NULL;
}

const char *clf_model_metadata(const clf_model *model, const char *key) {
    if (model && key)
        EACH(const Metadata, entry, model->model->metadata)
            if (strcmp(entry->key, key) == 0)
                return entry->value;
    return NULL;
}
