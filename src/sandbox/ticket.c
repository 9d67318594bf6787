/* Handing a Ticket to another process. */
#include "sandbox/sandbox.h"

#include "base/pack.h"
#include "wire/protocol.h"

int ticket_send(int socket, uint32_t type, const Ticket *ticket)
{
    AUTO_BUF Buf profile = {0};
    json_add(&profile, ticket->profile, false);
    AUTO_BUF Buf body = {.failed = profile.failed};
    pack_text(&body, WIRE_VERSION);
    pack_bytes(&body, buf_text(&ticket->settings), ticket->settings.size);
    pack_text(&body, buf_text(&profile));

    const int doors[] = {ticket->door, ticket->monitor, ticket->relay};
    int sent[COUNT(doors)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT(doors); i++) {
        pack_number(&body, doors[i] >= 0);
        if (doors[i] >= 0)
            sent[count++] = doors[i];
    }
    return frame_send(socket, type, &body, sent, count);
}

int ticket_read(Frame *frame, Ticket *ticket, Error *err)
{
    Unpacker in = unpack_start(&frame->body);
    if (!same(unpack_text(&in) ?: "", WIRE_VERSION)) {
        fail(err, "installation", "the workspace is held open by another release of hutch");
        return with_fix(err, "stop it; the next call starts it again");
    }
    *ticket = TICKET_NONE;
    unpack_buf(&in, &ticket->settings);
    ticket->profile = json_loads(unpack_text(&in) ?: "", 0, NULL);

    int *doors[] = {&ticket->door, &ticket->monitor, &ticket->relay};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(doors); i++)
        if (unpack_number(&in))
            *doors[i] = frame_take_fd(frame, count++);
    if (count <= frame->fd_count && ticket->profile && !in.failed)
        return 0;
    ticket_drop(ticket);
    /* The kernel drops the descriptors that a process has no room for. */
    errno = count > frame->fd_count ? EMFILE : EBADMSG;
    return fail_errno(err, "connect to the workspace");
}

void ticket_drop(Ticket *ticket)
{
    close_fd(&ticket->door);
    close_fd(&ticket->relay);
    close_fd(&ticket->monitor);
    buf_free(&ticket->settings);
    json_decref(TAKE(ticket->profile));
}
