#include "http/problem.h"

#include "base/json.h"

typedef struct {
    int status;
    const char *phrase;
    const char *codes[10];
} Kind;

static const Kind kinds[] = {
    {400, "Bad Request", {"bad_request", "usage"}},
    {401, "Unauthorized", {"unauthorized"}},
    {403, "Forbidden", {"forbidden", "ceiling"}},
    {404, "Not Found", {"no_route", "no_workspace", "no_snapshot", "no_session", "unknown_tool"}},
    {405, "Method Not Allowed", {"method"}},
    {406, "Not Acceptable", {"not_acceptable"}},
    {409,
     "Conflict",
     {"exists", "conflict", "no_change", "no_undo", "not_cow", "stopped", "too_many", "limit",
      "file"}},
    {413, "Content Too Large", {"too_large"}},
    {422, "Unprocessable Content", {"request", "bad_name"}},
    {431, "Request Header Fields Too Large", {"head_too_large"}},
    {503, "Service Unavailable", {"cancelled"}},
    {504, "Gateway Timeout", {"busy"}}, /* the only status on which verl tries again */
};

int problem_status(const Error *err)
{
    if (same(err->code, "file") && err->errnum == ENOENT)
        return 404;
    if (same(err->code, "file") &&
        (err->errnum == EACCES || err->errnum == EPERM || err->errnum == EROFS))
        return 403;
    for (const Kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        for (const char *const *code = kind->codes; *code; code++)
            if (same(*code, err->code))
                return kind->status;
    return 500;
}

const char *status_phrase(int status)
{
    for (const Kind *kind = kinds; kind < kinds + COUNT(kinds); kind++)
        if (kind->status == status)
            return kind->phrase;
    return NULL;
}

void problem_add_body(Buf *out, const Error *err)
{
    AUTO_JSON json_t *body = json_pack("{so}", "error", json_from_error(err));
    if (body)
        json_add(out, body, false);
    buf_putc(out, '\n');
}

void problem_add_reply(Buf *out, const Error *err)
{
    AUTO_BUF Buf body = {0};
    problem_add_body(&body, err);
    int status = problem_status(err);
    buf_printf(out, "HTTP/1.1 %d %s\r\n", status, status_phrase(status) ?: "Error");
    if (status == 401)
        buf_puts(out, "WWW-Authenticate: " CHALLENGE_BEARER "\r\n"
                      "WWW-Authenticate: " CHALLENGE_BASIC "\r\n");
    if (status == 504)
        buf_puts(out, "Retry-After: 1\r\n");
    buf_printf(out, "Content-Type: application/json\r\nContent-Length: %zu\r\n", body.size);
    buf_printf(out, "Connection: close\r\n\r\n%s", buf_text(&body));
}
