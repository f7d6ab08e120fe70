#include "runtime/device/devices.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/json_writer.h"
#include "base/platform.h"
#include "base/suggest.h"
#include "fusion/target/kinds.h"
#include "runtime/device/find_matrix_unit.h"
#include "runtime/device/target.h"
#include "runtime/device/watchdog.h"

/* ---- Questions to the driver */

/* Whatever the error, it concerns this device alone. A driver's "out of memory" must not end the listing. */
static void check_answer(cl_int error) {
    Status status;
    CATCH(status, check_cl(error, "describe a device"));
    fail_again(status == STATUS_OK ? STATUS_OK : STATUS_DEVICE_FAILED);
}

static void ask(const Device *device, cl_device_info key, size_t size, void *answer) {
    check_answer(cl.GetDeviceInfo(device->id, key, size, answer, NULL));
}

/* For a cl_uint, cl_bool, cl_ulong or size_t. A device too old to know the key answers 0. */
static int64_t ask_number(const Device *device, cl_device_info key, size_t size) {
    cl_uint narrow = 0;
    cl_ulong wide = 0;
    cl_int error =
        cl.GetDeviceInfo(device->id, key, size, size == sizeof wide ? (void *)&wide : &narrow, NULL);
    if (error == CL_INVALID_VALUE)
        return 0;
    check_answer(error);
    return wide > INT64_MAX ? INT64_MAX : (int64_t)(wide | narrow);
}

#ifndef CL_DEVICE_HALF_FP_CONFIG /* Most headers keep it among the extensions. */
#define CL_DEVICE_HALF_FP_CONFIG 0x1033
#endif

#define ASK(device, Type, key) ask_number(device, CL_DEVICE_##key, sizeof(Type))

static cl_int ask_either(const Device *device, cl_uint key, size_t size, void *answer, size_t *needed) {
    return key == CL_PLATFORM_NAME || key == CL_PLATFORM_VERSION
               ? cl.GetPlatformInfo(device->platform_id, key, size, answer, needed)
               : cl.GetDeviceInfo(device->id, key, size, answer, needed);
}

/* For a key of the device or of its platform, less the spaces that some drivers pad with. */
static const char *ask_text(Arena *arena, const Device *device, cl_uint key) {
    size_t size = 0;
    check_answer(ask_either(device, key, 0, NULL, &size));
    char *text = arena_alloc(arena, size + 1, 1);
    check_answer(ask_either(device, key, size, text, NULL));
    for (size_t end = strlen(text); end > 0 && text[end - 1] == ' '; end--)
        text[end - 1] = '\0';
    return text + strspn(text, " ");
}

static int64_t ask_work_group_size(Arena *arena, const Device *device) {
    int64_t axes = max64(ASK(device, cl_uint, MAX_WORK_ITEM_DIMENSIONS), 1);
    size_t *sizes = NEW_N(arena, size_t, axes);
    ask(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, (size_t)axes * sizeof *sizes, sizes);
    int64_t in_all = ASK(device, size_t, MAX_WORK_GROUP_SIZE);
    return max64(sizes[0] < (uint64_t)in_all ? (int64_t)sizes[0] : in_all, 1);
}

/* ---- What the answers mean */

