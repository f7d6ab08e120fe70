#include "tools/cli/workload.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "graph_json/declared.h"
#include "graph_json/tensor_file.h"
#include "runtime/bundle/bundle.h"
#include "runtime/exec/planning.h"
#include "runtime/exec/tensor.h"
#include "runtime/runner/model.h"
#include "tools/cli/image.h"
#include "tools/cli/library.h"
#include "tools/cli/npz.h"
#include "tools/cli/terminal.h"

enum { MOST_ELEMENTS_TO_PLAN = 1 << 16 }; /* An input that decides a shape is far smaller. */

typedef struct Binder {
    Arena *arena;
    const Arguments *arguments;
    const Model *model;
    WorkloadRules rules;
    Table extents;         /* From a dimension's name to an int64_t, as earlier inputs have it. */
    FreeAxes axes;         /* Its dimensions are those of --dim. */
    const Tensor *assumed; /* From shapes_around_caches(). */
} Binder;

const Value *input_value(const Model *model, int input) {
    return &model->values.items[model->inputs.items[input]];
}

int match_assignment(const Strings *names, const char *assignment, const char **value) {
    int best = -1;
    for (int i = 0; i < names->count; i++) {
        size_t length = strlen(names->items[i]);
        if (strncmp(assignment, names->items[i], length) != 0 || assignment[length] != '=')
            continue;
        if (best < 0 || length > strlen(names->items[best])) {
            best = i;
            *value = assignment + length + 1;
        }
    }
    return best;
}

/* For a name that is not among them: the nearest, or else the first few. */
static const char *names_hint(Arena *arena, const char *name, const Strings *names) {
    Text known = {.arena = arena};
    text_add(&known, did_you_mean(arena, name, names->items, names->count));
    if (!known.length)
        for (int i = 0; i < names->count && i < 12; i++)
            text_format(&known, "%s\"%s\"", i ? ", " : "; it has ", names->items[i]);
    return text_string(&known);
}

static _Noreturn void fail_unknown(Arena *arena, const Model *model, const char *what, const Strings *names,
                                   const char *assignment) {
    const char *name = arena_substring(arena, assignment, strcspn(assignment, "="));
    const char *hint = names_hint(arena, name, names);
    if (!strchr(assignment, '='))
        fail(STATUS_BAD_INPUT, "%s: say which %s \"%s\" is for, as NAME=%s%s", model->path, what, name, name,
             hint);
    fail(STATUS_BAD_INPUT, "%s: no %s is called \"%s\"%s", model->path, what, name, hint);
}

int find_assigned(Arena *arena, const Model *model, const char *what, const Strings *names,
                  const char *assignment, const char **value) {
    int found = match_assignment(names, assignment, value);
    if (found >= 0)
        return found;
    if (names->count != 1 || (strchr(assignment, '=') && !file_exists(assignment)))
        fail_unknown(arena, model, what, names, assignment);
    *value = assignment;
    return 0;
}

/* ---- Dimensions */

static bool is_used(const Binder *binder, int port) {
    return binder->axes.needed[binder->model->inputs.items[port]] &&
           !input_value(binder->model, port)->unsupported;
}

static void bind_extent(Table *extents, const char *name, int64_t extent) {
    table_put_name(extents, name, arena_copy(extents->arena, &extent, sizeof extent));
}

static void read_dimensions(Binder *binder) {
    EACH(const char *, assignment, binder->arguments->values[OPT_DIM]) {
        const char *equals = strrchr(*assignment, '=');
        if (!equals)
            fail(STATUS_BAD_INPUT, "--dim takes NAME=N, not \"%s\"", *assignment);
        if (!strchr(equals, ':'))
            parse_integer(OPT_DIM, equals + 1, 0, MAX_ELEMENTS);
        Dimensions given = dimensions_parse(binder->arena, *assignment);
        EACH(Dimension, dimension, given)
            if (!binder->rules.among_many || model_has_dimension(binder->model, dimension->name))
                PUSH(binder->arena, binder->axes.dimensions, *dimension);
    }
    dimensions_check_names(binder->arena, binder->model, binder->axes.dimensions);
}

