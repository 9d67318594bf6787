/* hutch's errors, in the forms that E2B's clients turn into their exceptions. */
#include "http/e2b/call.h"
#include "http/e2b/connect.h"
#include "http/problem.h"

typedef struct {
    int status;
    const char *connect_code;
} Verdict;

/* clang-format off */
static const struct {
    const char *code;
    int errnum; /* 0 for any */
    Verdict verdict;
} verdicts[] = {
    {"file", ENOENT, {404, "not_found"}},
    {"file", EEXIST, {409, "already_exists"}},
    {"file", EACCES, {403, "permission_denied"}},
    {"file", EPERM, {403, "permission_denied"}},
    {"file", EROFS, {403, "permission_denied"}},
    {"file", ENOSPC, {507, "resource_exhausted"}},
    {"file", EDQUOT, {507, "resource_exhausted"}},
    {"file", EFBIG, {507, "resource_exhausted"}},
    {"file", 0, {400, "invalid_argument"}},
    {"request", 0, {400, "invalid_argument"}},
    {"bad_request", 0, {400, "invalid_argument"}},
    {"bad_argument", 0, {400, "invalid_argument"}},
    {"no_user", 0, {400, "invalid_argument"}},
    {"unenforceable", 0, {501, "unimplemented"}},
    {"too_large", 0, {413, "invalid_argument"}},
    {"unauthorized", 0, {401, "unauthenticated"}},
    {"forbidden", 0, {403, "permission_denied"}},
    {"ceiling", 0, {403, "permission_denied"}},
    {"not_found", 0, {404, "not_found"}},
    {"no_notebook", 0, {404, "not_found"}},
    {"no_workspace", 0, {404, "not_found"}},
    {"conflict", 0, {409, "failed_precondition"}},
    {"too_many", 0, {429, "resource_exhausted"}},
    {"busy", 0, {429, "resource_exhausted"}},
    {"not_served", 0, {501, "unimplemented"}},
    {"unreachable", 0, {502, "unavailable"}},
    {"cancelled", 0, {503, "canceled"}},
    {"deadline", 0, {504, "deadline_exceeded"}},
};
/* clang-format on */

static Verdict verdict_on(Api api, const Error *err)
{
    /* Inside a sandbox, 404 is about a file or a process. */
    if (api != API_E2B && same(err->code, "no_workspace"))
        return (Verdict){502, "unavailable"};
    for (size_t i = 0; i < COUNT(verdicts); i++)
        if (same(verdicts[i].code, err->code) &&
            (!verdicts[i].errnum || verdicts[i].errnum == err->errnum))
            return verdicts[i].verdict;
    return (Verdict){problem_status(err), "internal"};
}

json_t *error_message(const Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_puts(&text, err->message);
    if (same(err->code, "unauthorized"))
        buf_puts(&text, " (fix: set E2B_API_KEY to the token of `hutch serve`)");
    else if (*err->fix)
        buf_printf(&text, " (fix: %s)", err->fix);
    return json_text(buf_text(&text));
}

json_t *error_describe(const Error *err)
{
    return json_pack("{si so}", "code", verdict_on(API_E2B, err).status, "message",
                     error_message(err));
}

static json_t *connect_error(const Error *err)
{
    return json_pack("{ss so}", "code", verdict_on(API_E2B_ENVD, err).connect_code, "message",
                     error_message(err));
}

static json_t *last_message(const Error *err)
{
    return json_pack("{so}", "error", connect_error(err));
}

void e2b_refuse(HttpCall *call, Api api, const Error *err)
{
    Error ignored;
    int status = verdict_on(api, err).status;
    const HttpRoute *route = call_route(call);
    bool is_rpc = route && route_is_rpc(route);
    /* They would try again for seconds, where only a full queue can pass by itself. */
    if (api == API_E2B && !same(err->code, "busy"))
        call_add_header(call, "Should-Retry", "false");
    if (is_rpc && call_is_connect_stream(call)) {
        /* Of a stream with any other status, TypeScript's client shows no message. */
        AUTO_BUF Buf body = {0};
        connect_add(&body, CONNECT_END, last_message(err));
        call_reply(call, 200, TYPE_CONNECT, &body, &ignored);
    } else if (is_rpc) {
        call_reply_json(call, status, connect_error(err), &ignored);
    } else {
        call_reply_json(call, status,
                        json_pack("{si so}", "code", status, "message", error_message(err)),
                        &ignored);
    }
}

bool e2b_end_stream(HttpCall *call, const Error *err)
{
    Error ignored;
    return route_is_rpc(call_route(call)) &&
           connect_send(call, CONNECT_END, last_message(err), &ignored) == 0;
}
