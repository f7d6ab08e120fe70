/* A benchmark's findings as rows of JSON, each with all that it takes to compare it with another machine's.
 */
#include <math.h>
#include <string.h>
#include <time.h>

#include "tools/cli/bench/benchmark.h"
#include "tools/cli/host.h"

/* To the nanosecond, which keeps files short. */
static void put_ms(JsonWriter *out, const char *key, double ms) {
    json_put_real(out, key, round(ms * 1e6) / 1e6);
}

static void put_ratio(JsonWriter *out, const char *key, double ratio) {
    json_put_real(out, key, round(ratio * 1e4) / 1e4);
}

static double median_at(Arena *arena, JsonList objects, const char *key) {
    Samples samples = {0};
    EACH(const Json, object, objects)
        PUSH(arena, samples, real_at(*object, key));
    return statistics_of(arena, samples).median;
}

static void put_work(JsonWriter *out, const Benchmark *benchmark, const char *hash) {
    const Workload *workload = &benchmark->workload;
    const Arguments *arguments = benchmark->bench->arguments;
    const char *precision = option_text(arguments, OPT_PRECISION);
    const Options *bundled = bundled_options(benchmark);
    if (!precision && bundled)
        precision = option_choice_name("precision", (int)bundled->precision);
    json_put_raw(out, "suite",
                 benchmark->subject->graph ? arena_format(out->text->arena, "%d", SUITE_VERSION) : "null");
    json_put_string(out, "model_hash", hash);
    json_put_integer(out, "batch", benchmark->batch ? benchmark->batch : hash ? workload_batch(workload) : 1);
    json_open_array(out, "inputs", JSON_ONE_LINE);
    for (int i = 0; hash && i < workload->model->inputs.count; i++) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        put_tensor_type(out, input_value(workload->model, i)->name, &workload->inputs[i]);
        json_close_object(out);
    }
    json_close_array(out);
    json_put_string(out, "outputs", option_list(out->text->arena, arguments, OPT_OUTPUTS));
    json_put_string(out, "precision", precision ? precision : "f32");
    json_put_bool(out, "exact", option_text(arguments, OPT_EXACT) || (bundled && bundled->exact));
}

