/* The vendors' matrix instructions. A wave of MATRIX_WAVE work-items multiplies MATRIX_ROWS by MATRIX_DEPTH halves with
 * MATRIX_DEPTH by MATRIX_COLUMNS halves, and adds the product to floats. Each lane holds a fragment of each matrix; an
 * operand's fragment is an array of words, with the even-numbered half in the low bits.
 *
 * An instruction's lane layout says where element i of a lane's fragment lies in its matrix:
 *     MATRIX_LEFT_AT (row, step), MATRIX_RIGHT_AT (step, column), MATRIX_SUM_AT (row, column).
 * The emulation uses the inverse, which gives the (lane, i) that holds an element for the lane `asker`:
 *     MATRIX_LEFT_HOLDER, MATRIX_RIGHT_HOLDER.
 * The two are written separately, so that a slip in either gives wrong answers under emulation. */

#if defined(MATRIX_UNIT_nvidia_mma) /* mma.m16n8k16, from the PTX manual's "Matrix Fragments". */
#define MATRIX_LEFT_AT(lane, i) (int2)((lane) / 4 + (i) / 2 % 2 * 8, (lane) % 4 * 2 + (i) % 2 + (i) / 4 * 8)
#define MATRIX_RIGHT_AT(lane, i) (int2)((lane) % 4 * 2 + (i) % 2 + (i) / 2 * 8, (lane) / 4)
#define MATRIX_SUM_AT(lane, i) (int2)((lane) / 4 + (i) / 2 * 8, (lane) % 4 * 2 + (i) % 2)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(row % 8 * 4 + step % 8 / 2, step / 8 * 4 + row / 8 * 2 + step % 2)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(column * 4 + step % 8 / 2, step / 8 * 2 + step % 2)

/* cl_intel_subgroup_matrix_multiply_accumulate, on sub-groups of 8 and of 16. It is given the transposed product, with
 * the right operand as its `a`, as each lane's fragments are then contiguous in local memory. */
#elif defined(MATRIX_UNIT_intel_dpas8)
#define MATRIX_LEFT_AT(lane, i) (int2)(lane, i)
#define MATRIX_RIGHT_AT(lane, i) (int2)((lane) * 2 + (i) % 2, (i) / 2)
#define MATRIX_SUM_AT(lane, i) (int2)(lane, i)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(row, step)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(step / 2, column * 2 + step % 2)

#elif defined(MATRIX_UNIT_intel_dpas16)
#define MATRIX_LEFT_AT(lane, i) (int2)(lane, i)
#define MATRIX_RIGHT_AT(lane, i) (int2)(lane, i)
#define MATRIX_SUM_AT(lane, i) (int2)(lane, i)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(row, step)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(step, column)

#elif defined(MATRIX_UNIT_amd_wmma_gfx11) /* RDNA 3. Both halves of the wave hold the whole of each operand. */
#define MATRIX_LEFT_AT(lane, i) (int2)((lane) % 16, i)
#define MATRIX_RIGHT_AT(lane, i) (int2)(i, (lane) % 16)
#define MATRIX_SUM_AT(lane, i) (int2)(2 * (i) + (lane) / 16, (lane) % 16)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(asker / 16 * 16 + row, step)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(asker / 16 * 16 + column, step)

#elif defined(MATRIX_UNIT_amd_wmma_gfx12) /* RDNA 4. Any order of steps that both operands share gives the same sum. */
#define MATRIX_LEFT_AT(lane, i) (int2)((lane) % 16, (lane) / 16 * 8 + (i))
#define MATRIX_RIGHT_AT(lane, i) (int2)((lane) / 16 * 8 + (i), (lane) % 16)
#define MATRIX_SUM_AT(lane, i) (int2)((lane) / 16 * 8 + (i), (lane) % 16)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(step / 8 * 16 + row, step % 8)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(step / 8 * 16 + column, step % 8)

#elif defined(MATRIX_UNIT_amd_mfma) /* v_mfma_f32_16x16x16f16, on CDNA. */
#define MATRIX_LEFT_AT(lane, i) (int2)((lane) % 16, (lane) / 16 * 4 + (i))
#define MATRIX_RIGHT_AT(lane, i) (int2)((lane) / 16 * 4 + (i), (lane) % 16)
#define MATRIX_SUM_AT(lane, i) (int2)((lane) / 16 * 4 + (i), (lane) % 16)
#define MATRIX_LEFT_HOLDER(row, step, asker) (int2)(step / 4 * 16 + row, step % 4)
#define MATRIX_RIGHT_HOLDER(step, column, asker) (int2)(step / 4 * 16 + column, step % 4)
#endif

#define MatrixSums VECTOR(float, MATRIX_SUMS)

/* ---- The instruction. All workers call matrix_multiply() together. Only the emulation uses `exchange`, which has
 * MATRIX_EXCHANGE_WORDS. A kernel that calls it is declared with MATRIX_KERNEL. */

#define MATRIX_MULTIPLY \
    HOOK MatrixSums matrix_multiply(MatrixSums sums, const uint *a, const uint *b, __local uint *exchange, int worker)
#define WORDS2(a) (uint2)(a[0], a[1])
#define WORDS4(a) (uint4)(a[0], a[1], a[2], a[3])
#define WORDS8(a) (uint8)(WORDS4(a), WORDS4((a + 4)))

#if MATRIX_IS_EMULATED
#define MATRIX_EXCHANGE_WORDS (WORKERS * (MATRIX_LEFT_WORDS + MATRIX_RIGHT_WORDS))
#define EACH_INSTRUCTION ROLLED /* CPU drivers compile every barrier slowly. */

