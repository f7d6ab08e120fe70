/* Runs the command as a user would: `CLFUSE("run", "model.json")`. */
#ifndef TESTS_CLI_INVOKE_H
#define TESTS_CLI_INVOKE_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "tests/support/scratch.h"
#include "tools/cli/command.h"
#include "tools/cli/reports.h"

#define EXAMPLE(name) (CLF_SOURCE_DIR "/examples/" name ".json")

/* A graph whose names mean something to a terminal, a browser, Graphviz or a spreadsheet. */
#define AWKWARD_NAME "=</script><b id=\\\"intruder\\\">\\\\N&lt;\\u001b[31m\\n"
#define AWKWARD_GRAPH                                                                                        \
    "{\"name\": \"" AWKWARD_NAME                                                                             \
    "\", \"inputs\": [{\"name\": \"x\", \"shape\": [4]}], \"outputs\": [\"y\"],"                             \
    "\"nodes\": [{\"op\": \"Relu\", \"name\": \"" AWKWARD_NAME                                               \
    "\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]}]}"

typedef struct Outcome {
    int status;
    const char *out, *err;
} Outcome;

static inline const char *read_file(Arena *arena, const char *path) {
    Bytes bytes = file_map(arena, path);
    return arena_substring(arena, bytes.size ? (const char *)bytes.data : "", bytes.size);
}

/* Gives the path of a new file. */
static inline const char *write_file(Arena *arena, const char *name, const char *text) {
    const char *path = path_join(arena, scratch_folder(arena), name);
    file_save(arena, path, text, strlen(text));
    return path;
}

/* Runs a program and its arguments, which end with NULL. `before`, if given, runs in the new process first.
 */
static inline Outcome invoke(Arena *arena, void (*before)(const char *const *words),
                             const char *const *words) {
    const char *folder = scratch_folder(arena);
    const char *out = path_join(arena, folder, "out"), *err = path_join(arena, folder, "err");
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        dup2(open(out, O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
        dup2(open(err, O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
        if (before)
            before(words);
        execvp(words[0], (char *const *)words);
        _exit(127);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return (Outcome){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(arena, out),
                     read_file(arena, err)};
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CLFUSE(...) invoke(arena, NULL, WORDS(CLF_COMMAND, __VA_ARGS__))

static inline void hide_drivers(const char *const *words) {
    (void)words;
    setenv("CLFUSE_OPENCL_LIBRARY", CLF_BINARY_DIR "/no-such-library", 1);
}

/* Gives stdout, after checking the exit status. */
static inline const char *ended(Outcome outcome, int status) {
    if (outcome.status != status)
        print_error("%s%s", outcome.out, outcome.err);
    assert_int_equal(outcome.status, status);
    return outcome.out;
}

#define CLFUSE_JSON(...) parse_report(arena, ended(CLFUSE(__VA_ARGS__, "--json"), EXIT_DONE))

#define assert_bad_input(part, ...)                                                                          \
    do {                                                                                                     \
        Outcome outcome_ = CLFUSE(__VA_ARGS__);                                                              \
        assert_string_equal(ended(outcome_, EXIT_BAD_INPUT), "");                                            \
        assert_holds(outcome_.err, part);                                                                    \
    } while (0)

#endif
