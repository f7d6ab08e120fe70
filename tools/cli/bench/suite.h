/* The built-in models of `bench --suite`. tools/models/make_suite.py writes their graphs. */
#ifndef TOOLS_CLI_BENCH_SUITE_H
#define TOOLS_CLI_BENCH_SUITE_H

#include <stdbool.h>

/* Goes up whenever a graph changes: results of different versions are never compared. */
enum { SUITE_VERSION = 1 };

typedef struct Subject {
    const char *name;  /* Or a file's path, */
    const char *graph; /* when this is NULL. */
    bool is_gemm;      /* CLBlast is timed beside the templates. */
} Subject;

/* Ends with a NULL name. */
extern const Subject suite[];

#endif
