/* Calls every function of dot.cl. `words` holds a mask and 15 unused words; then 32 words each of sums, unsigned bytes
 * and signed bytes for dot_add_N; and then as many for narrow_dot_add_N. The function of N lanes replaces sums [N, 2N).
 *
 * The mask has a bit for each CPU instruction, in the order of runtime/program/dot_self_test.c. It comes with the bit
 * that the test needs, if any, and is replaced by those that the processor and the compiler both have. */

#if ON_CPU_DRIVER && defined(__AVX2__)
static uint4 cpuid(uint leaf, uint part) {
    uint a, b, c, d;
    __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(leaf), "c"(part));
    return (uint4)(a, b, c, d);
}

static int cpu_instructions(void) {
    if (cpuid(0, 0).s0 < 7 || !(cpuid(1, 0).s2 >> 27 & 1)) /* Without OSXSAVE there is no xgetbv. */
        return 0;
    uint saved, unused; /* The registers that the operating system saves. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    const uint4 features = cpuid(7, 0);
    int mask = 0;
    if ((saved & 0x06) == 0x06 && features.s1 >> 5 & 1)
        mask = __clang_major__ >= 12 && features.s0 >= 1 && cpuid(7, 1).s0 >> 4 & 1 ? 8 | 2 : 8;
#if defined(__AVX512BW__) && defined(__AVX512VL__)
    if ((saved & 0xE6) == 0xE6 && features.s1 >> 30 == 3)
        mask |= features.s2 >> 11 & 1 ? 4 | 1 : 4;
#endif
    return mask;
}
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
#define cpu_instructions() (16 | 32)
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
#define cpu_instructions() 32
#else
#define cpu_instructions() 0
#endif

#define vload1(offset, from) (from)[offset]
#define vstore1(value, offset, to) (to)[offset] = value
#define TEST(name, N, at) vstore##N(name##_##N(vload##N(1, at), vload##N(1, at + 32), vload##N(1, at + 64)), 1, at);
#define TEST_ALL(name, at) TEST(name, 1, at) TEST(name, 2, at) TEST(name, 4, at) TEST(name, 8, at) TEST(name, 16, at)

/* On a CPU it is not inlined, so that none of its instructions can be moved before the check. */
TEMPLATE test_all(__global int *words) {
    TEST_ALL(dot_add, words + 16)
    TEST_ALL(narrow_dot_add, words + 112)
}

__kernel void ENTRY(__global int *words) {
    const int needed = words[0];
    words[0] = cpu_instructions();
    if ((words[0] & needed) == needed)
        test_all(words);
}
