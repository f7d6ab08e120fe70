/* The ways of going through a host program. */
#ifndef RUNTIME_FLOW_PASS_H
#define RUNTIME_FLOW_PASS_H

#include "fusion/cut/program.h"
#include "runtime/runner/runner.h"

typedef struct Flow Flow;
typedef struct Member Member;

typedef enum PassKind {
    PASS_RUN,
    PASS_TRIAL,     /* A run that leaves the caller's outputs and the state alone. */
    PASS_REHEARSAL, /* A trial that meets the plans of a run, but leaves each loop after a few iterations. */
    PASS_DRY,       /* Shapes alone. Nothing runs. */
} PassKind;

/* A segment that is about to run. */
typedef struct Visit {
    const Segment *segment;
    const Planned *planned; /* Without a device; */
    clf_runner *runner;     /* or else its member, which is bound and may be run. */
    int64_t calls;          /* Earlier ones, in this pass. */
} Visit;

typedef struct Pass {
    PassKind kind;
    void (*visit)(void *user, const Visit *visit); /* May be NULL. */
    clf_progress_fn progress;
    void *user;         /* For both. */
    bool assumes_empty; /* A dry pass takes each count as 0, and not at its bound. */
} Pass;

#endif
