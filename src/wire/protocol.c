#include "wire/protocol.h"

#include "base/pack.h"

static int malformed(void)
{
    errno = EBADMSG;
    return -1;
}

static void pack_mount(Buf *out, const Mount *mount)
{
    pack_number(out, mount->kind);
    pack_number(out, mount->flags);
    pack_number(out, mount->size);
    pack_number(out, mount->mode);
    pack_text(out, mount->target);
    pack_number(out, mount->binary_size > 0);
    if (mount->binary_size > 0)
        pack_bytes(out, mount->source, mount->binary_size);
    else
        pack_text(out, mount->source);
    pack_text(out, mount->layers);
}

static Mount unpack_mount(Unpacker *in)
{
    Mount mount = {0};
    uint64_t kind = unpack_number(in);
    mount.kind = kind < MOUNT_KINDS ? (MountKind)kind : MOUNT_HIDE;
    mount.flags = (unsigned)unpack_number(in);
    mount.size = unpack_number(in);
    mount.mode = (unsigned)unpack_number(in);
    mount.target = unpack_text(in);
    bool is_binary = unpack_number(in);
    mount.source = (is_binary ? unpack_span(in, &mount.binary_size) : unpack_text(in)) ?: "";
    in->failed |= is_binary && (mount.kind != MOUNT_FILE || mount.binary_size == 0);
    mount.layers = unpack_text(in);
    in->failed |= kind >= MOUNT_KINDS || !mount.target || *mount.target != '/';
    return mount;
}

int setup_send(int socket, const Setup *setup)
{
    Buf body = {.data = (char *)&setup->traits, .size = sizeof setup->traits};
    return frame_send(socket, MESSAGE_SETUP, &body, (int[]){setup->door, setup->owner}, 2);
}

int setup_read(Frame *frame, Setup *setup)
{
    *setup = SETUP_EMPTY;
    setup->door = frame_take_fd(frame, 0);
    setup->owner = frame_take_fd(frame, 1);
    if (frame->head.type != MESSAGE_SETUP || setup->owner < 0)
        return malformed();
    if (message_read(frame, &setup->traits, sizeof setup->traits) < 0)
        return -1;
    return setup->traits.image_ids > IMAGE_SUBORDINATE_IDS ? malformed() : 0;
}

void plan_pack(Buf *out, const Setup *setup)
{
    pack_text(out, setup->scratch);
    pack_bytes(out, buf_text(&setup->network), setup->network.size);
    pack_bytes(out, buf_text(&setup->host_ports), setup->host_ports.size);
    pack_number(out, setup->mounts.count);
    vec_each (mount, &setup->mounts)
        pack_mount(out, mount);
}

int plan_send(int socket, const Setup *setup)
{
    AUTO_BUF Buf own = {0};
    if (!setup->packed.size)
        plan_pack(&own, setup);
    const Buf *body = setup->packed.size ? &setup->packed : &own;
    return frame_send(socket, MESSAGE_PLAN, body, &setup->network_link, setup->network_link >= 0);
}

int plan_read(Frame *frame, Setup *setup)
{
    Unpacker in = unpack_start(&frame->body);
    setup->network_link = frame_take_fd(frame, 0);
    setup->scratch = unpack_text(&in);
    unpack_buf(&in, &setup->network);
    unpack_buf(&in, &setup->host_ports);
    for (uint64_t left = unpack_number(&in); left > 0 && !in.failed; left--)
        in.failed |= !vec_push(&setup->mounts, unpack_mount(&in));
    return frame->head.type != MESSAGE_PLAN || in.failed ? malformed() : 0;
}

void setup_free(Setup *setup)
{
    vec_free(&setup->mounts);
    buf_free(&setup->network);
    buf_free(&setup->host_ports);
    buf_free(&setup->packed);
    close_fd(&setup->door);
    close_fd(&setup->owner);
    close_fd(&setup->network_link);
}

