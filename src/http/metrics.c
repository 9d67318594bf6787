#include "http/metrics.h"

#include <inttypes.h>

#include "http/clients.h"
#include "http/pool.h"

static const uint64_t bucket_ms[] = {5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000};

typedef struct {
    int status;
    uint64_t count;
} Tally;

/* There is one for each route of the table, and then one for requests without a route. */
struct Metrics {
    VEC(Tally) tallies;
    uint64_t buckets[COUNT(bucket_ms)];
    uint64_t count;
    uint64_t total_us;
};

Metrics *metrics_new(void)
{
    return calloc(http_route_count + 1, sizeof(Metrics));
}

void metrics_free(Metrics *metrics)
{
    for (size_t i = 0; metrics && i <= http_route_count; i++)
        vec_free(&metrics[i].tallies);
    free(metrics);
}

void metrics_count_request(Metrics *metrics, const HttpRoute *route, int status,
                           uint64_t duration_us)
{
    Metrics *own = &metrics[route ? (size_t)(route - http_routes) : http_route_count];
    own->count++;
    own->total_us += duration_us;
    for (size_t i = 0; i < COUNT(bucket_ms); i++)
        own->buckets[i] += duration_us <= bucket_ms[i] * 1000;
    vec_each (tally, &own->tallies) {
        if (tally->status == status) {
            tally->count++;
            return;
        }
    }
    vec_push(&own->tallies, (Tally){status, 1});
}

static void describe(Buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Labels come from the table, never from a request, so their number is bounded. */
static void begin_sample(Buf *out, const char *name, size_t index)
{
    const HttpRoute *route = index < http_route_count ? &http_routes[index] : NULL;
    buf_printf(out, "%s{method=\"%s\",route=\"%s%s\"", name, route ? route->method : "",
               route && route->api != API_OWN ? "e2b:" : "", route ? route->path : "");
}

static void add_counts(Buf *out, const Metrics *metrics)
{
    describe(out, "hutch_requests_total", "counter", "Requests that have ended.");
    for (size_t i = 0; i <= http_route_count; i++) {
        vec_each (tally, &metrics[i].tallies) {
            begin_sample(out, "hutch_requests_total", i);
            buf_printf(out, ",status=\"%d\"} %" PRIu64 "\n", tally->status, tally->count);
        }
    }
}

static void add_durations(Buf *out, const Metrics *own, size_t index)
{
    for (size_t i = 0; i < COUNT(bucket_ms); i++) {
        begin_sample(out, "hutch_request_duration_seconds_bucket", index);
        buf_printf(out, ",le=\"%g\"} %" PRIu64 "\n", (double)bucket_ms[i] / 1e3, own->buckets[i]);
    }
    begin_sample(out, "hutch_request_duration_seconds_bucket", index);
    buf_printf(out, ",le=\"+Inf\"} %" PRIu64 "\n", own->count);
    begin_sample(out, "hutch_request_duration_seconds_sum", index);
    buf_printf(out, "} %.6f\n", (double)own->total_us / 1e6);
    begin_sample(out, "hutch_request_duration_seconds_count", index);
    buf_printf(out, "} %" PRIu64 "\n", own->count);
}

static void add_loads(Buf *out, Site *site)
{
    static const char *const gauges[][2] = {
        {"hutch_workers", "Requests that may run at once."},
        {"hutch_queue_capacity", "Requests that may wait."},
        {"hutch_requests_running", "Requests that run now."},
        {"hutch_requests_queued", "Requests that wait for a worker."},
    };
    HOLDING(&site->lock);
    describe(out, "hutch_connections", "gauge", "Open connections.");
    buf_printf(out, "hutch_connections %zu\n", clients_count(site->clients));
    for (size_t i = 0; i < COUNT(gauges); i++) {
        describe(out, gauges[i][0], "gauge", gauges[i][1]);
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            LaneLoad load = pool_load(site->pool, lane);
            const size_t values[] = {load.workers, load.room, load.running, load.waiting};
            buf_printf(out, "%s{lane=\"%s\"} %zu\n", gauges[i][0], lane_name(lane), values[i]);
        }
    }
}

static void add_label_value(Buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("\\\"\n", *text))
            buf_putc(out, '\\');
        buf_putc(out, (char)(*text == '\n' ? 'n' : *text));
    }
}

static void add_runner(Buf *out, Runner *runner)
{
    AUTO_JSON json_t *state = runner ? runner_describe(runner) : NULL;
    if (!state)
        return;
    describe(out, "hutch_launcher_up", "gauge", "Whether jobs are forked from a warm launcher.");
    buf_puts(out, "hutch_launcher_up{note=\"");
    add_label_value(out, json_get_text(state, "note") ?: "");
    buf_printf(out, "\"} %d\n", same(json_get_text(state, "launch") ?: "", "warm"));
    static const char *const numbers[][4] = {
        {"starts", "hutch_launcher_starts_total", "counter", "Launchers that have been started."},
        {"compilations", "hutch_compilations_total", "counter",
         "Compilations that jobs have begun."},
        {"hits", "hutch_compile_cache_hits_total", "counter", "Jobs that have used another's."},
        {"bytes", "hutch_compile_cache_bytes", "gauge", "Memory that kept compilations take."},
    };
    for (size_t i = 0; i < COUNT(numbers); i++) {
        describe(out, numbers[i][1], numbers[i][2], numbers[i][3]);
        buf_printf(out, "%s %" JSON_INTEGER_FORMAT "\n", numbers[i][1],
                   json_get_integer(state, numbers[i][0]));
    }
}

void metrics_add_text(Buf *out, Site *site)
{
    const Metrics *metrics = site->metrics;
    describe(out, "hutch_build_info", "gauge", "The version of hutch.");
    buf_puts(out, "hutch_build_info{version=\"" HUTCH_VERSION "\"} 1\n");
    add_loads(out, site);
    add_runner(out, site->runner);
    add_counts(out, metrics);
    describe(out, "hutch_request_duration_seconds", "histogram",
             "From the end of a request to the end of its reply, with the wait in the queue.");
    for (size_t i = 0; i < http_route_count; i++)
        if (metrics[i].count)
            add_durations(out, &metrics[i], i);
}
