/* The events of a run's commands, where someone wants its times. */
#ifndef RUNTIME_EXEC_TIMELINE_H
#define RUNTIME_EXEC_TIMELINE_H

#include "runtime/program/context.h"

typedef ARRAY(cl_event) Events;
typedef struct Timeline {
    Arena *arena;
    Events uploads, launches, downloads;
    Events before_library;   /* For each launch: a marker before it if CLBlast made it, in several kernels. */
    double tick_nanoseconds; /* The unit of the events' timestamps. execution_run() sets it. */
} Timeline;

/* In nanoseconds, on the device's clock. */
typedef struct Span {
    uint64_t start, end;
} Span;

Span event_span(const Timeline *timeline, cl_event event);
Span launch_span(const Timeline *timeline, int launch);

/* Takes a reference to the event, and adds it to one of the timeline's lists. */
void timeline_note(Timeline *timeline, Events *events, cl_event event);

/* For Timeline.tick_nanoseconds, after a run that took so long on the host. */
double tick_nanoseconds(const Quirks *quirks, const Events *launches, double host_seconds);

#endif