static bool carries_fd(const Exec *exec, size_t index)
{
    return index < 3 ? exec->traits.streams[index] == STREAM_FD : exec->traits.has_extra;
}

int exec_send(int socket, const Exec *exec)
{
    AUTO_BUF Buf body = {0};
    pack_bytes(&body, &exec->traits, sizeof exec->traits);
    pack_text(&body, exec->cwd);
    pack_text(&body, exec->user);
    pack_texts(&body, &exec->argv);
    pack_texts(&body, &exec->env);
    pack_bytes(&body, exec->bundle ?: "", exec->bundle_size);
    if (body.size > WIRE_MAX_EXEC) {
        errno = E2BIG;
        return -1;
    }
    int fds[COUNT(exec->fds) + CGROUP_FILES];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(exec->fds); i++)
        if (carries_fd(exec, i))
            fds[count++] = exec->fds[i];
    for (size_t i = 0; i < CGROUP_FILES && exec->traits.has_cgroup; i++)
        fds[count++] = exec->cgroup[i];
    return frame_send(socket, MESSAGE_EXEC, &body, fds, count);
}

int exec_read(Frame *frame, Exec *exec)
{
    *exec = (Exec){0};
    Unpacker in = unpack_start(&frame->body);
    unpack_bytes(&in, &exec->traits, sizeof exec->traits);
    exec->cwd = unpack_text(&in);
    exec->user = unpack_text(&in);
    unpack_texts(&in, &exec->argv);
    unpack_texts(&in, &exec->env);
    exec->bundle = unpack_span(&in, &exec->bundle_size);
    size_t taken = 0;
    for (size_t i = 0; i < COUNT(exec->fds); i++) {
        exec->fds[i] = carries_fd(exec, i) ? frame_take_fd(frame, taken++) : -1;
        in.failed |= carries_fd(exec, i) && exec->fds[i] < 0;
    }
    for (size_t i = 0; i < CGROUP_FILES && exec->traits.has_cgroup; i++) {
        exec->cgroup[i] = frame_take_fd(frame, taken++);
        in.failed |= exec->cgroup[i] < 0;
    }
    bool has_program = exec->argv.count > 0 || exec->traits.adopt_pid > 0;
    return in.failed || !exec->cwd || !has_program ? malformed() : 0;
}

void exec_free(Exec *exec)
{
    vec_free(&exec->argv);
    vec_free(&exec->env);
    for (size_t i = 0; i < COUNT(exec->fds); i++)
        close_fd(&exec->fds[i]);
    for (size_t i = 0; i < CGROUP_FILES && exec->traits.has_cgroup; i++)
        close_fd(&exec->cgroup[i]);
}

int message_send(int socket, MessageType type, const void *data, size_t size, int fd)
{
    Buf body = {.data = (char *)data, .size = size};
    return frame_send(socket, type, &body, &fd, fd >= 0);
}

int message_read(const Frame *frame, void *data, size_t size)
{
    if (frame->body.size != size)
        return malformed();
    memcpy(data, buf_text(&frame->body), size);
    return 0;
}

int failure_send(int socket, const Error *err)
{
    AUTO_BUF Buf body = {0};
    pack_number(&body, (uint64_t)err->errnum);
    pack_text(&body, err->code);
    pack_text(&body, err->message);
    pack_text(&body, err->fix);
    return frame_send(socket, MESSAGE_FAILED, &body, NULL, 0);
}

int failure_read(const Frame *frame, Error *err)
{
    Unpacker in = unpack_start(&frame->body);
    int errnum = (int)unpack_number(&in);
    const char *code = unpack_text(&in);
    const char *message = unpack_text(&in);
    const char *fix = unpack_text(&in);
    if (frame->head.type != MESSAGE_FAILED || !code || !message || !fix)
        return fail(err, "protocol", "the sandbox's init sent a message that makes no sense");
    error_set(err, 0, code, "%s", message);
    err->errnum = errnum;
    return with_fix(err, "%s", fix);
}
