/* What the server says about itself. */
#include "http/api/api.h"
#include "http/metrics.h"

const char openapi_text[] = {
#include "http/openapi.json.h"
};
const size_t openapi_size = sizeof openapi_text;

int api_health(HttpCall *call, Error *err)
{
    json_t *health = json_pack("{ss ss ss}", "status", "ok", "nonce", call_site(call)->nonce,
                               "version", HUTCH_VERSION);
    return call_reply_json(call, 200, health, err);
}

int api_openapi(HttpCall *call, Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_add(&text, openapi_text, openapi_size);
    return call_reply(call, 200, TYPE_JSON, &text, err);
}

int api_metrics(HttpCall *call, Error *err)
{
    AUTO_BUF Buf text = {0};
    metrics_add_text(&text, call_site(call));
    return call_reply(call, 200, "text/plain; version=0.0.4; charset=utf-8", &text, err);
}
