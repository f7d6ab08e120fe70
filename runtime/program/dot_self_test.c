#include "runtime/program/dot_self_test.h"

#include <string.h>

#include "cl_templates/emit/specialise.h"
#include "runtime/program/self_test.h"

/* The best first. dot_self_test.cl finds those for CPUs, and has a bit for each in this order. */
static const struct {
    const char *name;
    const char *extension, *processor; /* That the device has, or that its name starts with. */
    bool is_beyond_compiler;           /* The compiler's idea of the processor does not imply it. */
} instructions[] = {{"avx512_vnni", .is_beyond_compiler = true},
                    {"avx_vnni", .is_beyond_compiler = true},
                    {"avx512bw"},
                    {"avx2"},
                    {"arm_usdot"},
                    {"arm_sdot"},
                    {"nvidia_dp4a", "cl_nv_device_attribute_query"},
                    {"amd_sudot4", .processor = "gfx11"},
                    {"amd_sudot4", .processor = "gfx12"},
                    {"amd_sdot4", .processor = "gfx9"},
                    {"amd_sdot4", .processor = "gfx10"},
                    {"qcom_dot8", "cl_qcom_dot_product8"},
                    {KHRONOS_DOT, "cl_khr_integer_dot_product"},
                    {"arm_dot", "cl_arm_integer_dot_product_int8"}};

enum { CPU_INSTRUCTIONS = 6, ALL_CPU_INSTRUCTIONS = (1 << CPU_INSTRUCTIONS) - 1 };

/* The buffer of dot_self_test.cl. */
enum { WORDS = 32 };
typedef struct Operands {
    uint32_t sums[WORDS];
    uint8_t unsigned_bytes[WORDS][4];
    int8_t signed_bytes[WORDS][4];
} Operands;
typedef struct TestWords {
    uint32_t mask, unused[15];
    Operands wide, narrow;
} TestWords;

/* Each function of four lanes or more meets the largest and the least products, and sums that wrap both ways.
 * Dividing the signed bytes by 2 keeps a pair of products within a short. */
static void fill_operands(Operands *operands, int divisor) {
    uint32_t seed = 1;
    for (int word = 0; word < WORDS; word++) {
        bool is_extreme = word % 2;
        for (int at = 0; at < 4; at++) {
            seed = seed * 1664525U + 1013904223U;
            int value = !is_extreme ? (int)(seed >> 16 & 255) - 128 : word % 4 == 1 ? -128 : 127;
            operands->unsigned_bytes[word][at] = (uint8_t)(is_extreme ? 255 : seed >> 24);
            operands->signed_bytes[word][at] = (int8_t)(value / divisor);
        }
        operands->sums[word] = is_extreme ? 0x80000000U + (word % 4 == 1 ? 9U : 0U - 9U) : seed;
    }
}

static void check_sums(const Operands *given, const Operands *found) {
    for (int word = 1; word < WORDS; word++) {
        uint32_t sum = given->sums[word];
        for (int at = 0; at < 4; at++)
            sum += (uint32_t)(given->unsigned_bytes[word][at] * given->signed_bytes[word][at]);
        if (found->sums[word] != sum)
            fail(STATUS_DEVICE_FAILED, "its answer differs from the plain product's");
    }
}

/* Gives the bits of the CPU instructions that the device has. Without the `needed` one, it tests nothing. */
static unsigned run_test(Arena *arena, clf_context *context, const char *name, unsigned needed) {
    TestWords given = {needed};
    fill_operands(&given.wide, 1);
    fill_operands(&given.narrow, 2);
    TestWords found = given;
    Specialised test = specialise_dot_self_test(arena);
    KernelRequest request = {"", &(KernelSource){test.name, test.source}, 1, .dot = name};
    run_self_test(arena, context, &request, 1, &(TestBuffer){&found, sizeof found / sizeof(uint32_t)}, 1);
    if ((found.mask & needed) == needed) {
        check_sums(&given.wide, &found.wide);
        check_sums(&given.narrow, &found.narrow);
    }
    return found.mask;
}

static bool may_have(const Device *device, int number) {
    const char *extension = instructions[number].extension, *processor = instructions[number].processor;
    if (extension)
        return device_has_extension(device, extension);
    return processor ? strncmp(device->name, processor, strlen(processor)) == 0
                     : strcmp(device->type, "cpu") == 0;
}

/* Whether the device has it. Adds the bits of the CPU instructions that it lacks to `lacking`. */
static bool try_instruction(Arena *arena, clf_context *context, int number, unsigned *lacking) {
    unsigned needed = 1U << number & ALL_CPU_INSTRUCTIONS;
    if (!may_have(context->device, number))
        return false;
    *lacking |= ALL_CPU_INSTRUCTIONS & ~run_test(arena, context, instructions[number].name, needed);
    return !(*lacking & needed);
}

bool test_dot_instruction(Arena *arena, clf_context *context, const char *name) {
    unsigned lacking = 0;
    if (!name)
        run_test(arena, context, NULL, 0);
    bool works = !name;
    for (int i = 0; i < COUNT_OF(instructions) && !works; i++)
        works = strcmp(instructions[i].name, name) == 0 && try_instruction(arena, context, i, &lacking);
    return works;
}

static void test_once(clf_context *context, int number) {
    unsigned bit = 1U << number;
    if ((context->working_dots | context->unusable_dots) & bit)
        return;
    Arena scratch = {0};
    Status status;
    CATCH(status, context->working_dots |=
                  try_instruction(&scratch, context, number, &context->unusable_dots) ? bit : 0);
    arena_release(&scratch);
    context->unusable_dots |= bit & ~context->working_dots;
    if (status != STATUS_OK)
        options_warn(&context->options,
                     "the dot-product instruction %s failed its self-test on %s, and is not used: %s",
                     instructions[number].name, context->device->name, last_error());
}

static void choose_first(clf_context *context, KernelRequest *request, bool for_export) {
    for (int i = 0; i < COUNT_OF(instructions) && !request->dot; i++) {
        if (for_export && instructions[i].is_beyond_compiler)
            continue;
        test_once(context, i);
        if (context->working_dots >> i & 1)
            request->dot = instructions[i].name;
    }
}

void choose_dot_instruction(clf_context *context, KernelRequest *request, bool for_export) {
    if (context->device->has_compiler && !request->binary.data && request->prelude &&
        strstr(request->prelude, USES_DOT))
        WITH_LOCK(&context->self_test_lock, choose_first(context, request, for_export));
}
