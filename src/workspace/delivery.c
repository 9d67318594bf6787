#include "workspace/delivery.h"

#include <poll.h>
#include <sys/socket.h>

#include "backend/cgroup/home.h"
#include "base/pack.h"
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

/* `store` is NULL unless the caller has it open. */
static int reach_keeper(const Handle *handle, const Store *store, bool if_running, Error *err)
{
    AUTO_STORE Store *opened = store ? NULL : store_open(handle->state, handle->name, err);
    if (!(store = store ?: opened))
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

/* The socket is shut down on giving up, so that a keeper that wakes later drops the request. */
static int exchange(const Handle *handle, int socket, const Outgoing *question, Frame *reply,
                    Error *err)
{
    CLEANUP(liveness_end) Liveness liveness = liveness_begin_impatient(handle);
    int outcome = send_question(socket, question, &liveness, err)
                      ?: receive_reply(socket, reply, &liveness, err);
    if (outcome != 0)
        shutdown(socket, SHUT_RDWR);
    return outcome;
}

static int fail_to_reach(Error *err)
{
    fail(err, "keeper", "the workspace's keeper ended %d times without taking a request",
         MAX_TRIES);
    return with_fix(err, "hutch doctor");
}

static int hand_over(const Handle *handle, int socket, const Outgoing *question, Error *err)
{
    AUTO_FRAME Frame reply = {0};
    int outcome = exchange(handle, socket, question, &reply, err);
    if (outcome != 0)
        return outcome;
    if (reply.head.type == LINK_TAKEN || reply.head.type == LINK_QUEUED)
        return 0;
    link_error(&reply, err);
    /* An older keeper cannot read a request that has data. */
    return same(err->code, "protocol") && !handle->owner
               ? with_fix(err, "hutch stop %s", handle->name)
               : -1;
}

int deliver(const Handle *handle, bool if_running, const Buf *message, Error *err)
{
    Outgoing frame = {LINK_ASK, message};
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        AUTO_CLOSE int socket = reach_keeper(handle, NULL, if_running, err);
        int outcome = socket < 0 ? -1 : hand_over(handle, socket, &frame, err);
        if (outcome != TRY_AGAIN)
            return outcome < 0 ? -1 : take_fd(&socket);
    }
    return fail_to_reach(err);
}

static int read_ticket(Handle *handle, Frame *reply, Error *err)
{
    Ticket *ticket = &handle->ticket;
    if (ticket_read(reply, ticket, err) < 0)
        return -1;
    Unpacker in = unpack_start(&ticket->settings);
    const char *workdir = unpack_text(&in);
    if (workdir && !handle->workdir)
        handle->workdir = arena_copy(&handle->arena, workdir);
    buf_drop_front(&ticket->settings, ticket->settings.size - (size_t)(in.end - in.at));
    return handle->arena.failed ? fail_memory(err) : 0;
}

int fetch_ticket(Handle *handle, const Store *store, Error *err)
{
    handle->has_asked_for_ticket = true;
    AUTO_CLOSE int socket = reach_keeper(handle, store, true, err);
    if (socket < 0)
        return same(err->code, "stopped") ? TRY_AGAIN : -1;
    AUTO_FRAME Frame reply = {0};
    Buf version = {LINK_VERSION, strlen(LINK_VERSION)};
    int outcome = exchange(handle, socket, &(Outgoing){LINK_TICKET, &version}, &reply, err);
    if (outcome != 0)
        return outcome;
    if (reply.head.type == LINK_TICKET)
        return read_ticket(handle, &reply, err);
    if (reply.head.type == LINK_ERROR)
        return link_error(&reply, err);
    fail(err, "version", "the workspace is kept open by another version of hutch");
    return with_fix(err, "hutch stop %s", handle->name);
}

/*
 * The request "start" does all that is slow: it starts a keeper, waits for set-up, and replaces a
 * keeper whose sandbox has ended. A Handle that comes back has found just that, so it begins there.
 */
int take_ticket(Handle *handle, Ticket *ticket, Error *err)
{
    for (int tries = 0; handle->ticket.door < 0; tries++) {
        if (tries == MAX_TRIES)
            return fail_to_reach(err);
        AUTO_BUF Buf answer = {0};
        if ((handle->has_asked_for_ticket &&
             workspace_ask_text(handle->sandbox, &(Question){"start"}, &answer, err) < 0) ||
            fetch_ticket(handle, NULL, err) < 0)
            return -1;
    }
    *ticket = handle->ticket;
    handle->ticket = TICKET_NONE;
    return 0;
}