/* The declared shape, with the extents that --dim pins; and if it `follows` earlier inputs, with theirs. */
static Shape bound_shape(const Binder *binder, int port, bool follows) {
    const Declared *declared = input_value(binder->model, port)->declared;
    Shape shape = declared->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        const char *name = declared->dim_names[axis];
        const int64_t *extent = name && follows ? table_get_name(&binder->extents, name) : NULL;
        const Dimension *given = axis_declaration(&binder->axes, port, axis);
        if (shape.dims[axis] == UNKNOWN_DIM && axis == 0 && binder->rules.batch)
            shape.dims[axis] = binder->rules.batch;
        else if (shape.dims[axis] == UNKNOWN_DIM && given && given->low == given->high)
            shape.dims[axis] = given->low;
        else if (extent)
            shape.dims[axis] = *extent;
    }
    return shape;
}

static bool has_range(const Binder *binder, int port, int axis) {
    const Dimension *given = axis_declaration(&binder->axes, port, axis);
    return given && given->low < given->high;
}

/* For an input with no file: a bit for each axis that is to stay free. It gives a bundle's own free axes
 * their ranges. */
static uint32_t unbound_axes(Binder *binder, int port, const Bundle *bundle) {
    Shape shape = bound_shape(binder, port, true);
    uint32_t unbound = 0;
    for (int axis = 0; binder->rules.keeps_free && axis < shape.rank; axis++)
        unbound |= (uint32_t)(shape.dims[axis] == UNKNOWN_DIM) << axis;
    if (!bundle)
        return unbound;
    EACH(const FreeAxis, own, bundle->executable.program.axes)
        if (own->input == port && unbound >> own->axis & 1 && !has_range(binder, port, own->axis))
            PUSH(binder->arena, binder->axes.dimensions,
                 (Dimension){axis_label(binder->arena, binder->model, port, own->axis), own->low,
                             own->typical, own->high});
    return 0;
}

static bool pins_a_length(const Binder *binder, const Dimension *dimension) {
    for (int port = 0; port < binder->model->inputs.count; port++)
        for (int axis = 0;
             is_used(binder, port) && axis < input_value(binder->model, port)->declared->shape.rank; axis++)
            if (axis_declaration(&binder->axes, port, axis) == dimension &&
                dimension->low == dimension->high && axis_role(&binder->axes, port, axis) != ROLE_OTHER &&
                axis_role(&binder->axes, port, axis) != ROLE_HEAD)
                return true;
    return false;
}

/* Those of --dim, and a pin for each other axis that is not to stay free. */
static Strings declare_dimensions(const Binder *binder, const Tensor *inputs, const uint32_t *unbound) {
    Arena *arena = binder->arena;
    Strings texts = {0};
    EACH(const Dimension, dimension, binder->axes.dimensions)
        if (!binder->rules.generates || !pins_a_length(binder, dimension))
            PUSH(arena, texts, dimension_text(arena, dimension));
    for (int port = 0; port < binder->model->inputs.count; port++) {
        const Shape *shape = &inputs[port].shape;
        for (int axis = 0; axis < shape->rank && binder->axes.needed[binder->model->inputs.items[port]];
             axis++) {
            const char *label = axis_label(arena, binder->model, port, axis);
            if (axis_is_free(input_value(binder->model, port)->declared, axis) &&
                !(unbound[port] >> axis & 1) && !has_range(binder, port, axis) && !strchr(label, '\n') &&
                !cache_of_input(&binder->axes.caches, port) &&
                axis_role(&binder->axes, port, axis) == ROLE_OTHER)
                PUSH(arena, texts, arena_format(arena, "%s=%lld", label, (long long)shape->dims[axis]));
        }
    }
    return texts;
}

/* ---- Inputs from files */

/* Where an input's value is: a whole file, or an array of a .npz. */
typedef struct Feed {
    const char *input; /* Its name. */
    const char *label; /* For messages. */
    Bytes bytes;
    const Npz *npz;
    int array;
} Feed;
typedef ARRAY(Feed) Feeds;

