/* The messages between host and init. */
#include "fuzz.h"

#include <fcntl.h>

#include "base/pack.h"
#include "sandbox/profile.h"
#include "wire/protocol.h"

/* Reads a frame as the receiver would, and sends what was understood. Returns whether it was. */
static bool echo(Frame *frame, int socket)
{
    while (frame->fd_count < 4)
        frame->fds[frame->fd_count++] = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (frame->head.type == MESSAGE_EXEC) {
        CLEANUP(exec_free) Exec exec;
        if (exec_read(frame, &exec) < 0)
            return false;
        INSIST(!exec.argv.items[exec.argv.count] && !exec.env.items[exec.env.count]);
        INSIST(exec.traits.adopt_pid > 0 || exec.argv.items[0]);
        return exec_send(socket, &exec) == 0;
    }
    if (frame->head.type == MESSAGE_FAILED) {
        Error err;
        failure_read(frame, &err);
        INSIST(!strchr(err.message, '\033') && !strchr(err.fix, '\033'));
        return false;
    }
    CLEANUP(setup_free) Setup setup = SETUP_EMPTY;
    if (frame->head.type == MESSAGE_SETUP)
        return setup_read(frame, &setup) == 0 && setup_send(socket, &setup) == 0;
    if (plan_read(frame, &setup) < 0)
        return false;
    vec_each (mount, &setup.mounts)
        INSIST(mount->kind < MOUNT_KINDS && *mount->target == '/' && mount->source);
    return plan_send(socket, &setup) == 0;
}

/* What is understood is sent in one way, so that a second trip changes nothing. */
static void check_round_trip(Frame *frame, int from, int to)
{
    AUTO_FRAME Frame once = {0};
    AUTO_FRAME Frame twice = {0};
    if (!echo(frame, from))
        return;
    INSIST(frame_receive_some(to, &once, WIRE_MAX_EXEC) == 1 && echo(&once, from));
    INSIST(frame_receive_some(to, &twice, WIRE_MAX_EXEC) == 1);
    INSIST(twice.head.type == frame->head.type && buf_equal(&once.body, &twice.body));
}

/* The first byte is the type, and the rest the body. */
TARGET(wire)
{
    AUTO_CLOSE int peer = -1;
    AUTO_CLOSE int socket = input_socket(input, &peer);
    AUTO_FRAME Frame frame = {0};
    while (frame_receive_some(socket, &frame, WIRE_MAX_REPLY) == 1) {
        INSIST(frame.body.size == frame.head.size && frame.body.size <= WIRE_MAX_REPLY);
        frame_clear(&frame);
    }
    frame_clear(&frame);
    if (input->size == 0)
        return;
    frame.head.type = (uint8_t)input->data[0];
    buf_add(&frame.body, input->data + 1, input->size - 1);
    check_round_trip(&frame, socket, peer);
}

/* What a keeper tells its clients of the sandbox. */
TARGET(ticket)
{
    AUTO_FRAME Frame frame = {0};
    pack_text(&frame.body, WIRE_VERSION);
    buf_add(&frame.body, input->data, input->size);
    Ticket ticket = TICKET_NONE;
    Error err;
    if (ticket_read(&frame, &ticket, &err) < 0)
        check_error(&err);
    ticket_drop(&ticket);

    buf_add(&ticket.settings, input->data, input->size);
    CLEANUP(profile_free) Profile profile = {0};
    if (profile_read(&profile, &ticket, &err) < 0)
        check_error(&err);
    else
        INSIST(profile.cwd);
    ticket_drop(&ticket);

    AUTO_JSON json_t *json = input_json(input);
    json_to_error(json, &err);
    AUTO_JSON json_t *again = json_from_error(&err);
    check_sendable(again);
}
