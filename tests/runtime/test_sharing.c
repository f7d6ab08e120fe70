/* One context for many threads, and for many models. */
#include <pthread.h>

#include "tests/runtime/running.h"

enum { THREADS = 4, MODELS = 40 };

typedef struct Worker {
    pthread_t thread;
    clf_context *context;
    clf_model *model;
    Arena arena;
    int number;
    Status status;
} Worker;

/* cmocka's assertions are for one thread, so this fails instead. */
static void work(Worker *worker) {
    Arena *arena = &worker->arena;
    for (int round = 0; round < 6; round++) {
        clf_runner *runner = runner_on(arena, worker->context, worker->model, NULL);
        int rows = 2 + (worker->number + round) % 2;
        float *x = sample_floats(arena, 3 * rows + THREADS) + worker->number;
        bind_input(runner, "x", CLF_F32, SHAPE(rows, 3), x);
        for (int run = 0; run < 20; run++) {
            must(run % 2 ? clf_runner_run(runner) : clf_runner_start(runner, 0, NULL, NULL));
            must(run % 2 ? CLF_OK : clf_runner_wait(runner));
            REQUIRE(memcmp(output_of(runner, "y")->data, dense_answer(arena, x, rows),
                           (size_t)rows * 2 * sizeof *x) == 0);
        }
        report_of(arena, runner, "profile");
        const char *name = arena_format(arena, "thread %d", worker->number);
        REQUIRE(clf_runner_set_output(runner, name, NULL) == CLF_BAD_INPUT && strstr(clf_last_error(), name));
        arena_release(arena);
    }
}

static void *start_work(void *object) {
    Worker *worker = object;
    CATCH(worker->status, work(worker));
    if (worker->status != STATUS_OK)
        print_error("%s\n", last_error());
    arena_release(&worker->arena);
    return NULL;
}

ARENA_TEST(threads_share_a_model_and_a_context) {
    Worker workers[THREADS],
        first = {.context = context_with(arena, NULL), .model = model_of(arena, DENSE_PATH)};
    for (int i = 0; i < THREADS; i++) {
        workers[i] = first;
        workers[i].number = i;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, start_work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(workers[i].status, STATUS_OK);
}

/* Each has its own weights; and there are more kinds of kernel than a context keeps idle. */
ARENA_TEST(forty_models_share_a_context) {
    clf_context *context = context_with(arena, NULL);
    clf_runner *runners[MODELS];
    float *x = sample_floats(arena, 2 * MODELS), *want = NEW_N(arena, float, 2 * MODELS);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < MODELS; i++) {
            int rows = 1 + i % (MAX_IDLE_PROGRAMS + 1);
            const char *graph =
                arena_format(arena, GRAPH({
                                 "inputs" : [ {"name" : "x", "shape" : [ % d, 2 ]} ],
                                 "outputs" : ["y"],
                                 "constants" : [ {"name" : "w", "shape" : [2], "data" : [ % d, -1 ]} ],
                                 "nodes" : [ {"op" : "Mul", "inputs" : [ "x", "w" ], "outputs" : ["y"]} ]
                             }),
                             rows, i);
            runners[i] = round ? runners[i] : runner_on(arena, context, model_of(arena, graph), NULL);
            bind_input(runners[i], "x", CLF_F32, SHAPE(rows, 2), x + round);
            must(clf_runner_run(runners[i]));
            for (int at = 0; at < 2 * rows; at++)
                want[at] = x[round + at] * (float)(at % 2 ? -1 : i);
            expect_output(runners[i], "y", SHAPE(rows, 2), want);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_model_and_a_context),
        cmocka_unit_test(forty_models_share_a_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