static Tensor read_input(Binder *binder, int port, const Feed *feed) {
    const Value *input = input_value(binder->model, port);
    Arena *arena = binder->arena;
    const char *path = feed->label;
    Bytes bytes = feed->bytes;
    if (input->unsupported)
        fail(STATUS_UNSUPPORTED, "%s: input \"%s\": %s", binder->model->path, input->name,
             input->unsupported);
    const Declared *declared = input->declared;
    /* Where shapes are loose, one file does not constrain another; but an image is scaled to match. */
    bool is_free = declared->is_loose && !is_image(bytes);
    Shape wanted = bound_shape(binder, port, !is_free);
    Tensor tensor = is_image(bytes) ? image_tensor(arena, binder->arguments, path, bytes, input, &wanted)
                    : feed->npz     ? npz_read(arena, feed->npz, feed->array)
                                    : tensor_parse(arena, path, bytes);
    if (declared->has_shape && !shape_fits(&tensor.shape, &wanted))
        fail(STATUS_BAD_INPUT, "%s: its shape is %s, but input \"%s\" of %s takes %s%s", path,
             shape_text(arena, &tensor.shape), input->name, binder->model->path,
             declared_text(arena, declared, &wanted), shape_mend(&tensor.shape, &wanted));
    for (int axis = 0; axis < wanted.rank; axis++)
        if (declared->dim_names[axis])
            bind_extent(&binder->extents, declared->dim_names[axis], tensor.shape.dims[axis]);

    tensor = tensor_convert(arena, &tensor, declared->dtype,
                            arena_format(arena, "%s: input \"%s\"", path, input->name));
    if (!tensor.data || (uintptr_t)tensor.data % dtype_size(tensor.dtype))
        tensor.data = arena_copy(arena, tensor.data, tensor_bytes(&tensor));
    return tensor;
}

/* The model's inputs, and then its overridable constants. */
static Strings feedable_names(Arena *arena, const Model *model) {
    Strings names = {0};
    for (int port = 0; port < model->inputs.count; port++)
        PUSH(arena, names, input_value(model, port)->name);
    EACH(const Value, value, model->values)
        if (value->kind != VALUE_INPUT && value->overridable)
            PUSH(arena, names, value->name);
    return names;
}

static int place_of(const Strings *names, const char *name) {
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return i;
    return -1;
}

static Feed array_feed(Arena *arena, const char *input, const Npz *npz, int array) {
    return (Feed){input, npz_label(arena, npz, array), .npz = npz, .array = array};
}

/* For NAME=FILE, or the only input: the array of that name, or else the only array. */
static Feed one_array(Arena *arena, const char *input, const Npz *npz) {
    int array = npz->names.count == 1 ? 0 : place_of(&npz->names, input);
    if (array < 0)
        fail(STATUS_BAD_INPUT, "%s: none of its %d arrays is called \"%s\"", npz->path, npz->names.count,
             input);
    return array_feed(arena, input, npz, array);
}

/* Each array feeds the input of its name. Only an array that numpy.savez() was given no name for may feed a
 * model's only input under another. */
static void add_arrays(const Binder *binder, const Strings *names, const Npz *npz, Feeds *feeds) {
    Arena *arena = binder->arena;
    for (int array = 0; array < npz->names.count; array++) {
        const char *name = npz->names.items[array];
        if (place_of(names, name) >= 0)
            PUSH(arena, *feeds, array_feed(arena, name, npz, array));
        else if (npz->names.count == 1 && binder->model->inputs.count == 1 && strcmp(name, "arr_0") == 0)
            PUSH(arena, *feeds, array_feed(arena, input_value(binder->model, 0)->name, npz, array));
        else if (!binder->rules.among_many)
            fail(STATUS_BAD_INPUT, "%s: no input of %s has that name%s", npz_label(arena, npz, array),
                 binder->model->path, names_hint(arena, name, names));
    }
}

/* So that a missing archive is called missing, and not a file without a NAME. */
static bool is_npz_name(const char *text) {
    const char *dot = strrchr(text, '.');
    return dot && strcmp(dot, ".npz") == 0 && !strchr(text, '=');
}

