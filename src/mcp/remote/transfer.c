#include "mcp/remote/transfer.h"

#include <strings.h>

#include "os/certificates.h"

#define SESSION_FIELD "mcp-session-id:"
#define EVENT_STREAM "text/event-stream"

enum {
    CONNECT_PATIENCE_S = 30,
};

static void end_head(Transfer *transfer)
{
    const char *type = NULL;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_TYPE, &type);
    if (transfer->status / 100 != 2)
        return;
    transfer->is_stream = type && strncasecmp(type, EVENT_STREAM, strlen(EVENT_STREAM)) == 0;
    transfer->opened(transfer->events.receiver);
}

static size_t take_header(char *data, size_t one UNUSED, size_t size, void *context)
{
    Transfer *transfer = context;
    AUTO_FREE char *line = strndup(data, size);
    if (!line)
        return 0;
    transfer->was_sent = true;
    line[strcspn(line, "\r\n")] = '\0';
    if (!line[0]) {
        end_head(transfer);
    } else if (strncasecmp(line, SESSION_FIELD, strlen(SESSION_FIELD)) == 0) {
        const char *value = line + strlen(SESSION_FIELD);
        buf_free(&transfer->session);
        buf_puts(&transfer->session, value + strspn(value, " \t"));
    }
    return size;
}

static size_t take_body(char *data, size_t one UNUSED, size_t size, void *context)
{
    Transfer *transfer = context;
    if (transfer->is_stream) {
        sse_feed(&transfer->events, data, size);
        return size;
    }
    buf_add(&transfer->body, data, size);
    transfer->too_large = transfer->body.size > transfer->events.limit || transfer->body.failed;
    return transfer->too_large ? 0 : size;
}

/* libcurl sends a request again when a connection that it reused ends without a reply. */
#if CURL_AT_LEAST_VERSION(7, 80, 0)
static int check_repeat(void *context, char *server UNUSED, char *client UNUSED,
                        int server_port UNUSED, int client_port UNUSED)
{
    Transfer *transfer = context;
    bool is_repeat = transfer->was_sent;
    transfer->was_sent = true;
    return is_repeat && transfer->only_once ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void prevent_repeats(Transfer *transfer)
{
    curl_easy_setopt(transfer->curl, CURLOPT_PREREQFUNCTION, check_repeat);
    curl_easy_setopt(transfer->curl, CURLOPT_PREREQDATA, transfer);
}
#else
static void prevent_repeats(Transfer *transfer)
{
    curl_easy_setopt(transfer->curl, CURLOPT_FRESH_CONNECT, (long)transfer->only_once);
}
#endif

static bool add_header(Transfer *transfer, const Buf *line)
{
    struct curl_slist *list =
        line->failed ? NULL : curl_slist_append(transfer->headers, line->data);
    transfer->headers = list ?: transfer->headers;
    return list;
}

/* For libcurl "Name:" takes a header of its own away, and "Name;" is one that is empty. */
static bool add_headers(Transfer *transfer, const json_t *headers)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)headers, name, value) {
        AUTO_BUF Buf line = {0};
        const char *text = json_string_value(value) ?: "";
        buf_printf(&line, "%s%s%s", name, text[0] ? ": " : ";", text);
        if (!add_header(transfer, &line))
            return false;
    }
    return add_header(transfer, &(Buf){.data = "Expect:"});
}

/* The libcurl in a wheel is for every distribution, and so knows of no certificates. */
static const char *missing_default_bundle(void)
{
    if (curl_version_info(CURLVERSION_NOW)->cainfo)
        return NULL;
    for (size_t at = 0; at < COUNT(system_bundles); at++)
        if (access(system_bundles[at], R_OK) == 0)
            return system_bundles[at];
    return NULL;
}

/* The curl command reads these variables, but its library does not. */
static void trust_as_told(CURL *curl)
{
    const char *file = getenv("CURL_CA_BUNDLE") ?: getenv("SSL_CERT_FILE") ?: missing_default_bundle();
    const char *folder = getenv("SSL_CERT_DIR");
    if (file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, file);
    if (folder)
        curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
}

static void configure(Transfer *transfer, const HttpRequest *request)
{
    CURL *curl = transfer->curl;
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hutch/" HUTCH_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_PATIENCE_S);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->problem);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    prevent_repeats(transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    trust_as_told(curl);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body->data);
    }
}

