#include "http/server.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include <event2/thread.h>

#include "http/dispatch.h"
#include "http/e2b/e2b.h"
#include "http/listen.h"
#include "http/mcp/state.h"
#include "http/metrics.h"
#include "http/pool.h"
#include "http/served.h"
#include "os/resident.h"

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

    struct MHD_Daemon *daemon;
    struct event_base *base;
    struct event *deadline;
    struct event *signals[COUNT(ending_signals)];
};

/* libmicrohttpd's thread may still hold the number, so on Linux only the port is closed. */
static void stop_listening(HttpServer *server)
{
    MHD_quiesce_daemon(server->daemon);
    if (shutdown(server->listening.fd, SHUT_RDWR) < 0)
        close_fd(&server->listening.fd);
}

static void on_next_stage(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    HttpServer *server = context;
    struct timeval patience = {.tv_sec = CANCEL_PATIENCE_S};
    server->stage = MIN(server->stage + 1, STAGE_STUCK);
    HOLDING(&server->site.lock);
    if (server->stage == STAGE_DRAINING) {
        uint64_t us = server->site.settings.drain_timeout_us;
        patience = (struct timeval){(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
        clients_drain(server->site.clients);
        stop_listening(server);
    }
    pool_cancel_all(server->site.pool, server->stage == STAGE_DRAINING);
    if (server->stage >= STAGE_CLOSING)
        clients_drop_all(server->site.clients);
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
        open_token(server, err) < 0)
        return -1;
    snprintf(server->url, sizeof server->url, "http://%s:%s", server->listening.address,
             server->listening.port);
    site->is_loopback = server->listening.is_loopback;
    site->metrics = metrics_new();
    site->mcp = mcp_state_new();
    site->pool = pool_new(site);
    if (!site->pool || !site->metrics || !site->mcp)
        return fail_memory(err);
    budget_descriptors(site);
    heap_return_large_blocks(MIB);
    return site_open(site, policy, err) ?: e2b_open(site, err);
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
    if (evthread_use_pthreads() < 0 || !(server->base = event_base_new()))
        return fail_errno(err, "make an event loop");
    server->deadline = evtimer_new(server->base, on_next_stage, server);
    server->site.clients = clients_new(&server->site, server->base);
    return server->deadline && server->site.clients ? catch_signals(server, err) : fail_memory(err);
}

HttpServer *http_server_open(const Settings *settings, const Policy *policy, Error *err)
{
    HttpServer *server = allocate(sizeof *server, err);
    if (!server)
        return NULL;
    *server = (HttpServer){.site = {.settings = *settings, .lock = PTHREAD_MUTEX_INITIALIZER},
                           .listening.fd = -1};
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
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    pool_free(server->site.pool);
    e2b_close(&server->site);
    mcp_state_free(server->site.mcp);
    site_close(&server->site);
    token_close(&server->site.token);
    clients_free(server->site.clients);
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

static bool has_drained(HttpServer *server)
{
    HOLDING(&server->site.lock);
    return clients_are_gone(server->site.clients) && pool_is_idle(server->site.pool);
}

int http_server_run(HttpServer *server, Error *err)
{
    if (!(server->daemon = dispatch_start(&server->site, server->listening.fd)))
        return fail_errno(err, "start the HTTP server");
    while (server->stage == STAGE_SERVING || !has_drained(server)) {
        if (server->stage == STAGE_STUCK) {
            token_close(&server->site.token);
            return fail(err, "stuck", "some requests did not end when they were cancelled");
        }
        if (event_base_loop(server->base, EVLOOP_ONCE) < 0)
            return fail_errno(err, "wait for events");
    }
    e2b_stop_timing(&server->site);
    served_stop_all(&server->site);
    return 0;
}
