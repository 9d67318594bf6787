#include "hutch/agent.h"

#include "base/export.h"
#include "mcp/gateway/client.h"
#include "mcp/gateway/config.h"

int hutch_gateway_add(hutch_sandbox *sandbox, const char *json, unsigned flags, hutch_error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_REPLACE, &err) < 0)
        return error_export(&err, error);
    AUTO_JSON json_t *servers = config_parse(json, strlen(json), "the configuration", &err);
    if (!servers)
        return error_export(&err, error);
    Addition addition = {.replace = flags & HUTCH_REPLACE};
    return gateway_add(sandbox, servers, &addition, &err) < 0 ? error_export(&err, error) : 0;
}

int hutch_gateway_remove(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    Error err;
    return export_status(gateway_remove(sandbox, name, &err), &err, error);
}

char *hutch_gateway_list(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    return export_json(gateway_list(sandbox, false, &err), &err, error);
}

char *hutch_gateway_tools(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *arguments = json_pack("{so}", "name", json_text(name));
    Question question = {REQUEST_GATEWAY_TOOLS, arguments};
    return export_json(workspace_ask(sandbox, &question, &err), &err, error);
}
