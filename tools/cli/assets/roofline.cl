/* The two kernels that measure a roofline. Vector is a float vector of the device's own width. */

/* Twelve independent sums hide the latency of a multiply-add, and fit in any register file. */
#define SUMS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define START(i) Vector sum##i = scale + (float)(i + 1);
#define STEP(i) sum##i = sum##i * scale + scale;
#define ADD(i) +sum##i

__kernel void roofline_compute(__global const Vector *from, __global Vector *to, int steps) {
    Vector scale = from[get_global_id(0)];
    SUMS(START)
    for (int step = 0; step < steps; step++) {
        SUMS(STEP)
    }
    to[get_global_id(0)] = SUMS(ADD);
}

__kernel void roofline_copy(__global const Vector *from, __global Vector *to, int steps) {
    to[get_global_id(0)] = from[get_global_id(0)];
}