static Feeds find_feeds(const Binder *binder) {
    Arena *arena = binder->arena;
    const Model *model = binder->model;
    Strings names = feedable_names(arena, model), own = {names.items, model->inputs.count};
    Feeds feeds = {0};
    EACH(const char *, assignment, binder->arguments->values[OPT_INPUT]) {
        const char *path = *assignment;
        int found = match_assignment(&names, *assignment, &path);
        bool is_bare = found < 0 && file_exists(path);
        if (found < 0 && !is_bare && binder->rules.among_many && strchr(path, '='))
            continue;
        if (found < 0 && !is_bare && !is_npz_name(path))
            found = find_assigned(arena, model, "input", &own, *assignment, &path);
        Bytes bytes = file_map(arena, path);
        Npz *npz = is_zip(bytes) ? NEW(arena, Npz) : NULL;
        if (npz)
            *npz = npz_open(arena, path, bytes);
        if (npz && is_bare) {
            add_arrays(binder, &names, npz, &feeds);
            continue;
        }
        if (found < 0)
            found = find_assigned(arena, model, "input", &own, *assignment, &path);
        PUSH(arena, feeds,
             npz ? one_array(arena, names.items[found], npz) : (Feed){names.items[found], path, bytes});
    }
    return feeds;
}

/* The model, with each overridable constant that is fed made an input. */
static const Model *with_overrides(Arena *arena, const Model *model, Feeds feeds) {
    Model *copy = NULL;
    EACH(const Feed, feed, feeds) {
        int constant = model_find_overridable(model, feed->input);
        if (constant == NO_VALUE)
            continue;
        model = copy = copy ? copy : model_copy(arena, model);
        model_override(copy, constant);
    }
    return model;
}

static void read_inputs(Binder *binder, Feeds feeds, Tensor *inputs) {
    const Model *model = binder->model;
    Strings names = feedable_names(binder->arena, model);
    EACH(const Feed, feed, feeds) {
        int port = place_of(&names, feed->input);
        REQUIRE(port >= 0 && port < model->inputs.count);
        if (inputs[port].data)
            fail(STATUS_BAD_INPUT, "%s: input \"%s\" is given twice", model->path, feed->input);
        inputs[port] = read_input(binder, port, feed);
    }
}

/* ---- Random inputs */

/* Wide integers are 0 or 1, and so fit for a mask or an index. */
static void fill_random(DType dtype, void *data, int64_t count, uint64_t state) {
    for (int64_t i = 0; i < count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        int64_t bits = (int64_t)(state >> 40);
        if (dtype_is_float(dtype))
            element_set_real(dtype, data, i, (double)bits / (1 << 23) - 1);
        else
            element_set_integer(dtype, data, i,
                                dtype_bits(dtype) == 8 && dtype != BOOL ? bits >> 16 : i == 0 || bits >> 23);
    }
}

Tensor full_mask(Arena *arena, DType dtype, const Shape *shape) {
    Tensor mask = {dtype, *shape};
    void *data = arena_alloc(arena, tensor_bytes(&mask), 1);
    for (int64_t i = shape_count(shape) - 1; i >= 0; i--)
        if (dtype_is_float(dtype))
            element_set_real(dtype, data, i, 1);
        else
            element_set_integer(dtype, data, i, 1);
    mask.data = data;
    return mask;
}

/* The shapes that planning would assume for the inputs with no file; NULL unless the model has a cache. */
static const Tensor *shapes_around_caches(const Binder *binder, const Tensor *inputs) {
    int count = binder->model->inputs.count;
    if (!binder->axes.caches.count)
        return NULL;
    Tensor *shapes = NEW_N(binder->arena, Tensor, count);
    for (int port = 0; port < count; port++)
        if (is_used(binder, port))
            shapes[port].shape = inputs[port].data ? inputs[port].shape : bound_shape(binder, port, true);
    free_axes_complete(&binder->axes, shapes);
    return shapes;
}