static void put_machine(JsonWriter *out, const BenchDevice *device) {
    static const char *const keys[] = {"name",   "type",     "vendor",          "version",
                                       "driver", "platform", "platform_version"};
    Arena *arena = out->text->arena;
    json_open_object(out, "device", JSON_ONE_LINE);
    json_put_string(out, "choice", device->choice);
    for (int i = 0; i < COUNT_OF(keys) && device->context; i++)
        json_put_string(out, keys[i], context_property(device->context, keys[i]));
    json_close_object(out);
    json_open_object(out, "host", JSON_ONE_LINE);
    json_put_string(out, "name", host_name(arena));
    json_put_string(out, "system", host_system(arena));
    json_close_object(out);

    char date[32] = "";
    time_t now = time(NULL);
    const struct tm *parts = gmtime(&now);
    json_put_string(out, "date",
                    parts && strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", parts) ? date : NULL);
    json_put_string(out, "version", clf_version());
}

static void put_plan(JsonWriter *out, const Benchmark *benchmark, const BenchCase *variant) {
    static const char *const keys[] = {"target",     "tuned",        "launches",   "flops", "bytes",
                                       "peak_bytes", "weight_bytes", "plan_known", "note"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        copy_value(out, keys[i], json_get(variant->plan, keys[i]));
    json_open_array(out, "disabled_rules", JSON_ONE_LINE);
    EACH(const char *, rule, benchmark->bench->arguments->values[OPT_DISABLE_RULE])
        json_put_string(out, NULL, *rule);
    json_close_array(out);
}

static void put_times(JsonWriter *out, const Benchmark *benchmark, const BenchCase *variant) {
    static const char *const parts[] = {"upload_ms", "span_ms", "compute_ms", "download_ms"};
    Arena *arena = out->text->arena;
    Statistics statistics = statistics_of(arena, variant->times);
    json_put_string(out, "checked_against", variant->checked_against);
    json_put_integer(out, "runs", variant->runs);
    put_ms(out, "median_ms", statistics.median);
    put_ms(out, "p90_ms", statistics.p90);
    put_ms(out, "min_ms", statistics.least);
    put_ratio(out, "spread", statistics.spread);
    put_ratio(out, "drift", benchmark->bench->duration > 0 ? statistics.drift : NAN);
    put_ratio(out, "items_per_second",
              1e3 * (double)workload_batch(&benchmark->workload) / statistics.median);
    for (int i = 0; i < COUNT_OF(parts); i++)
        put_ms(out, parts[i], median_at(arena, variant->profiles, parts[i]));
    put_ms(out, "start_ms", variant->start_ms);
    put_ms(out, "cold_start_ms", variant->cold_ms);
    put_ms(out, "warm_start_ms", variant->warm_ms);

    const BenchCase *unfused = variant->unfused;
    if (unfused && !unfused->failure.message) {
        put_ratio(out, "speedup", statistics_of(arena, unfused->times).median / statistics.median);
        put_ratio(out, "device_speedup",
                  median_at(arena, unfused->profiles, "span_ms") /
                      median_at(arena, variant->profiles, "span_ms"));
        put_ratio(out, "traffic_saved",
                  bool_at(variant->plan, "plan_known")
                      ? 1 - real_at(variant->plan, "bytes") / real_at(unfused->plan, "bytes")
                      : NAN);
    }
    json_open_array(out, "samples_ms", JSON_ONE_LINE);
    EACH(const double, ms, variant->times)
        put_ms(out, NULL, *ms);
    json_close_array(out);
}

static void put_generation(JsonWriter *out, const Benchmark *benchmark, const BenchCase *variant) {
    const Generation *generation = &variant->generation;
    double batch = (double)workload_batch(&benchmark->workload);
    double prompt_ms = statistics_of(out->text->arena, variant->times).median;
    json_open_object(out, "generation", JSON_ONE_LINE);
    json_put_integer(out, "prompt_tokens", generation->prompt_tokens);
    put_ratio(out, "prompt_tokens_per_second", 1e3 * batch * (double)generation->prompt_tokens / prompt_ms);
    put_ratio(out, "decode_tokens_per_second", 1e3 * batch / generation->token_ms);
    put_ms(out, "token_ms", generation->token_ms);
    json_put_integer(out, "token_launches", generation->launches);
    json_put_integer(out, "token_bytes", generation->bytes);
    put_ratio(out, "bandwidth_share",
              1e3 * (double)generation->bytes / generation->token_ms / variant->bytes_per_second);
    json_close_object(out);
}

/* `timings` has the kernel's entry from each profile; `typical` is the one that goes on the timeline. */
static void put_kernel(JsonWriter *out, Json kernel, JsonList timings, Json typical,
                       const Roofline *roofline) {
    double ms = median_at(out->text->arena, timings, "ms");
    double flops = real_or_nan(kernel, "flops"),
           bytes = real_at(kernel, "bytes_read") + real_at(kernel, "bytes_written");
    double compute_ms = 1e3 * flops / roofline->flops_per_second,
           memory_ms = 1e3 * bytes / roofline->bytes_per_second;
    json_open_object(out, NULL, JSON_ONE_LINE);
    copy_value(out, "index", json_get(kernel, "index"));
    copy_value(out, "labels", json_get(kernel, "labels"));
    put_ms(out, "ms", ms);
    json_put_real(out, "flops", flops);
    json_put_real(out, "bytes", bytes);
    json_put_string(out, "bound", isnan(compute_ms) ? NULL : compute_ms > memory_ms ? "compute" : "memory");
    put_ratio(out, "roofline_share", isnan(compute_ms) ? NAN : fmax(compute_ms, memory_ms) / ms);
    put_ms(out, "trace_start_ms", real_at(typical, "start_ms"));
    put_ms(out, "trace_ms", real_at(typical, "ms"));
    json_close_object(out);
}

static void put_kernels(JsonWriter *out, const BenchCase *variant) {
    Arena *arena = out->text->arena;
    const Roofline *roofline = &variant->device->roofline;
    json_open_object(out, "roofline", JSON_ONE_LINE);
    json_put_real(out, "flops_per_second", round(roofline->flops_per_second));
    json_put_real(out, "bytes_per_second", round(roofline->bytes_per_second));
    json_close_object(out);

    JsonList kernels = items_at(arena, variant->plan, "kernels");
    JsonList *timings = NEW_N(arena, JsonList, kernels.count);
    Json *typical = NEW_N(arena, Json, kernels.count);
    double median = median_at(arena, variant->profiles, "span_ms"), nearest = INFINITY;
    EACH(const Json, profile, variant->profiles) {
        double distance = fabs(real_at(*profile, "span_ms") - median);
        JSON_EACH(timing, json_get(*profile, "kernels")) {
            int64_t index = json_integer(json_get(timing, "index"), 0, kernels.count - 1);
            PUSH(arena, timings[index], timing);
            if (distance < nearest)
                typical[index] = timing;
        }
        nearest = fmin(nearest, distance);
    }
    json_open_array(out, "kernels", JSON_LINES);
    for (int i = 0; i < kernels.count; i++)
        if (typical[i].item)
            put_kernel(out, kernels.items[i], timings[i], typical[i], roofline);
    json_close_array(out);
}

/* Exporters give every graph the same name, so a file goes by its own; or by its folder's, if that is
 * "model". */
static const char *subject_title(Arena *arena, const Subject *subject) {
    const char *file = path_name(subject->name), *dot = strrchr(file, '.');
    const char *stem = arena_substring(arena, file, dot && dot > file ? (size_t)(dot - file) : strlen(file));
    const char *folder = path_name(path_folder(arena, subject->name));
    return strcmp(stem, "model") == 0 && folder[0] && folder[0] != '.' ? folder : stem;
}

void benchmark_record(JsonWriter *out, const Benchmark *benchmark) {
    char digits[HASH_TEXT_SIZE];
    const char *hash =
        benchmark->workload.model ? hash_text(model_hash(benchmark->workload.model), digits) : NULL;
    EACH(const BenchCase, variant, benchmark->variants) {
        if (variant->is_left_out)
            continue;
        json_open_object(out, NULL, JSON_LINES);
        json_put_string(out, "model", subject_title(out->text->arena, benchmark->subject));
        json_put_string(out, "fusion", variant->fusion);
        json_put_string(out, "gemm", variant->gemm);
        json_put_string(out, "error", variant->failure.message);
        put_work(out, benchmark, hash);
        put_machine(out, variant->device);
        if (!variant->failure.message) {
            put_plan(out, benchmark, variant);
            put_times(out, benchmark, variant);
            if (variant->generation.prompt_tokens)
                put_generation(out, benchmark, variant);
            if (benchmark->bench->profiles)
                put_kernels(out, variant);
            if (variant->explanation)
                json_put_raw(out, "plan", variant->explanation);
        }
        json_close_object(out);
    }
}
