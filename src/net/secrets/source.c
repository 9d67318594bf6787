#include "net/secrets/source.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"
#include "net/messages.h"
#include "os/process.h"
#include "os/spawn.h"
#include "os/wakeup.h"
#include "policy/profile/login.h"

#define SPACES " \t\r\n"

enum {
    /* A shorter one would turn up by chance in replies, and be replaced there. */
    MIN_VALUE = 6,
    MAX_BYTES = 4 * SECRET_MAX_VALUE,
    COMMAND_SECONDS = 30,
};

void secret_wipe(Buf *value)
{
    for (volatile char *at = value->data; at && at < value->data + value->size; at++)
        *at = '\0';
    buf_free(value);
}

static int check_value(const char *name, const Buf *value, Error *err)
{
    const char *text = buf_text(value);
    const char *assignment = starts_with(text, "export ") ? text + strlen("export ") : text;
    if (value->size < MIN_VALUE || value->size > SECRET_MAX_VALUE)
        return fail(err, "policy", "its value must have from %d to %d bytes, and has %zu",
                    MIN_VALUE, SECRET_MAX_VALUE, value->size);
    if (strpbrk(text, "\r\n")) {
        fail(err, "policy", "its value has more than one line, and cannot go into a header");
        return with_fix(err, "leave the value alone, without comments or other settings");
    }
    if ((starts_with(assignment, name) && assignment[strlen(name)] == '=') ||
        (strchr("\"'", *text) && text[value->size - 1] == *text)) {
        fail(err, "policy", "its value starts with %s= or stands in quotes", name);
        return with_fix(err, "leave the value alone, as the server is to get it");
    }
    for (size_t at = 0; at < value->size; at++)
        if (text[at] < ' ' || text[at] > '~')
            return fail(err, "policy", "byte %zu of its value is not printable ASCII", at + 1);
    return 0;
}

int source_clean(const char *name, const Buf *bytes, Buf *value, Error *err)
{
    AUTO_WIPE Buf text = {0};
    if (!text_add_decoded(&text, buf_text(bytes), bytes->size))
        return fail(err, "policy", "its value is damaged UTF-16");
    size_t start = strspn(buf_text(&text), SPACES);
    size_t end = text.size;
    while (end > start && text.data[end - 1] && strchr(SPACES, text.data[end - 1]))
        end--;
    buf_add(value, buf_text(&text) + start, end - start);
    return bytes->failed || text.failed || value->failed ? fail_memory(err)
                                                         : check_value(name, value, err);
}

/* Returns false if the time runs out first, or if there is too much. */
static bool read_output(int fd, int cancel_fd, uint64_t deadline_us, Buf *out)
{
    while (out->size <= MAX_BYTES &&
           wait_readable(fd, cancel_fd, ms_until(deadline_us)) == WAIT_READY) {
        char *room = buf_room(out, MAX_BYTES);
        ssize_t count = room ? read(fd, room, MAX_BYTES) : 0;
        if (count == 0 || (count < 0 && errno != EINTR))
            return count == 0;
        buf_resize(out, out->size + MAX(count, 0));
    }
    return false;
}

/* It starts in "/", since the current folder is usually one that the sandbox writes. */
static int run_command(const Secrets *secrets, const SecretSource *secret, int cancel_fd, Buf *out,
                       Error *err)
{
    int ends[2];
    if (pipe_make(ends) < 0)
        return fail_errno(err, "make a pipe");
    AUTO_CLOSE int output = ends[0];
    const char *const argv[] = {"sh", "-c", "cd / && eval \"$1\"", "sh", secret->source, NULL};
    pid_t pid = spawn_path("/bin/sh", argv, secrets->environment, (int[]){-1, ends[1], -1}, 3, err);
    close(ends[1]);
    if (pid < 0)
        return -1;

    AUTO_CLOSE int watch = process_watch(pid);
    uint64_t deadline_us = deadline_in_ms(COMMAND_SECONDS * 1000);
    bool has_ended =
        read_output(output, cancel_fd, deadline_us, out) &&
        (watch < 0 || wait_readable(watch, cancel_fd, ms_until(deadline_us)) & WAIT_READY);
    if (!has_ended)
        kill(-pid, SIGKILL);
    int status = process_reap(pid);
    if (has_ended && status == 0)
        return 0;
    if (out->size > MAX_BYTES)
        fail(err, "policy", "its command printed more than %d bytes", MAX_BYTES);
    else if (!has_ended)
        fail(err, "policy", "its command did not end within %d s", COMMAND_SECONDS);
    else
        fail(err, "policy", "its command ended with status %d",
             WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return with_fix(err, "run it yourself in /, with no input, to see why");
}

static int read_bytes(const Secrets *secrets, const SecretSource *secret, int cancel_fd, Buf *out,
                      Error *err)
{
    if (secret->kind == SOURCE_COMMAND)
        return run_command(secrets, secret, cancel_fd, out, err);
    if (secret->field)
        return login_read(secret->source, secret->field, out, err);
    if (secret->kind == SOURCE_VARIABLE)
        buf_puts(out, secret->value ?: "");
    else if (read_file_at(AT_FDCWD, secret->source, out, MAX_BYTES) < 0)
        return errno == EINVAL ? fail(err, "policy", "%s is not a regular file", secret->source)
                               : fail_errno_as(err, "policy", "read %s", secret->source);
    return 0;
}

int source_read(const Secrets *secrets, const SecretSource *secret, int cancel_fd, Buf *value,
                Error *err)
{
    AUTO_WIPE Buf bytes = {0};
    if (read_bytes(secrets, secret, cancel_fd, &bytes, err) < 0 ||
        source_clean(secret->name, &bytes, value, err) < 0)
        return with_context(err, "--secret %s", secret->name);
    return 0;
}
