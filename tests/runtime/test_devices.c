#include <stdlib.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/text.h"
#include "fusion/target/kinds.h"
#include "runtime/device/choice.h"
#include "runtime/device/devices.h"
#include "runtime/device/devices_json.h"
#include "runtime/device/target.h"
#include "runtime/include/clfuse.h"
#include "tests/support/fixture.h"
#include "tests/support/pretend.h"
#include "tests/support/scratch.h"

static const Device *pose_as(Arena *arena, cl_device_type type, const char *name) {
    PRETEND(arena, CL_DEVICE_TYPE, cl_device_type, type);
    pretend_text(arena, CL_DEVICE_NAME, name);
    pretend_text(arena, CL_DEVICE_VENDOR, "A vendor");
    pretend_text(arena, CL_PLATFORM_NAME, "A platform");
    return devices_list(arena).items[0];
}

ARENA_TEST(target_kinds_follow_from_facts_and_quirks) {
    PRETEND(arena, CL_DEVICE_IMAGE_SUPPORT, cl_bool, CL_TRUE);
    PRETEND(arena, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, size_t, 65536);
    assert_int_equal(pose_as(arena, CL_DEVICE_TYPE_ALL, "Simulator")->facts.kind, TARGET_CPU);
    assert_int_equal(pose_as(arena, CL_DEVICE_TYPE_GPU, "GeForce")->facts.kind, TARGET_GPU);
    assert_int_equal(pose_as(arena, CL_DEVICE_TYPE_CPU, "llvmpipe (LLVM 15)")->facts.kind, TARGET_GPU);
    const Device *mali = pose_as(arena, CL_DEVICE_TYPE_GPU, " Mali-G78 r0p1  ");
    assert_string_equal(mali->name, "Mali-G78 r0p1");
    assert_true(mali->facts.kind == TARGET_MOBILE && !mali->facts.prefers_images &&
                mali->facts.flush_interval > 0);
    const Device *adreno = pose_as(arena, CL_DEVICE_TYPE_GPU, "QUALCOMM Adreno(TM)");
    assert_true(adreno->facts.kind == TARGET_MOBILE && adreno->facts.prefers_images);
    PRETEND(arena, CL_DEVICE_IMAGE_SUPPORT, cl_bool, CL_FALSE);
    assert_false(pose_as(arena, CL_DEVICE_TYPE_GPU, "QUALCOMM Adreno(TM)")->facts.prefers_images);
}

ARENA_TEST(the_embedded_profile_does_not_make_a_phone) {
    pretend_text(arena, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
    const Device *radeon = pose_as(arena, CL_DEVICE_TYPE_GPU, "AMD Radeon RX 6800 (radeonsi, navi21)");
    assert_int_equal(radeon->facts.kind, TARGET_GPU);
    assert_int_equal(pose_as(arena, CL_DEVICE_TYPE_GPU, "Mali-G52 (Panfrost)")->facts.kind, TARGET_MOBILE);
}

ARENA_TEST(half_denormals_are_read_from_the_device) {
    enum { HALF_FP_CONFIG = 0x1033 };
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "cl_khr_fp16");
    PRETEND(arena, HALF_FP_CONFIG, cl_ulong, CL_FP_INF_NAN | CL_FP_DENORM);
    assert_true(devices_list(arena).items[0]->facts.has_half_denormals);
    PRETEND(arena, HALF_FP_CONFIG, cl_ulong, CL_FP_INF_NAN);
    const DeviceFacts *facts = &devices_list(arena).items[0]->facts;
    assert_false(facts->has_half_denormals || target_facts(arena, "gpu", facts).has_half_denormals);
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "");
    pretend_text(arena, CL_DEVICE_PROFILE, "FULL_PROFILE");
    PRETEND(arena, CL_DEVICE_SINGLE_FP_CONFIG, cl_ulong, CL_FP_INF_NAN);
    assert_true(devices_list(arena).items[0]->facts.has_half_denormals);
    pretend_text(arena, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
    assert_false(devices_list(arena).items[0]->facts.has_half_denormals);
}

ARENA_TEST(a_board_is_believed_only_where_it_is_credible) {
    pretend_text(arena, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "cles_khr_int64_more not_cl_khr_fp16");
    PRETEND(arena, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t, INT32_MAX);
    PRETEND(arena, CL_DEVICE_MAX_PARAMETER_SIZE, size_t, 256);
    PRETEND(arena, CL_DEVICE_MEM_BASE_ADDR_ALIGN, cl_uint, 8192);
    const Device *board = pose_as(arena, CL_DEVICE_TYPE_ACCELERATOR, "Board");
    assert_int_equal(board->facts.kind, TARGET_FPGA);
    assert_int_equal(board->facts.work_group_size, usual_facts(TARGET_FPGA).work_group_size);
    assert_int_equal(board->facts.argument_bytes, 256);
    assert_int_equal(board->alignment_bytes, 1024);
    assert_false(board->facts.has_int64 || board->facts.has_fp16);
    pretend_text(arena, CL_DEVICE_EXTENSIONS, "cl_khr_fp16 cles_khr_int64");
    board = devices_list(arena).items[0];
    assert_true(board->facts.has_int64 && board->facts.has_fp16);
}

