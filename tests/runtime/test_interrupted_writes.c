/* Saving a graph or a bundle is killed, or fails, at each call that changes the disk. What is left must be
 * the old one or the new one, and saving again must work. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "graph_json/load.h"
#include "runtime/bundle/read.h"
#include "runtime/bundle/write.h"
#include "runtime/runner/model.h"
#include "tests/runtime/running.h"
#include "tests/support/scratch.h"

/* ---- These take the place of the C library's functions. */

static int calls_left; /* Until the interruption; 0 if there will be none. */
static bool kills, has_hard_links;

static bool is_interrupted(void) {
    if (calls_left == 0 || --calls_left > 0)
        return false;
    if (kills)
        raise(SIGKILL);
    errno = EIO;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int rename(const char *from, const char *to) {
    return is_interrupted() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int link(const char *from, const char *to) {
    return is_interrupted() || !has_hard_links ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int unlink(const char *path) {
    return is_interrupted() ? -1 : unlinkat(AT_FDCWD, path, 0);
}

int fsync(int descriptor) {
    (void)descriptor;
    return is_interrupted() ? -1 : 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* ---- Versions of a model, which differ in both the graph and the weights */

enum { NO_VERSION = -1, VERSIONS = 3, WIDTH = 40 };

static const Model *versions[VERSIONS];

static void make_versions(Arena *arena) {
    for (int i = 0; i < VERSIONS; i++) {
        const char *text =
            arena_format(arena,
                         "{'name': '%d', 'inputs': [{'name': 'x', 'shape': [%d]}], 'outputs': ['y'],"
                         "'constants': [{'name': 'w', 'shape': [%d], 'random': {'seed': %d}}],"
                         "'nodes': [{'op': '%s', 'inputs': ['x', 'w'], 'outputs': ['y']}]}",
                         i, WIDTH, WIDTH, i + 1, (const char *[]){"Add", "Mul", "Sub"}[i]);
        versions[i] = model_of(arena, (const char *)quoted(arena, text).data)->model;
    }
}

static const void *weights_of(const Model *model) {
    return model->values.items[model_find(model, "w")].constant->data;
}

typedef struct Format {
    void (*save)(Arena *arena, const char *folder, int version);
    const Model *(*load)(Arena *arena, const char *folder);
    const char *absent; /* Part of the error when nothing has been saved. */
} Format;

static void save_graph(Arena *arena, const char *folder, int version) {
    model_save(arena, versions[version], path_join(arena, folder, "m.json"));
}

static const Model *load_graph(Arena *arena, const char *folder) {
    return model_load(arena, path_join(arena, folder, "m.json"), NULL);
}

/* Only an FPGA's bundle has build scripts, so files are removed as well as replaced. */
static void save_bundle(Arena *arena, const char *folder, int version) {
    bundle_write(arena, &(Export){versions[version], &(Options){.target = version == 1 ? "fpga" : "cpu"},
                                  &(Tensor){F32, SHAPE(WIDTH)}, NULL, folder});
}

static const Model *load_bundle(Arena *arena, const char *folder) {
    return bundle_read(arena, folder, NULL)->model; /* It checks the hash of every file. */
}

static int version_in(Arena *arena, const Format *format, const char *folder) {
    const Model *model = NULL;
    Status status;
    CATCH(status, model = format->load(arena, folder));
    if (status != STATUS_OK) {
        assert_holds(last_error(), format->absent);
        return NO_VERSION;
    }
    int version = model->name[0] - '0';
    assert_memory_equal(weights_of(model), weights_of(versions[version]), WIDTH * sizeof(float));
    return version;
}

/* ---- Interruptions */

/* Saves in a new process, and checks what that leaves. False if there were fewer calls than `call`. */
static bool interrupt_at(Arena *arena, const Format *format, const char *folder, int version, int call) {
    enum { SAVED = 1, INTERRUPTED = 2 };
    int before = version_in(arena, format, folder), ending = 0;
    pid_t child = fork();
    if (child == 0) {
        Arena own = {0};
        Status status;
        calls_left = call;
        CATCH(status, format->save(&own, folder, version));
        arena_release(&own);
        _exit((status == STATUS_OK ? SAVED : 0) | (calls_left == 0 ? INTERRUPTED : 0));
    }
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFEXITED(ending) || WTERMSIG(ending) == SIGKILL);
    int outcome = WIFEXITED(ending) ? WEXITSTATUS(ending) : INTERRUPTED;
    int after = version_in(arena, format, folder);
    assert_true(after == version || (outcome == INTERRUPTED && after == before));
    return outcome & INTERRUPTED;
}

static void save_and_check(Arena *arena, const Format *format, const char *folder, int version) {
    format->save(arena, folder, version);
    assert_int_equal(version_in(arena, format, folder), version);
    FileList files = list_files(arena, folder);
    EACH(FileEntry, file, files)
        assert_null(strstr(file->name, PENDING_SUFFIX));
}

/* The retry is interrupted too, at each of its own calls. */
static void interrupt_each_pair(Arena *arena, const Format *format, bool has_old) {
    Arena *trial = arena_child(arena);
    int first = 0;
    for (bool first_came = true; first_came;) {
        first++;
        for (int second = 1, second_came = true; second_came; second++) {
            const char *folder = scratch_folder(trial);
            if (has_old)
                format->save(trial, folder, 0);
            first_came = interrupt_at(trial, format, folder, 1, first);
            second_came = interrupt_at(trial, format, folder, 2, second);
            save_and_check(trial, format, folder, 0);
            arena_release(trial);
        }
    }
    assert_true(first > 5);
}

static void interrupt_in_each_way(Arena *arena, const Format *format) {
    make_versions(arena);
    for (int way = 0; way < 4; way++) {
        kills = way & 1;
        interrupt_each_pair(arena, format, way & 2);
    }
}

ARENA_TEST(a_graph_always_has_its_own_weights) {
    for (int links = 0; links < 2; links++) {
        has_hard_links = links;
        interrupt_in_each_way(arena, &(Format){save_graph, load_graph, "m.json: cannot open"});
    }
}

ARENA_TEST(a_bundle_is_always_the_old_or_the_new) {
    interrupt_in_each_way(arena, &(Format){save_bundle, load_bundle, "it has no bundle.json"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_always_has_its_own_weights),
        cmocka_unit_test(a_bundle_is_always_the_old_or_the_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
