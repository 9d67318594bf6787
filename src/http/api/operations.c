/* The routes that are rows of workspace/operations.c. */
#include "http/api/api.h"
#include "http/api/body.h"
#include "http/routes.h"
#include "http/served.h"
#include "workspace/handle.h"

/* An absolute path would be taken as one on the host, and ".." could probe for the workdir's. */
static int check_paths(const Strings *paths, Error *err)
{
    vec_each (each, paths) {
        const char *path = *each;
        if (!*path || *path == '/' || same(path, "..") || starts_with(path, "../") ||
            ends_with(path, "/..") || strstr(path, "/../"))
            return fail(err, "request", "\"%.200s\" must be relative to the workdir, without ..",
                        path);
    }
    return paths->failed ? fail_memory(err) : 0;
}

/*
 * A client can give only what the row names. So it never applies what is held back, and never over
 * the host's own edits: those are for a person to decide.
 */
static int read_request(HttpCall *call, const Operation *operation, const json_t *body,
                        Strings *words, json_t *arguments, Error *err)
{
    const char *word = call_part(call, "tag") ?: call_query(call, "path");
    const json_t *paths = json_object_get(body, "paths");
    if (word && !vec_push(words, word))
        return fail_memory(err);
    if (paths && body_texts(paths, "paths", words, err) < 0)
        return -1;
    int failed = json_object_set_new(arguments, "replace",
                                     json_boolean(same(operation->http.method, "PUT")));
    for (size_t i = 0; i < COUNT(operation->http.query); i++) {
        const char *name = operation->http.query[i];
        const char *value = name ? call_query(call, name) : NULL;
        if (value)
            failed |= json_object_set_new(arguments, name,
                                          same(value, "true") ? json_true() : json_exact(value));
    }
    if (failed)
        return fail_memory(err);
    return operation->traits & TAKES_PATHS ? check_paths(words, err) : 0;
}

typedef struct {
    HttpCall *call;
    const char *type; /* until the stream has begun */
} Stream;

/* It begins with the first piece, so that a failure before that still gets its own status. */
static int write_text(void *listener, const Buf *text, Error *err)
{
    Stream *stream = listener;
    if (stream->type)
        call_begin_stream(stream->call, TAKE(stream->type));
    return text->size ? call_stream(stream->call, text->data, text->size, err) : 0;
}

static int reply(Stream *stream, const Operation *operation, json_t *answer, Error *err)
{
    if (operation->http.type)
        return write_text(stream, &(Buf){0}, err);
    if (json_is_null(answer))
        return call_reply_nothing(stream->call);
    /* A list goes into an object, under the last word of the path. */
    const char *key = strrchr(operation->http.path, '/') + 1;
    return call_reply_json(
        stream->call, 200,
        json_is_array(answer) ? json_pack("{sO}", key, answer) : json_incref(answer), err);
}

int api_operation(HttpCall *call, Error *err)
{
    const Operation *operation = call_route(call)->operation;
    if (operation->traits & WRITES_HOST && !call_site(call)->settings.allow_apply) {
        fail(err, "ceiling", "this server's clients may not write changes to the host");
        return with_fix(err, "run `hutch apply` there, or start the server with --allow-apply");
    }
    const char *keys[] = {operation->traits & TAKES_PATHS ? "paths" : NULL, NULL};
    bool has_body =
        same(operation->http.method, "POST") && operation->traits & (TAKES_PATHS | WRITES_HOST);
    AUTO_JSON json_t *body = has_body ? body_with_keys(call, keys, err) : NULL;
    AUTO_JSON json_t *arguments = json_object();
    AUTO_VEC Strings words = {0};
    if ((has_body && !body) || read_request(call, operation, body, &words, arguments, err) < 0)
        return -1;
    AUTO_STORE Store *store = served_store(call, err);
    AUTO_SANDBOX Sandbox *workspace = store ? handle_attach(store, &(Strings){0}, err) : NULL;
    Stream stream = {call, operation->http.type};
    OperationCall asked = {workspace,
                           store,
                           words,
                           arguments,
                           .cancel_fd = call_cancel_fd(call),
                           .write = write_text,
                           .listener = &stream};
    AUTO_JSON json_t *answer = workspace ? operation_run(operation->name, &asked, err) : NULL;
    return answer ? reply(&stream, operation, answer, err) : -1;
}
