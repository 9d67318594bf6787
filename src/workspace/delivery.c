#include "workspace/delivery.h"

#include <poll.h>
#include <sys/socket.h>

#include "backend/cgroup/home.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "workspace/environment.h"
#include "workspace/keyring.h"
#include "workspace/link.h"
#include "workspace/liveness.h"

enum {
    /* A try is lost only to a keeper that is ending, or that lost the race to start. */
    MAX_TRIES = 20,
    TRY_AGAIN = 1,
};

static int send_boot(int socket, const Handle *handle, const json_t *record, Error *err)
{
    AUTO_JSON json_t *boot =
        json_pack("{so so}", "credentials", environment_credentials(record, &handle->credentials),
                  "keys", keyring_for_keeper(handle, record));
    if (!boot)
        return fail_memory(err);
    AUTO_CLOSE int owner = handle->owner ? process_watch_token(handle->owner) : -1;
    if (handle->owner && owner < 0)
        return fail_errno(err, "watch the process that owns the workspace");
    /* If the keeper has ended, its last words are read with the next frame. */
    if (link_send(socket, LINK_BOOT, boot, &owner, owner >= 0) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        return fail_errno(err, "send a message to the new keeper");
    return 0;
}

/* Returns a connection to the new keeper, which has left our family by then. */
static int spawn_keeper(const Handle *handle, const Store *store, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    if (!record)
        return -1;
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    AUTO_VEC Strings environment = {0};
    environment_for_keeper(&environment);
    if (!vec_push(&environment, NULL))
        return fail_memory(err);
    cgroup_make_room();
    const char *argv[] = {"hutch", "keeper", store->state, store->name, NULL};
    int fds[] = {-1, -1, -1, [LINK_BOOT_FD] = theirs};
    pid_t pid = program_spawn(PROGRAM_COMMAND, argv, environment.items, fds, COUNT(fds), err);
    if (pid < 0)
        return -1;
    close_fd(&theirs);
    int sent = send_boot(ours, handle, record, err);
    process_reap(pid);
    return sent < 0 ? -1 : take_fd(&ours);
}

static int reach_keeper(const Handle *handle, bool if_running, Error *err)
{
    AUTO_STORE Store *store = store_open(handle->state, handle->name, err);
    if (!store)
        return -1;
    int socket = link_connect(store);
    if (socket >= 0)
        return socket;
    if (errno == EAGAIN) {
        fail(err, "frozen", "the workspace's keeper takes no connections");
        return with_fix(err, "hutch stop %s", store->name);
    }
    if (errno != ENOENT && errno != ECONNREFUSED)
        return fail_errno(err, "connect to the keeper in %s", store->path);
    if (if_running)
        return fail(err, "stopped", "the workspace is not running");
    return spawn_keeper(handle, store, err);
}

/* If the keeper has ended, its last words are read with the next frame. */
static int send_question(int socket, const Outgoing *question, Liveness *liveness, Error *err)
{
    for (size_t sent = 0;;) {
        int whole = frame_send_some(socket, question, &sent);
        if (whole < 0 && errno != EPIPE && errno != ECONNRESET)
            return fail_errno(err, "send a request to the keeper");
        if (whole != 0)
            return 0;
        if (liveness_wait(liveness, socket, POLLOUT, err) < 0)
            return -1;
    }
}

static int receive_reply(int socket, Frame *reply, Liveness *liveness, Error *err)
{
    for (int whole = 0; whole == 0;) {
        if (liveness_wait(liveness, socket, POLLIN, err) < 0)
            return -1;
        whole = frame_receive_some(socket, reply, REQUEST_MAX_SIZE);
        if (whole < 0)
            return errno == ECONNRESET ? TRY_AGAIN : fail_errno(err, "hear from the keeper");
    }
    return 0;
}

/* If we give up, a keeper that wakes later cannot say that it takes the request, and so drops it.
 */
static int hand_over(const Handle *handle, int socket, const Outgoing *question, Error *err)
{
    CLEANUP(liveness_end) Liveness liveness = liveness_begin_impatient(handle);
    AUTO_FRAME Frame reply = {0};
    int outcome = send_question(socket, question, &liveness, err)
                      ?: receive_reply(socket, &reply, &liveness, err);
    if (outcome != 0) {
        shutdown(socket, SHUT_RDWR);
        return outcome;
    }
    if (reply.head.type == LINK_TAKEN || reply.head.type == LINK_QUEUED)
        return 0;
    link_error(&reply, err);
    /* An older keeper cannot read a request that has data. */
    return same(err->code, "protocol") && !handle->owner
               ? with_fix(err, "hutch stop %s", handle->name)
               : -1;
}

int deliver(const Handle *handle, const Question *question, const Buf *message, Error *err)
{
    Outgoing frame = {LINK_ASK, message, question->fds, question->fd_count};
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        AUTO_CLOSE int socket = reach_keeper(handle, question->if_running, err);
        int outcome = socket < 0 ? -1 : hand_over(handle, socket, &frame, err);
        if (outcome != TRY_AGAIN)
            return outcome < 0 ? -1 : take_fd(&socket);
    }
    fail(err, "keeper", "the workspace's keeper ended %d times without taking a request",
         MAX_TRIES);
    return with_fix(err, "hutch doctor");
}