HOOK uint pack_halves(float low, float high) {
    ushort bits[2];
    vstore_half(low, 0, (half *)bits);
    vstore_half(high, 1, (half *)bits);
    return bits[0] | (uint)bits[1] << 16;
}

MATRIX_MULTIPLY {
    const int lane = worker % MATRIX_WAVE, words = MATRIX_LEFT_WORDS + MATRIX_RIGHT_WORDS;
    for (int n = 0; n < words; n++)
        exchange[worker * words + n] = n < MATRIX_LEFT_WORDS ? a[n] : b[n - MATRIX_LEFT_WORDS];
    barrier(CLK_LOCAL_MEM_FENCE);
    __local const half *left = (__local const half *)(exchange + (worker - lane) * words);
    __local const half *right = left + 2 * MATRIX_LEFT_WORDS;
    float each[MATRIX_SUMS];
    STORE(MATRIX_SUMS, sums, each);
    ROLLED for (int i = 0; i < MATRIX_SUMS; i++) {
        const int2 at = MATRIX_SUM_AT(lane, i);
        float sum = each[i];
        UNROLLED for (int step = 0; step < MATRIX_DEPTH; step++) {
            const int2 x = MATRIX_LEFT_HOLDER(at.x, step, lane), y = MATRIX_RIGHT_HOLDER(step, at.y, lane);
            sum += vload_half(2 * words * x.x + x.y, left) * vload_half(2 * words * y.x + y.y, right);
        }
        each[i] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return LOAD(MATRIX_SUMS, each);
}

/* Another vendor's compiler must not get as far as the instruction: LLVM for x86 ends the process at the inline PTX. */
#elif defined(MATRIX_UNIT_nvidia_mma) && !defined(__NVPTX__) && !defined(__NV_CL_C_VERSION) && !defined(cl_nv_pragma_unroll)
#error This compiler is not for NVIDIA GPUs.
#elif (defined(MATRIX_UNIT_intel_dpas8) || defined(MATRIX_UNIT_intel_dpas16)) && (ON_CPU_DRIVER || !defined(cl_intel_subgroups))
#error This compiler is not for Intel GPUs.

#elif defined(MATRIX_UNIT_nvidia_mma)
HOOK uint pack_halves(float low, float high) {
    uint word;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}

MATRIX_MULTIPLY {
    float c0 = sums.s0, c1 = sums.s1, c2 = sums.s2, c3 = sums.s3;
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
    return (float4)(c0, c1, c2, c3);
}

#else
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

HOOK uint pack_halves(float low, float high) {
    return as_uint((half2)((half)low, (half)high));
}

#if defined(MATRIX_UNIT_intel_dpas8) || defined(MATRIX_UNIT_intel_dpas16)
#define MATRIX_KERNEL __attribute__((intel_reqd_sub_group_size(MATRIX_WAVE)))
#if MATRIX_WAVE == 8
#define DpasFirst int8
#else
#define DpasFirst short8
#endif
/* Some of Intel's compilers have the function and do not declare it. */
float8 __attribute__((overloadable)) intel_sub_group_f16_f16_matrix_mad_k16(DpasFirst a, int8 b, float8 sums);
#endif

MATRIX_MULTIPLY {
#if defined(MATRIX_UNIT_intel_dpas8)
    return intel_sub_group_f16_f16_matrix_mad_k16(as_int8(WORDS8(b)), as_int8(WORDS8(a)), sums);
#elif defined(MATRIX_UNIT_intel_dpas16)
    return intel_sub_group_f16_f16_matrix_mad_k16(as_short8(WORDS4(b)), as_int8(WORDS8(a)), sums);
#elif defined(MATRIX_UNIT_amd_wmma_gfx11)
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(WORDS8(a)), as_half16(WORDS8(b)), sums);
#elif defined(MATRIX_UNIT_amd_wmma_gfx12)
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(WORDS4(a)), as_half8(WORDS4(b)), sums);
#elif defined(MATRIX_UNIT_amd_mfma)
    return __builtin_amdgcn_mfma_f32_16x16x16f16(as_half4(WORDS2(a)), as_half4(WORDS2(b)), sums, 0, 0, 0);
#endif
}
#endif

#if !MATRIX_IS_EMULATED
#define MATRIX_EXCHANGE_WORDS 0
#define EACH_INSTRUCTION UNROLLED
#endif
#ifndef MATRIX_KERNEL
#define MATRIX_KERNEL
#endif

/* ---- Fragments from local memory, where a word holds two neighbouring steps. */

/* `from` has a row in every `stride` words. */
HOOK void load_left_fragment(uint *fragment, __local const uint *from, int stride, int lane) {
    UNROLLED for (int n = 0; n < MATRIX_LEFT_WORDS; n++) {
        const int2 at = MATRIX_LEFT_AT(lane, 2 * n);
        fragment[n] = from[at.x * stride + (at.y >> 1)];
    }
}

/* `from` has a pair of steps in every `stride` words. A fragment's word holds such a pair, or one step of two columns. */
HOOK void load_right_fragment(uint *fragment, __local const uint *from, int stride, int lane) {
    const bool holds_pairs = (MATRIX_RIGHT_AT(0, 1)).x == 1;
    UNROLLED for (int n = 0; n < MATRIX_RIGHT_WORDS; n++) {
        const int2 at = MATRIX_RIGHT_AT(lane, 2 * n);
        __local const uint *word = from + (at.x >> 1) * stride + at.y;
        const int shift = (at.x & 1) * 16;
        fragment[n] = holds_pairs ? word[0] : (word[0] >> shift & 0xffff) | word[1] >> shift << 16;
    }
}
