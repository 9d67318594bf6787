/* What the server has done, in Prometheus's text format. Only libmicrohttpd's thread uses it. */
#pragma once

#include "http/routes.h"

typedef struct Metrics Metrics;

/* The status of a request whose client left before the reply, as nginx counts it. */
enum {
    STATUS_CLIENT_LEFT = 499
};

/* NULL if memory runs out. */
Metrics *metrics_new(void);
void metrics_free(Metrics *metrics);

/* `route` is NULL for a request that was refused before it had one. */
void metrics_count_request(Metrics *metrics, const HttpRoute *route, int status,
                           uint64_t duration_us);
void metrics_add_text(Buf *out, Site *site);
