#include "backend/probe.h"

#include "backend/diagnose.h"

json_t *check_json(const char *name, bool required, const char *detail, const Error *failure)
{
    Diagnosis found = failure ? diagnosis_of(failure) : (Diagnosis){0};
    /* A launch's Error has been diagnosed already. */
    if (failure && failure->fix[0])
        found.fix = failure->fix;
    return json_pack("{ss sb sb so so so}", "name", name, "ok", !failure, "required", required,
                     "detail", json_text(failure ? failure->message : detail), "cause",
                     json_text(found.cause), "fix", json_text(found.fix));
}
