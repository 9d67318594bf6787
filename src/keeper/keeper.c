#include "keeper/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "keeper/server.h"
#include "keeper/services.h"
#include "keeper/setup.h"
#include "os/process.h"
#include "os/resident.h"
#include "os/wakeup.h"
#include "workspace/environment.h"
#include "workspace/keep.h"
#include "workspace/keyring.h"
#include "workspace/link.h"
#include "workspace/sources.h"

enum {
    /* After this a stop that something holds up becomes a crash, which loses no more. */
    STOP_PATIENCE_S = 300,
    ANOTHER_KEEPER = 1,
};

typedef struct {
    int owner; /* a process_watch for an unnamed workspace, else -1 */
    int life;  /* LOCK_KEEPER */
    int ready; /* LOCK_READY */
} KeeperFds;

/* One heap, and large blocks that go back to the system: most of a keeper's life is idle. */
static void spend_memory_sparingly(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
#endif
    heap_return_large_blocks(128 * KIB);
}

/* Only once the sandbox is open, since its commands inherit our limits. */
static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        best_effort(setrlimit(RLIMIT_NOFILE, &limit));
    }
}

static int read_record(KeeperSite *site, const json_t *credentials, Error *err)
{
    const Store *store = site->keeper.store;
    if (store_finish_reset(store, err) < 0 || !(site->record = record_read(store, err)) ||
        environment_enter(site->record, credentials, err) < 0)
        return -1;
    if (setenv("HUTCH_STATE_DIR", store->state, 1) < 0)
        return fail_memory(err);
    site->keeper.policy = record_policy(store, site->record, err);
    return site->keeper.policy ? 0 : -1;
}

/* Becomes the workspace's one keeper and starts the server, unless there is ANOTHER_KEEPER. */
static int become_keeper(KeeperSite *site, KeeperFds *fds, Error *err)
{
    const Store *store = site->keeper.store;
    AUTO_FRAME Frame frame = {0};
    if (frame_receive(LINK_BOOT_FD, &frame, REQUEST_MAX_SIZE, 0) < 0)
        return fail_errno(err, "hear from the client");
    AUTO_JSON json_t *boot = link_parse(buf_text(&frame.body), frame.body.size, err);
    fds->owner = process_watch_claim(frame_take_fd(&frame, 0));
    AUTO_UNLOCK int gate = boot ? store_lock(store, LOCK_GATE, err) : -1;
    if (gate < 0)
        return -1;
    AUTO_CLOSE int other = link_connect(store);
    if (other >= 0)
        return ANOTHER_KEEPER;
    /* This waits for a keeper that is ending. */
    fds->life = store_lock(store, LOCK_KEEPER, err);
    if (fds->life < 0 || read_record(site, json_object_get(boot, "credentials"), err) < 0)
        return -1;
    keyring_receive(json_object_get(boot, "keys"));
    keep_for_good(store);
    return server_start(site, LINK_BOOT_FD, fds->owner, err);
}

/* `started` counts the Services that must be stopped. */
static int start_workspace(KeeperSite *site, size_t *started, Error *err)
{
    Keeper *keeper = &site->keeper;
    if (sources_check(keeper->store, json_object_get(site->record, "sources"), err) < 0 ||
        !(keeper->sandbox = setup_and_open(site, err)))
        return -1;
    AUTO_CLOSE int hold = server_hold(keeper->sandbox, err);
    if (hold < 0)
        return -1;
    allow_many_descriptors();
    if (!(keeper->jobs = jobs_new(keeper->store, keeper->sandbox)))
        return fail_memory(err);
    for (; services[*started]; ++*started) {
        const Service *service = services[*started];
        if (service->start && service->start(keeper, &site->states[*started], err) < 0)
            return -1;
    }
    return 0;
}

static void await_end(const Sandbox *sandbox)
{
    struct pollfd watched[] = {{server_stop_fd(), POLLIN},
                               {sandbox_end_fd(sandbox), POLLIN},
                               {sandbox_monitor_end_fd(sandbox), POLLIN}};
    while (poll(watched, COUNT(watched), -1) < 0 && errno == EINTR)
        continue;
}

static void stop_workspace(KeeperSite *site, size_t started)
{
    alarm(STOP_PATIENCE_S);
    server_stop();
    if (site->keeper.sandbox)
        sandbox_stop(site->keeper.sandbox);
    server_drain();
    while (started-- > 0)
        if (services[started]->stop)
            services[started]->stop(site->states[started]);
    jobs_free(site->keeper.jobs);
    sandbox_close(site->keeper.sandbox);
    alarm(0);
}

static void keep(KeeperSite *site, KeeperFds *fds)
{
    const Store *store = site->keeper.store;
    size_t started = 0;
    Error err;
    bool running = start_workspace(site, &started, &err) == 0 &&
                   (fds->ready = store_lock(store, LOCK_READY, &err)) >= 0;
    server_ready(running ? NULL : &err);
    if (running)
        await_end(site->keeper.sandbox);
    store_unlock(&fds->ready);
    stop_workspace(site, started);
    if (is_readable(fds->owner))
        keep_or_remove(store, &err);
    /* Those who wait for our end need not wait for the kernel to take the process apart. */
    store_unlock(&fds->life);
    server_confirm_stop();
}

static int detach(Error *err)
{
    if (fcntl(LINK_BOOT_FD, F_SETFD, FD_CLOEXEC) < 0 || chdir("/") < 0)
        return fail_errno(err, "start the keeper");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pid_t child = fork();
    if (child > 0)
        _exit(0);
    return child < 0 ? fail_errno(err, "start the keeper") : 0;
}

int keeper_main(const char *state, const char *name)
{
    static KeeperSite site; /* threads may look at it until the process is gone */
    spend_memory_sparingly();
    Error err;
    KeeperFds fds = {-1, -1, -1};
    int outcome = detach(&err) < 0 || !(site.keeper.store = store_open(state, name, &err))
                      ? -1
                      : become_keeper(&site, &fds, &err);
    if (outcome < 0)
        link_send_error(LINK_BOOT_FD, &err);
    if (outcome == 0)
        keep(&site, &fds);
    return outcome < 0 ? EXIT_REFUSED : 0;
}
