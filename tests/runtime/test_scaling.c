/* Long and wide graphs load, plan and print on a small stack. tools/bench/scaling.py times the same ones. */
#include <pthread.h>

#include "base/text.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

enum { NODES = 20000, STACK_BYTES = 256 * 1024 };

/* Writes the operator and the inputs of node `n`, from 1, which makes "t<n>". The graph's input is "t0". */
typedef void (*Pattern)(Text *text, int n);

static void unary(Text *text, const char *op, int from) {
    text_format(text, "\"op\": \"%s\", \"inputs\": [\"t%d\"]", op, from);
}

static void chain(Text *text, int n) {
    static const char *const ops[] = {"Tanh", "Neg", "Transpose", "Sigmoid"};
    unary(text, ops[n % COUNT_OF(ops)], n - 1);
}

static void diamonds(Text *text, int n) {
    if (n % 3)
        unary(text, n % 3 == 1 ? "Tanh" : "Sigmoid", n - n % 3);
    else
        text_format(text, "\"op\": \"Mul\", \"inputs\": [\"t%d\", \"t%d\"]", n - 2, n - 1);
}

static void fan(Text *text, int n) {
    if (n < NODES) {
        text_format(text, "\"op\": \"LeakyRelu\", \"inputs\": [\"t0\"], \"attrs\": {\"alpha\": %de-5}", n);
        return;
    }
    text_add(text, "\"op\": \"Concat\", \"attrs\": {\"axis\": 0}, \"inputs\": [\"t0\"");
    for (int i = 1; i < n; i++)
        text_format(text, ", \"t%d\"", i);
    text_add(text, "]");
}

typedef struct Task {
    Arena *arena;
    const char *json;
    const char *error;
    int launches;
} Task;

static void load_and_plan(Task *task) {
    Sample sample = sample_parse(task->arena, "large", task->json);
    task->launches = sample_plan(task->arena, &sample, &(Setting){"cpu", "auto"})->plan->kernels.count;
}

static void *on_thread(void *argument) {
    Task *task = argument;
    Status status;
    CATCH(status, load_and_plan(task));
    task->error = status == STATUS_OK ? "" : arena_string(task->arena, last_error());
    return NULL;
}

static void check_pattern(Arena *arena, Pattern pattern) {
    Text text = {.arena = arena};
    text_add(&text, "{\"metadata\": {}, \"inputs\": [{\"name\": \"t0\", \"shape\": [8, 8]}], \"nodes\": [");
    for (int n = 1; n <= NODES; n++) {
        text_format(&text, "%s{\"outputs\": [\"t%d\"], ", n > 1 ? ", " : "", n);
        pattern(&text, n);
        text_add(&text, "}");
    }
    text_format(&text, "], \"outputs\": [\"t%d\"]}", NODES);

    Task task = {arena, text_string(&text)};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, on_thread, &task), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_string_equal(task.error, "");
    assert_in_range(task.launches, 1, NODES / 10);
}

ARENA_TEST(a_chain) {
    check_pattern(arena, chain);
}

ARENA_TEST(stacked_diamonds) {
    check_pattern(arena, diamonds);
}

ARENA_TEST(a_wide_fan) {
    check_pattern(arena, fan);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_chain), cmocka_unit_test(stacked_diamonds),
                                       cmocka_unit_test(a_wide_fan)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
