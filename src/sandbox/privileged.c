#include "sandbox/privileged.h"

#include <sys/socket.h>

#include "backend/diagnose.h"
#include "base/tree.h"
#include "os/process.h"
#include "os/socket.h"
#include "os/spawn.h"
#include "os/subids.h"

static int send_json(int socket, PrivilegedFrame type, const json_t *value, const int *fds,
                     size_t fd_count)
{
    AUTO_BUF Buf body = {0};
    json_add(&body, value, false);
    errno = ENOMEM;
    return body.failed ? -1 : frame_send(socket, type, &body, fds, fd_count);
}

int privileged_enter(Error *err)
{
    if (subids_enter(err) == 0)
        return 0;
    diagnose(err);
    return -1;
}

int privileged_answer(PrivilegedFrame type, const json_t *value)
{
    return send_json(PRIVILEGED_FD, type, value, NULL, 0);
}

json_t *privileged_read(const Buf *body, Error *err)
{
    size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    return check_memory(json_loadb(buf_text(body), body->size, flags, NULL), err);
}

static int pass_on(const PrivilegedCall *call, const Frame *frame, Error *err)
{
    if (frame->head.type == PRIVILEGED_FAILED) {
        AUTO_JSON json_t *error = privileged_read(&frame->body, err);
        return error ? json_to_error(error, err) : -1;
    }
    if (frame->head.type == PRIVILEGED_NOTE && call->note)
        call->note(call->listener, buf_text(&frame->body));
    if (frame->head.type == PRIVILEGED_TEXT && call->write)
        return call->write(call->listener, &frame->body, err);
    return 0;
}

static json_t *listen_to(int socket, const PrivilegedCall *call, Error *err)
{
    for (;;) {
        AUTO_FRAME Frame frame = {0};
        if (frame_receive(socket, &frame, PRIVILEGED_MAX_FRAME, 0) < 0) {
            fail_errno(err, "hear from the process that works on the image's files");
            return NULL;
        }
        if (frame.head.type == PRIVILEGED_ANSWER)
            return privileged_read(&frame.body, err);
        if (pass_on(call, &frame, err) < 0)
            return NULL;
    }
}

/* It gets only the variables that decide whether a patch has colours. */
static pid_t start_child(int socket, Error *err)
{
    const char *argv[] = {PROGRAM_COMMAND, PRIVILEGED_COMMAND, NULL};
    const char *environment[] = {*(getenv("NO_COLOR") ?: "") ? "NO_COLOR=1" : "NO_COLOR=",
                                 same(getenv("TERM") ?: "", "dumb") ? "TERM=dumb" : "TERM=", NULL};
    int fds[] = {-1, -1, -1, [PRIVILEGED_FD] = socket};
    return program_spawn(PROGRAM_COMMAND, argv, environment, fds, COUNT(fds), err);
}

json_t *privileged_ask(const PrivilegedCall *call, Error *err)
{
    AUTO_JSON json_t *request = check_memory(call->request, err);
    int ends[2];
    if (!request)
        return NULL;
    if (socket_pair(SOCK_STREAM, ends) < 0) {
        fail_errno(err, "make a socket pair");
        return NULL;
    }
    AUTO_CLOSE int ours = ends[0];
    pid_t child = start_child(ends[1], err);
    close(ends[1]);
    if (child < 0)
        return NULL;
    if (send_json(ours, PRIVILEGED_REQUEST, request, call->fds, call->fd_count) < 0)
        shutdown(ours, SHUT_WR);
    json_t *answer = listen_to(ours, call, err);
    close_fd(&ours);
    process_reap(child);
    return answer;
}

int privileged_remove(int folder, const char *name, Error *err)
{
    if (tree_remove(folder, name) == 0)
        return 0;
    if (errno != EACCES && errno != EPERM)
        return fail_errno_as(err, "state", "remove %s", name);
    json_t *request = json_pack("{ss so}", "do", "remove", "name", json_exact(name));
    AUTO_JSON json_t *done = privileged_ask(&(PrivilegedCall){request, &folder, 1}, err);
    return done ? 0 : -1;
}