static cl_int CL_API_CALL no_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                                     cl_device_id *ids, cl_uint *count) {
    (void)platform, (void)type, (void)room, (void)ids;
    *count = 0;
    return CL_DEVICE_NOT_FOUND;
}

ARENA_TEST(with_no_device_the_message_says_what_to_install) {
    pretend_begin(arena);
    cl.GetDeviceIDs = no_devices;
    assert_fails_with(STATUS_NO_DRIVER, "pocl-opencl-icd", devices_list(arena));
}

/* The chosen devices' indices, as digits. */
static const char *choose(Arena *arena, const char *choice) {
    static const struct {
        const char *name, *type, *version;
        int units, opencl_version;
        bool shares_host_memory;
    } machine[] = {
        {"pthread-znver3", "cpu", "OpenCL 3.0 PoCL", 64, 300, true},
        {"Iris Xe", "gpu", "OpenCL 3.0 NEO", 96, 300, true},
        {"GeForce RTX 3060", "gpu", "OpenCL 3.0 CUDA", 28, 300, false},
        {"GeForce RTX 4090", "gpu", "OpenCL 3.0 CUDA", 80, 300, false},
        {"Radeon", "gpu", "OpenCL 1.1 Mesa", 120, 110, false},
    };
    DeviceList devices = {0};
    for (int i = 0; i < COUNT_OF(machine); i++) {
        Device device = {.index = i,
                         .name = machine[i].name,
                         .type = machine[i].type,
                         .version = machine[i].version,
                         .platform = "A platform",
                         .platform_version = "",
                         .facts.compute_units = machine[i].units,
                         .opencl_version = machine[i].opencl_version,
                         .clock_mhz = 1000,
                         .has_compiler = true,
                         .shares_host_memory = machine[i].shares_host_memory};
        PUSH(arena, devices, arena_copy(arena, &device, sizeof device));
    }
    Text text = {.arena = arena};
    DeviceList chosen = devices_choose(arena, devices, choice);
    EACH(const Device *, device, chosen)
        text_format(&text, "%d", (*device)->index);
    return text_string(&text);
}

ARENA_TEST(devices_are_chosen_by_index_type_or_text) {
    const char *cases[][2] = {{NULL, "3"},
                              {"1", "1"},
                              {"CPU", "0"},
                              {"pocl", "0"},
                              {"geforce", "3"},
                              {"name:3060", "2"},
                              {"gpu,gpu, gpu", "321"},
                              {"0,0", "00"},
                              {"all", "01234"},
                              {"radeon", "4"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(choose(arena, cases[i][0]), cases[i][1]);
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"name:4090\"", choose(arena, "4090"));
    assert_fails_with(STATUS_BAD_INPUT, "1: Iris Xe (gpu, A platform)", choose(arena, "accelerator"));
    assert_fails_with(STATUS_BAD_INPUT, "no device matches \"\"", choose(arena, "0,"));
}

ARENA_TEST(the_public_keys_are_those_of_the_json) {
    const char *text = devices_json(arena, devices_list(arena));
    Json devices =
        json_get(json_parse(arena, "devices", (Bytes){(const unsigned char *)text, strlen(text)}), "devices");
    int32_t count;
    const char *value;
    assert_int_equal(clf_device_count(&count), CLF_OK);
    assert_int_equal(count, json_count(devices));
    JSON_MEMBERS(member, json_first(devices, JSON_ARRAY)) {
        assert_int_equal(clf_device_query(0, json_key(member), &value), CLF_OK);
        assert_string_equal(value, json_kind(member) == JSON_STRING ? json_string(member)
                                                                    : json_text(arena, member));
    }
    assert_refused(CLF_BAD_INPUT, "did you mean \"name\"", clf_device_query(0, "nmae", &value));
    assert_refused(CLF_BAD_INPUT, "there is no device", clf_device_query(count, "name", &value));
    assert_null(value);
}

ARENA_TEST(a_target_never_passes_the_real_limits) {
    DeviceFacts device = usual_facts(TARGET_CPU);
    device.work_group_size = 64;
    device.local_bytes = 1 << 20;
    device.image_texels = 0;
    device.has_int64 = false;
    DeviceFacts facts = target_facts(arena, "mobile", &device);
    assert_int_equal(facts.kind, TARGET_MOBILE);
    assert_int_equal(facts.work_group_size, 64);
    assert_int_equal(facts.local_bytes, 16384);
    assert_false(facts.has_int64 || facts.prefers_images);
    assert_int_equal(target_facts(arena, NULL, &device).local_bytes, 1 << 20);
    assert_int_equal(target_facts(arena, "fpga", NULL).argument_bytes, 256);
    assert_fails_with(STATUS_BAD_INPUT, "did you mean \"mobile\"", target_facts(arena, "moblie", NULL));
}

ARENA_TEST(a_saved_device_plans_as_the_real_one) {
    pose_as(arena, CL_DEVICE_TYPE_GPU, "QUALCOMM Adreno(TM)");
    DeviceList devices = devices_list(arena);
    const char *path = path_join(arena, scratch_folder(arena), "phone.json"),
               *text = devices_json(arena, devices);
    file_save(arena, path, text, strlen(text));
    DeviceFacts saved = target_facts(arena, path, NULL), real = best_device(devices)->facts;
    assert_int_equal(saved.kind, TARGET_MOBILE);
    for (const FactField *field = fact_fields; field->key; field++)
        assert_int_equal(fact_value(&saved, field), fact_value(&real, field));
    assert_true(saved.flops_per_second == real.flops_per_second &&
                saved.bytes_per_second == real.bytes_per_second);

    text = "{\"clfuse\": 1, \"devices\": [{\"family\": \"gpu\", \"compute_units\": 0}]}";
    file_save(arena, path, text, strlen(text));
    assert_fails_with(STATUS_BAD_INPUT, "phone.json", target_facts(arena, path, NULL));
}

static int questions_left; /* Until the one that fails. */

static cl_int CL_API_CALL failing_device_info(cl_device_id device, cl_uint key, size_t size, void *place,
                                              size_t *needed) {
    return --questions_left ? real_cl.GetDeviceInfo(device, key, size, place, needed) : CL_INVALID_OPERATION;
}

static cl_int CL_API_CALL failing_platform_info(cl_platform_id platform, cl_uint key, size_t size,
                                                void *place, size_t *needed) {
    return --questions_left ? real_cl.GetPlatformInfo(platform, key, size, place, needed)
                            : CL_INVALID_OPERATION;
}

static cl_int CL_API_CALL failing_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return --questions_left ? real_cl.GetPlatformIDs(room, platforms, count) : CL_INVALID_OPERATION;
}

