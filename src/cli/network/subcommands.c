#include "cli/network/allow.h"
#include "net/messages.h"
#include "net/relay/relay.h"

static int run_relay(const Arguments *arguments UNUSED, Error *err)
{
    return relay_main(err);
}

static const Subcommand relay = {.name = RELAY_SUBCOMMAND, .usage = "", .run = run_relay};

const Subcommand *const network_subcommands[] = {&allow_subcommand, &relay, NULL};
