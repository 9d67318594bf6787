/* How the functions of hutch/agent.h hand over their outcome. */
#pragma once

#include "base/json.h"

static inline int export_status(int status, const Error *err, hutch_error **error)
{
    return status < 0 ? error_export(err, error) : 0;
}

static inline char *export_text(char *text, const Error *err, hutch_error **error)
{
    if (!text)
        error_export(err, error);
    return text;
}

/* Takes the value, which is NULL if `err` has been filled in. */
static inline char *export_json(json_t *value, Error *err, hutch_error **error)
{
    if (!value)
        return export_text(NULL, err, error);
    AUTO_BUF Buf text = {0};
    json_add(&text, value, false);
    json_decref(value);
    fail_memory(err);
    return export_text(buf_take(&text), err, error);
}