bool device_has_extension(const Device *device, const char *extension) {
    size_t length = strlen(extension);
    for (const char *at = device->extensions; (at = strstr(at, extension)) != NULL; at += length)
        if ((at == device->extensions || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

/* A simulator may claim every type, and is then the CPU that it runs on. */
static const char *type_name(int64_t bits) {
    if (bits & CL_DEVICE_TYPE_CPU)
        return "cpu";
    if (bits & CL_DEVICE_TYPE_GPU)
        return "gpu";
    return bits & CL_DEVICE_TYPE_ACCELERATOR ? "accelerator" : "custom";
}

/* From "OpenCL 1.2 and whatever the vendor adds". */
static int version_number(const char *version) {
    char *rest;
    long major = strtol(version + strcspn(version, "0123456789"), &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return (int)(100 * clamp64(major, 0, 99) + 10 * clamp64(minor, 0, 9));
}

static bool is_embedded(const Device *device) {
    return strcmp(device->profile, "EMBEDDED_PROFILE") == 0;
}

static TargetKind target_kind_of(const Device *device) {
    if (device->quirks->cuts_loops_short)
        return TARGET_GPU;
    if (strcmp(device->type, "cpu") == 0)
        return TARGET_CPU;
    if (strcmp(device->type, "gpu") != 0)
        return TARGET_FPGA;
    /* The profile does not identify a phone: Rusticl reports the embedded one for desktop Radeons. */
    return device->quirks->is_mobile ? TARGET_MOBILE : TARGET_GPU;
}

/* Without half arithmetic, only an embedded profile that flushes floats may also flush in vstore_half(). */
static bool has_half_denormals(const Device *device) {
    if (device_has_extension(device, "cl_khr_fp16"))
        return (ASK(device, cl_ulong, HALF_FP_CONFIG) & CL_FP_DENORM) != 0;
    return !is_embedded(device) || (ASK(device, cl_ulong, SINGLE_FP_CONFIG) & CL_FP_DENORM) != 0;
}

/* From cl_nv_device_attribute_query and cl_intel_required_subgroup_size. Other drivers refuse them. */
enum { NV_COMPUTE_CAPABILITY_MAJOR = 0x4000, INTEL_SUB_GROUP_SIZES = 0x4108 };

static MatrixUnit ask_matrix_unit(const Device *device) {
    MatrixClues clues = {device->name, device->extensions};
    cl_uint major = 0;
    size_t sizes[8] = {0};
    if (device_has_extension(device, "cl_nv_device_attribute_query") &&
        cl.GetDeviceInfo(device->id, NV_COMPUTE_CAPABILITY_MAJOR, sizeof major, &major, NULL) == CL_SUCCESS)
        clues.compute_capability = major;
    if (device_has_extension(device, "cl_intel_required_subgroup_size") &&
        cl.GetDeviceInfo(device->id, INTEL_SUB_GROUP_SIZES, sizeof sizes, sizes, NULL) == CL_SUCCESS)
        for (int i = 0; i < COUNT_OF(sizes) && sizes[i]; i++)
            clues.least_sub_group = i ? min64(clues.least_sub_group, (int64_t)sizes[i]) : (int64_t)sizes[i];
    return find_matrix_unit(&clues);
}

static DeviceFacts ask_facts(Arena *arena, const Device *device) {
    DeviceFacts facts = vendor_facts(target_kind_of(device), device->quirks);
    facts.argument_bytes = ASK(device, size_t, MAX_PARAMETER_SIZE);
    facts.pointer_bytes = ASK(device, cl_uint, ADDRESS_BITS) == 32 ? 4 : 8;
    facts.local_bytes = ASK(device, cl_ulong, LOCAL_MEM_SIZE);
    facts.allocation_bytes = min64(ASK(device, cl_ulong, MAX_MEM_ALLOC_SIZE), (int64_t)(SIZE_MAX / 2));
    facts.has_int64 = !is_embedded(device) || device_has_extension(device, "cles_khr_int64");
    facts.has_fp16 = device_has_extension(device, "cl_khr_fp16");
    facts.has_fp64 = facts.has_int64 && device_has_extension(device, "cl_khr_fp64");
    facts.has_sub_groups = offers_sub_groups(device->extensions);
    facts.has_half_denormals = has_half_denormals(device);
    facts.matrix_unit = ask_matrix_unit(device);
    if (facts.kind != TARGET_FPGA) { /* A board's other answers are absurd: the binary decides them. */
        facts.work_group_size = ask_work_group_size(arena, device);
        facts.compute_units = max64(ASK(device, cl_uint, MAX_COMPUTE_UNITS), 1);
        facts.image_texels =
            ASK(device, cl_bool, IMAGE_SUPPORT) ? ASK(device, size_t, IMAGE_MAX_BUFFER_SIZE) : 0;
    }
    int64_t native_width = ASK(device, cl_uint, NATIVE_VECTOR_WIDTH_FLOAT);
    if (facts.kind == TARGET_CPU && native_width >= 4)
        facts.vector_width = floor_power_of_two(min64(native_width, 16));
    facts.prefers_images = device->quirks->prefers_images && facts.image_texels > 0;
    estimate_rates(&facts);
    return facts;
}

static void add_number(Arena *arena, Device *device, const char *key, int64_t value) {
    PUSH(arena, device->properties, (DeviceProperty){key, arena_format(arena, "%" PRId64, value)});
}

static void add_flag(Arena *arena, Device *device, const char *key, bool value) {
    PUSH(arena, device->properties, (DeviceProperty){key, value ? "true" : "false"});
}

static const char *add_text(Arena *arena, Device *device, const char *key, const char *value) {
    PUSH(arena, device->properties, (DeviceProperty){key, value, true});
    device->identity = hash_more(device->identity, value, strlen(value));
    return value;
}

static void describe_names(Arena *arena, Device *device) {
    device->name = add_text(arena, device, "name", ask_text(arena, device, CL_DEVICE_NAME));
    device->type = add_text(arena, device, "type", type_name(ASK(device, cl_device_type, TYPE)));
    device->vendor = add_text(arena, device, "vendor", ask_text(arena, device, CL_DEVICE_VENDOR));
    device->version = add_text(arena, device, "version", ask_text(arena, device, CL_DEVICE_VERSION));
    device->driver = add_text(arena, device, "driver", ask_text(arena, device, CL_DRIVER_VERSION));
    device->platform = add_text(arena, device, "platform", ask_text(arena, device, CL_PLATFORM_NAME));
    device->platform_version =
        add_text(arena, device, "platform_version", ask_text(arena, device, CL_PLATFORM_VERSION));
    device->profile = add_text(arena, device, "profile", ask_text(arena, device, CL_DEVICE_PROFILE));
    device->extensions = add_text(arena, device, "extensions", ask_text(arena, device, CL_DEVICE_EXTENSIONS));
    device->is_remote = is_remote_version(device->version);
    device->opencl_version = version_number(device->version);
    device->quirks =
        quirks_for(arena_format(arena, "%s\n%s\n%s", device->name, device->vendor, device->platform));
}

static void describe_abilities(Arena *arena, Device *device) {
    device->facts = ask_facts(arena, device);
    device->memory_bytes = ASK(device, cl_ulong, GLOBAL_MEM_SIZE);
    device->clock_mhz = ASK(device, cl_uint, MAX_CLOCK_FREQUENCY);
    device->alignment_bytes = max64(ASK(device, cl_uint, MEM_BASE_ADDR_ALIGN) / 8, 64);
    device->has_compiler = ASK(device, cl_bool, COMPILER_AVAILABLE) != 0;
    device->shares_host_memory = ASK(device, cl_bool, HOST_UNIFIED_MEMORY) && !device->is_remote;
    device->rounds_division =
        (ASK(device, cl_ulong, SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;

    PUSH(arena, device->properties, (DeviceProperty){"family", target_kind_name(device->facts.kind), true});
    PUSH(arena, device->properties,
         (DeviceProperty){"matrix_unit", matrix_unit_info(device->facts.matrix_unit)->name, true});
    for (const FactField *field = fact_fields; field->key; field++) {
        if (field->is_flag)
            add_flag(arena, device, field->key, fact_value(&device->facts, field) != 0);
        else
            add_number(arena, device, field->key, fact_value(&device->facts, field));
    }
    add_number(arena, device, "memory_bytes", device->memory_bytes);
    add_number(arena, device, "alignment_bytes", device->alignment_bytes);
    add_number(arena, device, "clock_mhz", device->clock_mhz);
    add_flag(arena, device, "has_compiler", device->has_compiler);
    add_flag(arena, device, "shares_host_memory", device->shares_host_memory);
}

static Device *describe(Arena *arena, cl_device_id id, int index) {
    Device *device = NEW(arena, Device);
    device->id = id;
    device->index = index;
    ask(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), (void *)&device->platform_id);
    add_number(arena, device, "index", index);
    describe_names(arena, device);
    describe_abilities(arena, device);
    return device;
}

/* ---- The list */

typedef struct Listing {
    Arena *arena;
    DeviceList devices;
    DeviceFailures *failures;
} Listing;

static void add_device(Listing *listing, cl_device_id id) {
    const Device *device = describe(listing->arena, id, listing->devices.count);
    PUSH(listing->arena, listing->devices, device);
    if (HAS_WATCHDOG && device->is_remote)
        watchdog_add(id);
}

/* One broken driver or busy board must not hide the other devices. */
static void add_devices(Listing *listing, cl_platform_id platform) {
    Arena *arena = listing->arena;
    cl_uint count = 0;
    if (cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count) != CL_SUCCESS || count == 0)
        return;
    cl_device_id *ids = NEW_N(arena, cl_device_id, count);
    if (cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, NULL) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count; i++) {
        Status status;
        CATCH(status, add_device(listing, ids[i]));
        if (status != STATUS_DEVICE_FAILED) {
            fail_again(status);
            continue;
        }
        char name[256] = "";
        bool is_named = cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL) == CL_SUCCESS;
        const char *failure = arena_format(arena, "a device of %s is left out: %s",
                                           is_named ? name : "one platform", last_error());
        PUSH(arena, *listing->failures, failure);
    }
}

static void add_platforms(Listing *listing) {
    if (HAS_WATCHDOG && expects_remote_devices())
        watchdog_start_driver();
    driver_open();
    cl_uint count = 0;
    check_cl(cl.GetPlatformIDs(0, NULL, &count), "list platforms");
    cl_platform_id *platforms = NEW_N(listing->arena, cl_platform_id, count);
    check_cl(cl.GetPlatformIDs(count, platforms, NULL), "list platforms");
    for (cl_uint i = 0; i < count; i++)
        add_devices(listing, platforms[i]);
}

/* Devices of a higher class are better, whatever their size. */
static int class_of(const Device *device) {
    bool compiles = device->has_compiler && device->opencl_version >= 120;
    int kind = strcmp(device->type, "cpu") == 0 ? 1 : 0;
    if (strcmp(device->type, "gpu") == 0)
        kind = device->shares_host_memory ? 2 : 3;
    return compiles ? 4 + kind : kind;
}

static double size_of(const Device *device) {
    return (double)device->facts.compute_units * (double)device->clock_mhz;
}

const Device *best_device(DeviceList devices) {
    const Device *best = NULL;
    EACH(const Device *, device, devices) {
        int lead = best ? class_of(*device) - class_of(best) : 1;
        if (lead > 0 || (lead == 0 && size_of(*device) > size_of(best)))
            best = *device;
    }
    return best;
}

DeviceList devices_list_with_failures(Arena *arena, DeviceFailures *failures) {
    static Lock lock; /* Drivers start up in the first listing, and not all do so safely on two threads. */
    Listing listing = {arena, .failures = failures};
    WITH_LOCK(&lock, add_platforms(&listing));
    DeviceList devices = listing.devices;
    if (devices.count == 0 && failures->count)
        fail(STATUS_DEVICE_FAILED, "there is no usable device: %s", failures->items[0]);
    if (devices.count == 0)
        fail_no_driver("the installed OpenCL drivers offer no device");
    const Device *best = best_device(devices);
    EACH(const Device *, device, devices)
        add_flag(arena, (Device *)*device, "default", *device == best);
    return devices;
}

DeviceList devices_list(Arena *arena) {
    return devices_list_with_failures(arena, &(DeviceFailures){0});
}

const Device *device_with_id(Arena *arena, cl_device_id id) {
    DeviceList devices = devices_list(arena);
    EACH(const Device *, device, devices)
        if ((*device)->id == id)
            return *device;
    Device *unlisted = describe(arena, id, -1);
    add_flag(arena, unlisted, "default", false);
    return unlisted;
}

const Device *device_part(Arena *arena, const Device *whole, cl_device_id id) {
    Device *part = describe(arena, id, whole->index);
    add_flag(arena, part, "default", strcmp(device_query(whole, "default"), "true") == 0);
    return part;
}

const char *device_query(const Device *device, const char *key) {
    const char *keys[64];
    int count = 0;
    EACH(const DeviceProperty, property, device->properties) {
        if (strcmp(property->key, key) == 0)
            return property->value;
        if (count < COUNT_OF(keys))
            keys[count++] = property->key;
    }
    const char *nearest = suggest(key, keys, count);
    if (nearest)
        fail(STATUS_BAD_INPUT, "unknown device key \"%s\"; did you mean \"%s\"?", key, nearest);
    fail(STATUS_BAD_INPUT, "unknown device key \"%s\"; `clfuse devices --json` shows them all", key);
}