static void count_warning(void *count, const char *message) {
    assert_holds(message, "is left out: OpenCL could not describe a device");
    ++*(int *)count;
}

/* There are two devices, so one is left whichever question about a device fails. */
ARENA_TEST(each_question_to_the_driver_may_fail) {
    pretend_begin(arena);
    cl.GetDeviceInfo = failing_device_info;
    cl.GetPlatformInfo = failing_platform_info;
    cl.GetPlatformIDs = failing_platforms;
    enum { QUESTIONS_FOR_PLATFORMS = 2 };
    int turn = 0, warnings = 0;
    clf_options *options = NULL;
    assert_int_equal(clf_options_create(&options), CLF_OK);
    assert_int_equal(clf_options_set_log(options, count_warning, &warnings), CLF_OK);
    do {
        questions_left = ++turn;
        warnings = 0;
        clf_context *context = NULL;
        clf_status status = clf_context_create(options, &context);
        assert_int_equal(status, turn > QUESTIONS_FOR_PLATFORMS ? CLF_OK : CLF_DEVICE_FAILED);
        assert_int_equal(context != NULL, status == CLF_OK);
        assert_int_equal(warnings, status == CLF_OK && questions_left <= 0);
        clf_context_release(context);
    } while (questions_left <= 0);
    clf_options_release(options);
    assert_true(turn > 20);
}

static cl_device_id busy_device; /* NULL if all are. */

static cl_int CL_API_CALL busy_device_info(cl_device_id device, cl_uint key, size_t size, void *place,
                                           size_t *needed) {
    return busy_device && device != busy_device ? real_cl.GetDeviceInfo(device, key, size, place, needed)
                                                : CL_OUT_OF_HOST_MEMORY;
}

ARENA_TEST(a_device_that_cannot_be_described_hides_no_other) {
    pretend_begin(arena);
    DeviceList all = devices_list(arena);
    cl.GetDeviceInfo = busy_device_info;
    busy_device = all.items[0]->id;
    DeviceList rest = devices_list(arena);
    assert_int_equal(rest.count, all.count - 1);
    assert_ptr_equal(rest.items[0]->id, all.items[1]->id);
    assert_int_equal(rest.items[0]->index, 0);
    busy_device = NULL;
    assert_fails_with(STATUS_DEVICE_FAILED, "CL_OUT_OF_HOST_MEMORY", devices_list(arena));
}

int main(void) {
    setenv("POCL_DEVICES", "pthread pthread", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(target_kinds_follow_from_facts_and_quirks),
        cmocka_unit_test(the_embedded_profile_does_not_make_a_phone),
        cmocka_unit_test(a_device_that_cannot_be_described_hides_no_other),
        cmocka_unit_test(half_denormals_are_read_from_the_device),
        cmocka_unit_test(a_board_is_believed_only_where_it_is_credible),
        cmocka_unit_test(with_no_device_the_message_says_what_to_install),
        cmocka_unit_test(devices_are_chosen_by_index_type_or_text),
        cmocka_unit_test(the_public_keys_are_those_of_the_json),
        cmocka_unit_test(a_target_never_passes_the_real_limits),
        cmocka_unit_test(a_saved_device_plans_as_the_real_one),
        cmocka_unit_test(each_question_to_the_driver_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
