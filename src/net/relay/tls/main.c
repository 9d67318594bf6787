/* hutch-relay-tls: the relay for a sandbox with secrets, or with rules for requests. */
#include "net/messages.h"
#include "net/relay/confine.h"
#include "net/relay/relay.h"
#include "net/relay/tls/authority.h"
#include "net/relay/tls/handshake.h"
#include "net/relay/tls/session.h"
#include "wire/frame.h"

/* The launch waits for this certificate. */
static int begin(Hub *hub)
{
    AUTO_BUF Buf certificate = {0};
    best_effort(confine_hide_memory());
    if (hub->predecessors > 0)
        return 0;
    if (authority_make(&hub->rules, RELAY_FD_KEY_IN, &certificate) < 0)
        return -1;
    return frame_send(RELAY_FD_OWNER, RELAY_AUTHORITY, &certificate, NULL, 0);
}

static int configure(Hub *hub, Unpacker *settings)
{
    if (keys_start(hub, settings, RELAY_FD_VAULT, sessions_resume) < 0)
        return -1;
    return handshakes_configure(settings, RELAY_FD_KEY_OUT);
}

int main(void)
{
    static const Inspector inspector = {begin, configure, session_start, session_release};
    return relay_main(&inspector);
}
