/* `hutch serve`: from the first connection to the end of draining. */
#pragma once

#include "http/site.h"

typedef struct HttpServer HttpServer;

/* Listens, and answers nobody yet. What the settings point to must outlive it. */
HttpServer *http_server_open(const Settings *settings, const Policy *policy, Error *err);
void http_server_close(HttpServer *server);

const Site *http_server_site(const HttpServer *server);
const char *http_server_url(const HttpServer *server);

/* Serves until a signal ends it, and then drains. After a failure, exit without closing it. */
int http_server_run(HttpServer *server, Error *err);
