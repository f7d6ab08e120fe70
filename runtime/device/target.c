#include "runtime/device/target.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "base/suggest.h"
#include "fusion/target/kinds.h"
#include "runtime/device/find_matrix_unit.h"
#include "runtime/device/report_version.h"

#define FIELD(name) #name, offsetof(DeviceFacts, name)

const FactField fact_fields[] = {
    {FIELD(compute_units), .least = 1, .most = 1 << 20},
    {FIELD(items_per_unit), .least = 1, .most = 1 << 16},
    {FIELD(registers), .least = 16, .most = 1 << 10},
    {FIELD(vector_width), .least = 1, .most = 16},
    {FIELD(work_group_size), .is_limit = true, .least = 1, .most = INT64_MAX},
    {FIELD(local_bytes), .is_limit = true, .most = INT64_MAX},
    {FIELD(allocation_bytes), .is_limit = true, .least = 1, .most = INT64_MAX},
    {FIELD(argument_bytes), .is_limit = true, .least = 64, .most = INT64_MAX},
    {FIELD(pointer_bytes), .least = 4, .most = 8},
    {FIELD(image_texels), .is_limit = true, .most = INT64_MAX},
    {FIELD(flush_interval), .most = 1 << 20},
    {FIELD(has_int64), .is_flag = true, .is_limit = true},
    {FIELD(has_fp16), .is_flag = true, .is_limit = true},
    {FIELD(has_fp64), .is_flag = true, .is_limit = true},
    {FIELD(has_half_denormals), .is_flag = true, .is_limit = true},
    {FIELD(has_sub_groups), .is_flag = true},
    {FIELD(prefers_images), .is_flag = true},
    {FIELD(emulates_matrix_unit), .is_flag = true},
    {NULL},
};

int64_t fact_value(const DeviceFacts *facts, const FactField *field) {
    const void *place = (const char *)facts + field->offset;
    return field->is_flag ? *(const bool *)place : *(const int64_t *)place;
}

void set_fact(DeviceFacts *facts, const FactField *field, int64_t value) {
    void *place = (char *)facts + field->offset;
    if (field->is_flag)
        *(bool *)place = value != 0;
    else
        *(int64_t *)place = value;
}

DeviceFacts vendor_facts(TargetKind kind, const Quirks *quirks) {
    DeviceFacts facts = usual_facts(kind);
    if (kind == TARGET_GPU || kind == TARGET_MOBILE) {
        facts.items_per_unit = quirks->items_per_unit ? quirks->items_per_unit : facts.items_per_unit;
        facts.registers = quirks->registers ? quirks->registers : facts.registers;
    }
    return facts;
}

bool offers_sub_groups(const char *extensions) {
    return strstr(extensions, "cl_khr_subgroups") || strstr(extensions, "cl_intel_subgroups");
}

void estimate_rates(DeviceFacts *facts) {
    DeviceFacts usual = usual_facts(facts->kind);
    double size = (double)(facts->compute_units * facts->items_per_unit) /
                  (double)(usual.compute_units * usual.items_per_unit);
    size = fmin(fmax(size, 0.25), 4);
    facts->launch_seconds = usual.launch_seconds;
    facts->bytes_per_second = usual.bytes_per_second * sqrt(size);
    facts->flops_per_second =
        usual.flops_per_second * size * (double)facts->vector_width / (double)usual.vector_width;
}

/* TARGET_KIND_COUNT if there is none of that name. */
static TargetKind kind_named(const char *name) {
    int kind = 0;
    while (kind < TARGET_KIND_COUNT && strcmp(target_kind_name((TargetKind)kind), name) != 0)
        kind++;
    return (TargetKind)kind;
}

static const char *kind_hint(Arena *scratch, const char *name) {
    const char *names[TARGET_KIND_COUNT];
    for (int kind = 0; kind < TARGET_KIND_COUNT; kind++)
        names[kind] = target_kind_name((TargetKind)kind);
    return did_you_mean(scratch, name, names, TARGET_KIND_COUNT);
}

static Json saved_device(Json file) {
    json_integer(json_get(file, "clfuse"), 1, REPORT_VERSION);
    Json devices = json_get(file, "devices");
    JSON_EACH(device, devices) {
        Json is_default = json_find(device, "default");
        if (is_default.item && json_bool(is_default))
            return device;
    }
    Json first = json_first(devices, JSON_ARRAY);
    if (!first.item)
        json_fail(devices, "there is no device");
    return first;
}

static const char *optional_text(Json device, const char *key) {
    Json text = json_find(device, key);
    return text.item ? json_string(text) : "";
}

DeviceFacts read_facts(Arena *scratch, Json device) {
    Json kind = json_get(device, "family");
    if (kind_named(json_string(kind)) == TARGET_KIND_COUNT)
        json_fail(kind, "unknown family \"%s\"%s", json_string(kind), kind_hint(scratch, json_string(kind)));
    const char *names = arena_format(scratch, "%s\n%s\n%s", optional_text(device, "name"),
                                     optional_text(device, "vendor"), optional_text(device, "platform"));
    DeviceFacts facts = vendor_facts(kind_named(json_string(kind)), quirks_for(names));
    facts.has_sub_groups = offers_sub_groups(optional_text(device, "extensions"));
    facts.has_fp64 = strstr(optional_text(device, "extensions"), "cl_khr_fp64") != NULL;
    for (const FactField *field = fact_fields; field->key; field++) {
        Json value = json_find(device, field->key);
        if (value.item)
            set_fact(&facts, field,
                     field->is_flag ? json_bool(value) : json_integer(value, field->least, field->most));
    }
    Json unit = json_find(device, "matrix_unit");
    facts.matrix_unit = unit.item ? read_matrix_unit(scratch, unit)
                                  : find_matrix_unit(&(MatrixClues){optional_text(device, "name"),
                                                                    optional_text(device, "extensions")});
    facts.vector_width = floor_power_of_two(facts.vector_width);
    estimate_rates(&facts);
    return facts;
}

static void lower_limits(DeviceFacts *facts, const DeviceFacts *device) {
    for (const FactField *field = fact_fields; field->key; field++)
        if (field->is_limit)
            set_fact(facts, field, min64(fact_value(facts, field), fact_value(device, field)));
    facts->pointer_bytes = max64(facts->pointer_bytes, device->pointer_bytes);
}

DeviceFacts target_facts(Arena *scratch, const char *target, const DeviceFacts *device) {
    if (!target) {
        REQUIRE(device);
        return *device;
    }
    DeviceFacts facts;
    if (kind_named(target) != TARGET_KIND_COUNT) {
        facts = usual_facts(kind_named(target));
        facts.has_fp16 |= device && device->has_fp16; /* It goes with the driver, not with the target kind. */
        facts.has_sub_groups |= device && device->has_sub_groups;
        facts.matrix_unit = device ? device->matrix_unit : MATRIX_NONE;
    } else if (file_exists(target)) {
        facts = read_facts(scratch, saved_device(json_parse(scratch, target, file_map(scratch, target))));
    } else {
        fail(STATUS_BAD_INPUT,
             "target \"%s\" is not cpu, gpu, mobile, fpga or a file from `clfuse devices --json`%s", target,
             kind_hint(scratch, target));
    }
    if (device)
        lower_limits(&facts, device);
    facts.prefers_images &= facts.image_texels > 0;
    return facts;
}
