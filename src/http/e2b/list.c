/* Listing sandboxes and snapshots: filtered, newest first, and in pages. */
#include <microhttpd.h>
#include <stdio.h>
#include <time.h>

#include "http/e2b/call.h"
#include "http/served.h"

enum {
    MAX_PAGE = 100,
};

typedef struct {
    json_t *state;
    char key[24 + STORE_MAX_NAME]; /* sorts by the start. A page's token is its last key */
} Listed;

typedef struct {
    const HttpCall *http;
    bool is_for_snapshots;
    json_t *metadata;
    int64_t after_ms;
    VEC(Listed) found;
} Search;

static void search_free(Search *search)
{
    vec_each (listed, &search->found)
        json_decref(listed->state);
    vec_free(&search->found);
    json_decref(search->metadata);
}

/* The clients escape each key and value twice more, beneath the query's own escapes. */
static const char *unescaped(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    MHD_http_unescape(text);
    MHD_http_unescape(text);
    return text;
}

static int read_metadata(Search *search, Error *err)
{
    AUTO_FREE char *pairs = strdup(call_query(search->http, "metadata") ?: "");
    if (!pairs || !(search->metadata = json_object()))
        return fail_memory(err);
    for (char *rest = pairs, *value; *pairs && (value = strsep(&rest, "&"));) {
        char *key = strsep(&value, "=");
        if (!value || json_object_set_new(search->metadata, unescaped(key),
                                          json_string(unescaped(value))) < 0)
            return fail(err, "request", "metadata is not of the form KEY=VALUE&KEY=VALUE");
    }
    return 0;
}

/* RFC 3339. */
static int read_time(const char *text, int64_t *ms, Error *err)
{
    struct tm parts = {0};
    struct tm zone = {0};
    char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
    if (rest && !same(rest, "Z"))
        rest = strptime(rest, "%z", &zone);
    if (!rest || fraction >= 1 || (*rest && !same(rest, "Z")))
        return fail(err, "request", "startedAfter must be a time like 2030-01-31T12:00:00Z");
    *ms = ((int64_t)timegm(&parts) - zone.tm_gmtoff) * 1000 + (int64_t)(fraction * 1000);
    return 0;
}

static bool agrees(const Search *search, const char *parameter, const json_t *state,
                   const char *key)
{
    const char *wanted = call_query(search->http, parameter);
    return !wanted || same(wanted, json_get_text(state, key) ?: "");
}

static bool matches(const Search *search, const json_t *state)
{
    const char *states = call_query(search->http, "state");
    if (search->is_for_snapshots)
        return agrees(search, "sandboxID", state, "id") && agrees(search, "name", state, "name");
    if ((states && !strstr(states, json_get_flag(state, "paused") ? "paused" : "running")) ||
        !agrees(search, "template", state, "template") ||
        json_get_integer(state, "started_ms") < search->after_ms)
        return false;
    const char *key;
    const json_t *value;
    json_object_foreach (search->metadata, key, value)
        if (!json_equal(value, json_object_get(json_object_get(state, "metadata"), key)))
            return false;
    return true;
}

static void consider(const Store *store, void *context)
{
    Search *search = context;
    Listed listed = {search->is_for_snapshots ? e2b_snapshot_of(store) : e2b_state_of(store)};
    snprintf(listed.key, sizeof listed.key, "%016lld-%s",
             (long long)json_get_integer(listed.state, "started_ms"), store->name);
    if (!listed.state || !matches(search, listed.state) || !vec_push(&search->found, listed))
        json_decref(listed.state);
}

static int oldest_first(const void *a, const void *b)
{
    return strcmp(((const Listed *)a)->key, ((const Listed *)b)->key);
}

static int newest_first(const void *a, const void *b)
{
    return -oldest_first(a, b);
}

static int reply_with_page(E2bCall *call, Search *search, size_t limit, Error *err)
{
    bool ascends = same(call_query(call->http, "order") ?: "", "asc");
    const char *token = call_query(call->http, "nextToken");
    vec_sort(&search->found, ascends ? oldest_first : newest_first);
    AUTO_JSON json_t *page = json_array();
    vec_each (listed, &search->found) {
        if (token && (ascends ? strcmp(listed->key, token) : strcmp(token, listed->key)) <= 0)
            continue;
        if (json_array_size(page) == limit) {
            call_add_header(call->http, "X-Next-Token", listed[-1].key);
            break;
        }
        json_t *entry = search->is_for_snapshots ? e2b_describe_snapshot(listed->state)
                                                 : e2b_describe(call, listed->state, true);
        if (json_array_append_new(page, entry) < 0)
            return fail_memory(err);
    }
    return e2b_reply(call, TAKE(page), err);
}

static int list(E2bCall *call, bool is_for_snapshots, Error *err)
{
    CLEANUP(search_free) Search search = {call->http, is_for_snapshots};
    const char *after = call_query(call->http, "startedAfter");
    const char *limit = call_query(call->http, "limit");
    long most = limit ? strtol(limit, NULL, 10) : MAX_PAGE;
    if (most < 1)
        return fail(err, "request", "limit must be a number above zero");
    if (read_metadata(&search, err) < 0 || (after && read_time(after, &search.after_ms, err) < 0) ||
        served_each(call_site(call->http), consider, &search, err) < 0)
        return -1;
    return search.found.failed ? fail_memory(err)
                               : reply_with_page(call, &search, (size_t)MIN(most, MAX_PAGE), err);
}

int e2b_list(E2bCall *call, Error *err)
{
    return list(call, false, err);
}

int e2b_list_snapshots(E2bCall *call, Error *err)
{
    return list(call, true, err);
}
