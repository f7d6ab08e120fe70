#include "runtime/report/profile.h"

#include "base/json_writer.h"
#include "runtime/device/report_version.h"
#include "runtime/runner/prepare.h"
#include "runtime/runner/runner.h"

static double milliseconds(uint64_t from, uint64_t to) {
    return to > from ? (double)(to - from) / 1e6 : 0;
}

static double total_ms(const Timeline *timeline, const Events *events) {
    double total = 0;
    EACH(cl_event, event, *events) {
        Span span = event_span(timeline, *event);
        total += milliseconds(span.start, span.end);
    }
    return total;
}

const char *report_profile(Arena *arena, clf_runner *runner) {
    Timeline timeline = {arena};
    Run run = runner_begin(runner);
    check_cl(cl.Finish(run.queue), "finish the queue");
    run.queue = context_profiling_queue(runner->context);
    run.timeline = &timeline;
    execution_run(runner->current->execution, &run);

    const Events *launches = &timeline.launches;
    uint64_t origin = launches->count ? launch_span(&timeline, 0).start : 0;
    double compute_ms = 0;
    for (int i = 0; i < launches->count; i++)
        compute_ms += milliseconds(launch_span(&timeline, i).start, launch_span(&timeline, i).end);
    Text text = {.arena = arena};
    JsonWriter *out = &(JsonWriter){.text = &text};
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_real(out, "upload_ms", total_ms(&timeline, &timeline.uploads));
    json_put_real(out, "compute_ms", compute_ms);
    json_put_real(out, "span_ms",
                  launches->count ? milliseconds(origin, launch_span(&timeline, launches->count - 1).end)
                                  : 0);
    json_put_real(out, "download_ms", total_ms(&timeline, &timeline.downloads));
    json_open_array(out, "kernels", JSON_LINES);
    for (int i = 0; i < launches->count; i++) {
        Span span = launch_span(&timeline, i);
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_integer(out, "index", i);
        json_put_real(out, "start_ms", milliseconds(origin, span.start));
        json_put_real(out, "ms", milliseconds(span.start, span.end));
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    return text_string(&text);
}