static void forget_reply(Transfer *transfer)
{
    sse_restart(&transfer->events);
    buf_free(&transfer->session);
    buf_free(&transfer->body);
    *transfer = (Transfer){.events = transfer->events, .opened = transfer->opened};
}

int transfer_start(Transfer *transfer, CURLM *pool, const HttpRequest *request, Error *err)
{
    forget_reply(transfer);
    transfer->pool = pool;
    transfer->only_once = request->only_once;
    transfer->curl = curl_easy_init();
    if (transfer->curl && add_headers(transfer, request->headers)) {
        configure(transfer, request);
        if (curl_easy_setopt(transfer->curl, CURLOPT_URL, request->url) == CURLE_OK &&
            curl_multi_add_handle(pool, transfer->curl) == CURLM_OK)
            return 0;
    }
    transfer_stop(transfer);
    return fail_memory(err);
}

void transfer_stop(Transfer *transfer)
{
    if (transfer->curl)
        curl_multi_remove_handle(transfer->pool, transfer->curl);
    curl_easy_cleanup(TAKE(transfer->curl));
    curl_slist_free_all(TAKE(transfer->headers));
}

void transfer_free(Transfer *transfer)
{
    transfer_stop(transfer);
    forget_reply(transfer);
    sse_free(&transfer->events);
}

static void describe_failure(const Transfer *transfer, CURLcode code, Error *err)
{
    const char *cause = transfer->problem[0] ? transfer->problem : curl_easy_strerror(code);
    if (transfer->too_large)
        fail(err, "too_large", "the message is larger than the limit of %zu bytes",
             transfer->events.limit);
    else if (code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_GOT_NOTHING)
        fail(err, "remote", "it closed the connection before it answered");
    else if (transfer->was_sent)
        fail(err, "remote", "the connection to it broke: %s", cause);
    else
        fail(err, "remote", "cannot connect to it: %s", cause);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        with_fix(err, "if a private authority signed its certificate, set SSL_CERT_FILE where the "
                      "workspace is made");
}

Transfer *transfer_next_ended(CURLM *pool, Error *failure)
{
    int left;
    const CURLMsg *news = curl_multi_info_read(pool, &left);
    if (!news)
        return NULL;
    char *owner = NULL;
    curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &owner);
    Transfer *transfer = (Transfer *)owner;
    *failure = (Error){0};
    if (news->data.result != CURLE_OK)
        describe_failure(transfer, news->data.result, failure);
    return transfer;
}

const char *transfer_redirection(const Transfer *transfer)
{
    const char *url = NULL;
    curl_easy_getinfo(transfer->curl, CURLINFO_REDIRECT_URL, &url);
    return url;
}

/* Adds scheme://host:port. */
static void add_origin(Buf *out, CURLU *url)
{
    static const struct {
        CURLUPart part;
        const char *then;
    } parts[] = {{CURLUPART_SCHEME, "://"}, {CURLUPART_HOST, ":"}, {CURLUPART_PORT, ""}};
    for (size_t index = 0; index < COUNT(parts); index++) {
        char *text = NULL;
        out->failed |= curl_url_get(url, parts[index].part, &text, CURLU_DEFAULT_PORT) != CURLUE_OK;
        buf_printf(out, "%s%s", text ?: "", parts[index].then);
        curl_free(text);
    }
}

static void url_release(CURLU **url)
{
    curl_url_cleanup(*url);
}

int url_follow(Buf *url, const char *reference, Error *err)
{
    CLEANUP(url_release) CURLU *parsed = curl_url();
    AUTO_BUF Buf before = {0};
    AUTO_BUF Buf after = {0};
    if (!parsed || curl_url_set(parsed, CURLUPART_URL, buf_text(url), 0) != CURLUE_OK)
        return fail(err, "remote", "its URL is not valid");
    add_origin(&before, parsed);
    if (curl_url_set(parsed, CURLUPART_URL, reference, 0) != CURLUE_OK)
        return fail(err, "remote", "it points to a URL that is not valid");
    add_origin(&after, parsed);
    if (before.failed || after.failed || strcasecmp(before.data, after.data) != 0) {
        fail(err, "remote", "it points to another server, %.300s", buf_text(&after));
        return with_fix(err, "if you trust that one, write it in \"url\"");
    }
    char *whole = NULL;
    if (curl_url_get(parsed, CURLUPART_URL, &whole, 0) != CURLUE_OK)
        return fail_memory(err);
    buf_free(url);
    buf_puts(url, whole);
    curl_free(whole);
    return url->failed ? fail_memory(err) : 0;
}