/* `usual` is the input that a bundle was made for, or NULL. */
static Tensor random_input(Binder *binder, int port, uint32_t unbound, const Tensor *usual) {
    const Value *input = input_value(binder->model, port);
    bool is_needed = binder->axes.needed[binder->model->inputs.items[port]];
    const Declared *declared = input->declared;
    if (!declared->has_shape && is_needed && !usual)
        fail(STATUS_BAD_INPUT, "%s: input \"%s\" may have any rank, so it needs a file: -i %s=FILE",
             binder->model->path, input->name, input->name);
    if (unbound && binder->rules.only_plans) /* Planning takes the typical values, and says so if it fails. */
        return (Tensor){declared->dtype, bound_shape(binder, port, true)};
    Tensor tensor = {declared->dtype,
                     usual && !declared->has_shape ? usual->shape : bound_shape(binder, port, true)};
    for (int axis = 0; axis < tensor.shape.rank; axis++) {
        const char *name = declared->dim_names[axis];
        if (tensor.shape.dims[axis] != UNKNOWN_DIM)
            continue;
        bool is_ranged = has_range(binder, port, axis);
        AxisRole role = axis_role(&binder->axes, port, axis);
        if (binder->assumed && is_needed && role != ROLE_OTHER) {
            tensor.shape.dims[axis] = binder->assumed[port].shape.dims[axis];
            continue;
        }
        tensor.shape.dims[axis] = is_ranged || unbound >> axis & 1
                                      ? axis_typical(&binder->axes, port, axis, tensor.shape.rank)
                                  : usual ? usual->shape.dims[axis]
                                          : 1;
        if (name && is_needed && !usual && !is_ranged && axis > 0)
            print_message(arena_format(binder->arena,
                                       "%s: taking dimension \"%s\" as %lld; set it with --dim",
                                       binder->model->path, name, (long long)tensor.shape.dims[axis]));
        if (name)
            bind_extent(&binder->extents, name, tensor.shape.dims[axis]);
    }
    if (usual && usual->data && shape_equal(&usual->shape, &tensor.shape))
        return *usual;
    int64_t count = shape_count(&tensor.shape);
    if ((binder->rules.only_plans || !is_needed) && count > MOST_ELEMENTS_TO_PLAN)
        return tensor;
    if (count > INT32_MAX)
        fail(STATUS_UNSUPPORTED, "%s: input \"%s\" has 2^31 elements or more, which kernels cannot index",
             binder->model->path, input->name);
    if (axis_role(&binder->axes, port, tensor.shape.rank - 1) == ROLE_TOTAL && !dtype_is_float(tensor.dtype))
        return full_mask(binder->arena, tensor.dtype, &tensor.shape);
    void *data = arena_alloc(binder->arena, tensor_bytes(&tensor), 1);
    fill_random(tensor.dtype, data, count, hash_string(input->name).low);
    tensor.data = data;
    return tensor;
}

/* ---- The whole */

static Strings distinct_names(Arena *arena, const Model *model, ValueList values) {
    Strings names = {0};
    bool *seen = NEW_N(arena, bool, model->values.count);
    EACH(int, value, values) {
        if (!seen[*value])
            PUSH(arena, names, model->values.items[*value].name);
        seen[*value] = true;
    }
    return names;
}

static void find_caches(Binder *binder, ValueList outputs) {
    Options options = {0};
    EACH(const char *, pair, binder->arguments->values[OPT_STATE])
        options_set(binder->arena, &options, "state", *pair);
    binder->axes.caches =
        caches_find(binder->arena, binder->model, outputs, binder->axes.needed, options.state);
    find_head_sizes(binder->arena, &binder->axes, outputs);
}

/* It has no data, so the runner makes it zeros. */
static Tensor first_state(const Binder *binder, int port) {
    Tensor state = {input_value(binder->model, port)->declared->dtype, bound_shape(binder, port, true)};
    int axis = cache_of_input(&binder->axes.caches, port)->axis;
    if (axis != NO_AXIS && state.shape.dims[axis] == UNKNOWN_DIM)
        state.shape.dims[axis] = 0;
    return state;
}

