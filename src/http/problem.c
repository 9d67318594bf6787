#include "http/problem.h"

typedef struct {
    int status;
    const char *codes[10];
} Kind;

static const Kind kinds[] = {
    {400, {"bad_request", "usage"}},
    {401, {"unauthorized"}},
    {403, {"forbidden", "ceiling"}},
    {404, {"no_route", "no_workspace", "no_snapshot", "no_session", "no_image", "unknown_tool"}},
    {405, {"method"}},
    {406, {"not_acceptable"}},
    {409,
     {"exists", "conflict", "no_change", "no_undo", "not_cow", "stopped", "too_many", "limit",
      "file"}},
    {413, {"too_large"}},
    {422, {"request", "bad_name"}},
    {431, {"head_too_large"}},
    {501, {"not_served"}},
    {503, {"cancelled"}},
    {504, {"busy"}}, /* the only status on which verl tries again */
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
