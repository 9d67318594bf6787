#include "workspace/builtin_call.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "os/wakeup.h"
#include "wire/stream.h"

enum {
    /* Another command could stop this one. That must not hold its caller for ever. */
    STALL_S = 300,
};

static int set_timeout(Command *command, uint64_t timeout_us, Error *err)
{
    return policy_store(command->options, OPT_TIMEOUT, (Value){.number = timeout_us}, err)
               ?: policy_store(command->options, OPT_CPU_TIME, (Value){0}, err)
               ?: policy_store(command->options, OPT_MEMORY, (Value){0}, err);
}

static Command *builtin_command(const BuiltinCall *builtin, const char *const *argv, int socket,
                                Error *err)
{
    AUTO_COMMAND Command *command = check_memory(command_new(argv), err);
    if (!command)
        return NULL;
    command->builtin = true;
    command->extra_fd = socket;
    command->cwd = builtin->cwd;
    if (command_set(command, "max_output", "8K", err) < 0 ||
        command_set(command, "merge_stderr", "true", err) < 0 ||
        (builtin->timeout_us && set_timeout(command, builtin->timeout_us, err) < 0))
        return NULL;
    return TAKE(command);
}

int builtin_call_start(BuiltinCall *builtin, Sandbox *sandbox, const char *const *argv,
                       const char *verb, const char *path, Error *err)
{
    snprintf(builtin->what, sizeof builtin->what, "%s %s", verb, path);
    int ends[2];
    if (socket_pair(SOCK_STREAM, ends) < 0)
        return fail_errno(err, "make a socket pair");
    builtin->socket = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    struct timeval stall = {.tv_sec = STALL_S};
    best_effort(setsockopt(builtin->socket, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall));
    best_effort(setsockopt(builtin->socket, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall));
    AUTO_COMMAND Command *command = builtin_command(builtin, argv, theirs, err);
    builtin->process = command ? process_start(sandbox, command, err) : NULL;
    return builtin->process ? 0 : -1;
}

static const Result *await_result(Process *process)
{
    uint64_t deadline = deadline_in_ms(STALL_S * 1000);
    const Result *result;
    while (!(result = hutch_process_wait(process, ms_until(deadline))) && ms_until(deadline) > 0)
        continue;
    return result;
}

static int fail_with(const BuiltinCall *builtin, int errnum, const char *where, Error *err)
{
    errno = errnum;
    fail_errno_as(err, "file", "%s%s%.500s", builtin->what, *where ? ", at " : "", where);
    if (errnum == EROFS)
        return with_fix(err, "use a path in the workdir, the home or /tmp");
    return -1;
}

int builtin_call_finish(BuiltinCall *builtin, int our_errno, Error *err)
{
    shutdown(builtin->socket, SHUT_RDWR);
    const Result *result = our_errno == EAGAIN ? NULL : await_result(builtin->process);
    if (!result)
        return fail_with(builtin, ETIMEDOUT, "", err);
    if (result->has_error) {
        *err = result->error;
        return -1;
    }
    if (result->status == STATUS_TIMEOUT)
        return fail(err, "limit", "cannot %s within %g s", builtin->what,
                    (double)builtin->timeout_us / 1e6);
    bool exited = result->status == STATUS_EXITED;
    bool cut_off = exited && (result->exit_code == EPIPE || result->exit_code == ECONNRESET);
    if (our_errno && (cut_off || (exited && result->exit_code == 0)))
        return fail_with(builtin, our_errno, "", err);
    if (exited && result->exit_code == ENODEV) {
        fail(err, "file", "cannot %s: it is not a regular file", builtin->what);
        err->errnum = EINVAL;
        return -1;
    }
    if (exited && result->exit_code == 0)
        return 0;
    if (exited)
        return fail_with(builtin, result->exit_code, buf_text(&result->output[0].kept), err);
    return fail_with(builtin, result->signal == SIGXFSZ ? EFBIG : ECANCELED, "", err);
}

int builtin_call_exchange(BuiltinCall *builtin, const Buf *input, Buf *out, size_t limit,
                          Error *err)
{
    int socket = builtin->socket;
    if (input && stream_write(socket, input->data, input->size) < 0)
        return builtin_call_finish(builtin, errno, err);
    shutdown(socket, SHUT_WR);
    if (builtin->cancel_fd >= 0 &&
        wait_readable(socket, builtin->cancel_fd, STALL_S * 1000) & WAIT_CANCELLED)
        return fail(err, "cancelled", "the call was cancelled");
    AUTO_BUF Buf unused = {0};
    return builtin_call_finish(builtin, read_all(socket, out ?: &unused, limit) < 0 ? errno : 0,
                               err);
}

int builtin_call_run(Sandbox *sandbox, const char *const *argv, const char *verb, const char *path,
                     Buf *out, size_t limit, Error *err)
{
    AUTO_BUILTIN_CALL BuiltinCall builtin = BUILTIN_CALL;
    if (builtin_call_start(&builtin, sandbox, argv, verb, path, err) < 0)
        return -1;
    return builtin_call_exchange(&builtin, NULL, out, limit, err);
}