Workload workload_create(Arena *arena, const Arguments *arguments, clf_model *model, WorkloadRules rules) {
    Binder binder = {arena, arguments, model->model, rules, {.arena = arena}};
    Feeds feeds = find_feeds(&binder);
    binder.model = with_overrides(arena, binder.model, feeds);
    ValueList outputs = chosen_outputs(arena, binder.model, option_list(arena, arguments, OPT_OUTPUTS));
    Workload workload = {model, binder.model, NEW_N(arena, Tensor, binder.model->inputs.count),
                         distinct_names(arena, binder.model, outputs), outputs};
    const bool *needed = lower_needed(arena, binder.model, outputs.items, outputs.count);
    binder.axes = (FreeAxes){binder.model, needed};
    read_dimensions(&binder);
    find_caches(&binder, outputs);
    read_inputs(&binder, feeds, workload.inputs);
    binder.assumed = model->bundle ? NULL : shapes_around_caches(&binder, workload.inputs);

    uint32_t *unbound = NEW_N(arena, uint32_t, binder.model->inputs.count);
    for (int i = 0; i < binder.model->inputs.count; i++)
        if (needed[binder.model->inputs.items[i]] && !workload.inputs[i].data &&
            !input_value(binder.model, i)->unsupported)
            unbound[i] = unbound_axes(&binder, i, model->bundle);
    for (int i = 0; i < binder.model->inputs.count; i++) {
        const Value *input = input_value(binder.model, i);
        bool is_needed = needed[binder.model->inputs.items[i]];
        if (workload.inputs[i].data || input->unsupported)
            continue;
        if (rules.needs_files && state_of_input(&binder.axes.caches, i) >= 0) {
            workload.inputs[i] = first_state(&binder, i);
            continue;
        }
        if (rules.needs_files && is_needed)
            fail(STATUS_BAD_INPUT, "%s: input \"%s\", %s %s, is missing; give it with -i %s=FILE",
                 binder.model->path, input->name, dtype_name(input->declared->dtype),
                 declared_text(arena, input->declared, &input->declared->shape), input->name);
        workload.inputs[i] = random_input(&binder, i, unbound[i],
                                          model->bundle && is_needed ? &model->bundle->inputs[i] : NULL);
    }
    workload.dimensions = declare_dimensions(&binder, workload.inputs, unbound);
    workload.axes = binder.axes;
    return workload;
}

bool is_language_model(const Workload *workload) {
    return workload->axes.caches.count && workload->axes.caches.token_axis != NO_AXIS;
}

Options workload_options(Arena *arena, const Workload *workload, const clf_options *options) {
    Options copy = options_copy(arena, options);
    EACH(const char *, dimension, workload->dimensions)
        options_set(arena, &copy, "dim", *dimension);
    return copy;
}

Workload workload_load(Arena *arena, const Arguments *arguments, WorkloadRules rules) {
    return workload_create(arena, arguments, open_model(arena, arguments->operands.items[0], NULL), rules);
}

int64_t workload_batch(const Workload *workload) {
    for (int i = 0; i < workload->model->inputs.count; i++) {
        const Tensor *input = &workload->inputs[i];
        if (input->shape.rank > 0 && input_value(workload->model, i)->declared->shape.dims[0] == UNKNOWN_DIM)
            return input->shape.dims[0];
    }
    return 1;
}

/* ---- Binding */

static void release_runner(void *runner) {
    clf_runner_release(runner);
}

clf_runner *open_runner(Arena *arena, clf_context *context, const Workload *workload,
                        const clf_options *options) {
    clf_runner *runner = NULL;
    clf_options pinned = {.values = workload_options(arena, workload, options)};
    must(clf_runner_create(context, workload->handle, &pinned, &runner));
    arena_defer(arena, release_runner, runner);
    bind_inputs(runner, workload);
    return runner;
}

void bind_inputs(clf_runner *runner, const Workload *workload) {
    for (int i = 0; i < workload->model->inputs.count; i++) {
        const Tensor *input = &workload->inputs[i];
        if (input_value(workload->model, i)->unsupported)
            continue;
        clf_tensor tensor = dense_tensor(input->dtype, &input->shape, (void *)input->data);
        must(clf_runner_set_input(runner, input_value(workload->model, i)->name, &tensor));
    }
}
