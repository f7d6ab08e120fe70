#include "runtime/exec/timeline.h"

void timeline_note(Timeline *timeline, Events *events, cl_event event) {
    check_cl(cl.RetainEvent(event), "keep an event");
    own_event(timeline->arena, event);
    PUSH(timeline->arena, *events, event);
}

static cl_ulong timestamp(cl_event event, cl_profiling_info moment) {
    cl_ulong ticks = 0;
    check_cl(cl.GetEventProfilingInfo(event, moment, sizeof ticks, &ticks, NULL), "time a command");
    return ticks;
}

/* A driver that is known to count longer ticks may have been mended since. So that unit is used only if the
 * run's launches then fit in the time that passed on the host. */
double tick_nanoseconds(const Quirks *quirks, const Events *launches, double host_seconds) {
    if (quirks->tick_nanoseconds == 0 || launches->count == 0)
        return 1;
    double ticks = (double)timestamp(launches->items[launches->count - 1], CL_PROFILING_COMMAND_END) -
                   (double)timestamp(launches->items[0], CL_PROFILING_COMMAND_QUEUED);
    const double slack = 1.5; /* The two clocks need not agree exactly. */
    return ticks * quirks->tick_nanoseconds <= slack * host_seconds * 1e9 ? quirks->tick_nanoseconds : 1;
}

static uint64_t nanoseconds(const Timeline *timeline, cl_ulong ticks) {
    /* A double would round nanoseconds that are counted from 1970. */
    return timeline->tick_nanoseconds > 1 ? (uint64_t)((double)ticks * timeline->tick_nanoseconds) : ticks;
}

Span event_span(const Timeline *timeline, cl_event event) {
    uint64_t start = nanoseconds(timeline, timestamp(event, CL_PROFILING_COMMAND_START));
    uint64_t end = nanoseconds(timeline, timestamp(event, CL_PROFILING_COMMAND_END));
    return (Span){start, end > start ? end : start};
}

Span launch_span(const Timeline *timeline, int launch) {
    Span span = event_span(timeline, timeline->launches.items[launch]);
    cl_event marker = timeline->before_library.items[launch];
    uint64_t before = marker ? event_span(timeline, marker).end : 0;
    return before && before < span.start ? (Span){before, span.end} : span;
}
