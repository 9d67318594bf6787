#include "http/server.h"
#include "os/resident.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "http/dispatch.h"
#include "http/listen.h"
#include "http/mcp/state.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/served.h"

enum {
    /* A cancelled command gets TERM and then KILL, and its last reply has to be sent. */
    CANCEL_PATIENCE_S = 8,
    FDS_FOR_A_WORKER = 16,
    LEAST_CONNECTIONS = 16,
};

/* Each SIGTERM, and the end of a stage's time, leads to the next. */
typedef enum {
    STAGE_SERVING,
    STAGE_DRAINING,
    STAGE_CANCELLING,
    STAGE_CLOSING,
    STAGE_STUCK,
} Stage;

static const int ending_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct HttpServer {
    Site site;
    Listening listening;
    char url[96];
    Stage stage;

    struct event_base *base;
    struct evhttp *http;
    Clients *clients;
    struct event *news;
    struct event *deadline;
    struct event *signals[COUNT(ending_signals)];
};

static void on_request(struct evhttp_request *request, void *context)
{
    HttpServer *server = context;
    dispatch_request(&server->site, server->clients, request);
}

static void on_news(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    HttpServer *server = context;
    dispatch_news(&server->site, server->clients);
}

static void on_next_stage(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    HttpServer *server = context;
    struct timeval patience = {.tv_sec = CANCEL_PATIENCE_S};
    server->stage = MIN(server->stage + 1, STAGE_STUCK);
    if (server->stage == STAGE_DRAINING) {
        uint64_t us = server->site.settings.drain_timeout_us;
        patience = (struct timeval){(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
        clients_drain(server->clients);
    }
    pool_cancel_all(server->site.pool, server->stage == STAGE_DRAINING);
    if (server->stage >= STAGE_CLOSING)
        clients_close_all(server->clients);
    evtimer_add(server->deadline, &patience);
}

/* Connections must never use up the descriptors that sandboxes need, so there may be fewer. */
static void budget_descriptors(Site *site)
{
    rlim_t reserve = 0;
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        reserve += pool_load(site->pool, lane).workers * FDS_FOR_A_WORKER;
    struct rlimit limit;
    uint64_t *connections = &site->settings.max_connections;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return;
    struct rlimit raised = {MIN(limit.rlim_max, *connections + reserve), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    rlim_t spare = limit.rlim_cur - MIN(reserve, limit.rlim_cur / 2);
    *connections = MIN(*connections, MAX(spare, LEAST_CONNECTIONS));
}

static int open_token(HttpServer *server, Error *err)
{
    Site *site = &server->site;
    if (site->settings.token_file)
        return token_from_file(&site->token, site->settings.token_file, err);
    const Listening *at = &server->listening;
    char name[sizeof at->address + sizeof at->port];
    bool is_usual = same(at->address, "127.0.0.1");
    snprintf(name, sizeof name, "%s%s%s", is_usual ? "" : at->address, is_usual ? "" : "-",
             at->port);
    return token_make(&site->token, name, err);
}

static int open_site(HttpServer *server, const Policy *policy, Error *err)
{
    Site *site = &server->site;
    if (listen_at(site->settings.listen, &server->listening, err) < 0 ||
        open_token(server, err) < 0 || !(site->pool = pool_new(&site->settings, err)))
        return -1;
    snprintf(server->url, sizeof server->url, "http://%s:%s", server->listening.address,
             server->listening.port);
    site->is_loopback = server->listening.is_loopback;
    site->metrics = metrics_new();
    site->mcp = mcp_state_new();
    if (!site->metrics || !site->mcp)
        return fail_memory(err);
    budget_descriptors(site);
    heap_return_large_blocks(MIB);
    return site_open(site, policy, err);
}

static int catch_signals(HttpServer *server, Error *err)
{
    for (size_t i = 0; i < COUNT(ending_signals); i++) {
        int number = ending_signals[i];
        if (number == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN)
            continue; /* under nohup */
        server->signals[i] = evsignal_new(server->base, number, on_next_stage, server);
        if (!server->signals[i] || event_add(server->signals[i], NULL) < 0)
            return fail_errno(err, "catch signals");
    }
    signal(SIGPIPE, SIG_IGN);
    return 0;
}

static int open_loop(HttpServer *server, Error *err)
{
    struct event_base *base = server->base = event_base_new();
    if (!base)
        return fail_errno(err, "make an event loop");
    server->http = evhttp_new(base);
    server->deadline = evtimer_new(base, on_next_stage, server);
    server->news =
        event_new(base, pool_news_fd(server->site.pool), EV_READ | EV_PERSIST, on_news, server);
    if (!server->http || !server->deadline || !server->news || event_add(server->news, NULL) < 0)
        return fail_memory(err);
    if (catch_signals(server, err) < 0)
        return -1;
    evhttp_set_allowed_methods(server->http, (ev_uint16_t)~EVHTTP_REQ_CONNECT);
    evhttp_set_default_content_type(server->http, NULL);
    evhttp_set_gencb(server->http, on_request, server);
    server->clients =
        clients_new(&server->site, base, server->http, take_fd(&server->listening.fd), err);
    return server->clients ? 0 : -1;
}

/* What it says is about clients' mistakes, and a full stderr must not stop the loop. */
static void ignore_log(int severity UNUSED, const char *message UNUSED)
{
}

HttpServer *http_server_open(const Settings *settings, const Policy *policy, Error *err)
{
    HttpServer *server = malloc(sizeof *server);
    if (!server) {
        fail_memory(err);
        return NULL;
    }
    *server = (HttpServer){.site.settings = *settings, .listening.fd = -1};
    event_set_log_callback(ignore_log);
    if (open_site(server, policy, err) == 0 && open_loop(server, err) == 0)
        return server;
    http_server_close(server);
    return NULL;
}

static void free_event(struct event *event)
{
    if (event)
        event_free(event);
}

void http_server_close(HttpServer *server)
{
    free_event(server->news);
    pool_free(server->site.pool);
    mcp_state_free(server->site.mcp);
    site_close(&server->site);
    token_close(&server->site.token);
    if (server->http)
        evhttp_free(server->http);
    clients_free(server->clients);
    free_event(server->deadline);
    for (size_t i = 0; i < COUNT(server->signals); i++)
        free_event(server->signals[i]);
    if (server->base)
        event_base_free(server->base);
    metrics_free(server->site.metrics);
    close_fd(&server->listening.fd);
    free(server);
}

const Site *http_server_site(const HttpServer *server)
{
    return &server->site;
}

const char *http_server_url(const HttpServer *server)
{
    return server->url;
}

int http_server_run(HttpServer *server, Error *err)
{
    while (server->stage == STAGE_SERVING || clients_count(server->clients) > 0 ||
           !pool_is_idle(server->site.pool)) {
        if (server->stage == STAGE_STUCK) {
            token_close(&server->site.token);
            return fail(err, "stuck", "some requests did not end when they were cancelled");
        }
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0)
            return fail_errno(err, "wait for events");
    }
    served_stop_all(&server->site);
    return 0;
}
