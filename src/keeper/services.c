/* The list of Services, and the requests that start a workspace and attach to it. */
#include "keeper/services.h"

#include <fcntl.h>

#include "keeper/agent.h"
#include "keeper/changes.h"
#include "keeper/steps.h"
#include "keeper/tools.h"
#include "workspace/keyring.h"

static json_t *serve_start(OperationCall *call UNUSED, Error *err UNUSED)
{
    return json_object();
}

static json_t *serve_verify(OperationCall *call, Error *err UNUSED)
{
    return json_boolean(steps_products_work(call->keeper->sandbox, call->keeper->policy));
}

static json_t *serve_connect(OperationCall *call, Error *err)
{
    const Ticket *ticket = sandbox_ticket(call->keeper->sandbox);
    const int doors[] = {ticket->door, ticket->monitor, ticket->relay};
    for (size_t i = 0; i < COUNT(doors); i++) {
        if (doors[i] < 0)
            continue;
        int copy = fcntl(doors[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            fail_errno(err, "hand over the workspace's door");
            return NULL;
        }
        call->answer_fds[call->answer_fd_count++] = copy;
    }
    return json_incref(ticket->profile);
}

static json_t *serve_keyring(OperationCall *call, Error *err UNUSED)
{
    keyring_receive(call->arguments);
    return json_true();
}

static const Service core_service = {.handlers = (const Handler[]){{REQUEST_KEYRING, serve_keyring},
                                                                   {"start", serve_start},
                                                                   {"verify", serve_verify},
                                                                   {"connect", serve_connect},
                                                                   {0}}};

const Service *const services[] = {
    &core_service,    &network_service, &tools_service, &changes_service,
    &context_service, &gateway_service, NULL,
};
