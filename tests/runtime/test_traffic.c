/* The bytes that the plan report gives agree with those that Oclgrind counts. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fusion/target/kinds.h"
#include "tests/support/differential.h"
#include "tests/support/fixture.h"

typedef struct Traffic {
    double read, written;
} Traffic;

/* Lines are like "12 - load global (48 bytes)"; but vloadN counts as a call, under its mangled name. */
static double bytes_in_line(Arena *arena, const char *line, const char *verb) {
    const char *plain = arena_format(arena, "- %s global (", verb),
               *vector = arena_format(arena, "v%s", verb);
    if (strstr(line, plain))
        return strtod(strstr(line, plain) + strlen(plain), NULL);
    if (strstr(line, vector) && strstr(line, "PU3AS1"))
        return strtod(line, NULL) * sizeof(float) *
               (double)strtol(strstr(line, vector) + strlen(vector), NULL, 10);
    bool is_texel = strstr(line, strcmp(verb, "load") == 0 ? "read_imagef" : "write_imagef") != NULL;
    return is_texel ? strtod(line, NULL) * 4 * sizeof(float) : 0;
}

static Traffic counted(Arena *arena, const Sample *sample, clf_runner *runner) {
    FILE *counts = tmpfile();
    assert_non_null(counts);
    fflush(stdout);
    int saved = dup(STDOUT_FILENO);
    dup2(fileno(counts), STDOUT_FILENO);
    Status status;
    CATCH(status, sample_run(arena, sample, runner));
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    Traffic traffic = {0};
    rewind(counts);
    for (char line[256]; fgets(line, sizeof line, counts);) {
        traffic.read += bytes_in_line(arena, line, "load");
        traffic.written += bytes_in_line(arena, line, "store");
    }
    fclose(counts);
    fail_again(status);
    return traffic;
}

static Traffic reported(Arena *arena, clf_runner *runner) {
    const char *text;
    fail_again((Status)clf_runner_report(runner, "plan", &text));
    Traffic traffic = {0};
    Json report = json_parse(arena, "plan", (Bytes){(const unsigned char *)text, strlen(text)});
    JSON_EACH(kernel, json_get(report, "kernels")) {
        traffic.read += json_real(json_get(kernel, "bytes_read"));
        traffic.written += json_real(json_get(kernel, "bytes_written"));
    }
    return traffic;
}

static int count_disagreements(Arena *arena, const char *name, const Setting *setting) {
    Sample sample = sample_load(arena, arena_format(arena, "%s/tests/graphs/%s.json", CLF_SOURCE_DIR, name));
    clf_runner *runner = sample_runner(arena, &sample, setting);
    Traffic real = counted(arena, &sample, runner), told = reported(arena, runner);
    if (fabs(told.read - real.read) < 0.1 * real.read &&
        fabs(told.written - real.written) < 0.1 * real.written)
        return 0;
    print_error("%s, %s %s: %.0f bytes read and %.0f written, but the report has %.0f and %.0f\n", name,
                setting->target, setting->level, real.read, real.written, told.read, told.written);
    return 1;
}

ARENA_TEST(maps_and_rows_move_what_the_report_says) {
    static const char *const graphs[] = {"map_multiply_add", "pack_activations", "row_many", "row_long"};
    const char *library = getenv("CLFUSE_OPENCL_LIBRARY");
    if (!library || !strstr(library, "oclgrind"))
        skip();
    setenv("OCLGRIND_INST_COUNTS", "1", true);
    setenv("LC_ALL", "C", true);
    int disagreements = 0;
    for (int i = 0; i < COUNT_OF(graphs); i++)
        for (int kind = 0; kind < TARGET_KIND_COUNT; kind++)
            disagreements +=
                count_disagreements(arena, graphs[i], &(Setting){target_kind_name((TargetKind)kind), "auto"});
    assert_int_equal(disagreements, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(maps_and_rows_move_what_the_report_says)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
