#include "http/routes.h"

#include "http/api/api.h"
#include "http/e2b/e2b.h"

#define WORKSPACE "/v1/workspaces/{name}"

static const HttpRoute own_routes[] = {
    {"GET", "/health", api_health, LANE_NONE, .is_public = true},
    {"GET", "/v1/ping", api_ping, LANE_NONE, .is_public = true},
    {"GET", "/openapi.json", api_openapi, LANE_NONE, .is_public = true},
    {"GET", "/metrics", api_metrics, LANE_NONE},

    {"POST", "/run_code", api_run_code, LANE_JOBS},
    {"POST", "/run_jupyter", api_run_jupyter, LANE_JOBS},
    {"POST", "/v1/run_many", api_run_many, LANE_JOBS},
    {"POST", "/v1/run", api_run, LANE_RUNS},

    {"GET", "/v1/workspaces", api_list_workspaces, LANE_SHORT},
    {"POST", "/v1/workspaces", api_create_workspace, LANE_CALLS},
    {"GET", WORKSPACE, api_get_workspace, LANE_SHORT},
    {"POST", WORKSPACE "/fork", api_fork_workspace, LANE_CALLS},
    {"POST", WORKSPACE "/snapshots/{tag}/fork", api_fork_workspace, LANE_CALLS},
    {"POST", WORKSPACE "/exec", api_exec, LANE_CALLS},

    {"GET", WORKSPACE "/file", api_read_file, LANE_CALLS, .query = {"path"}},
    {"PUT", WORKSPACE "/file", api_write_file, LANE_CALLS, .query = {"path", "mode"},
     .streams_body = true},
    {"DELETE", WORKSPACE "/file", api_delete_file, LANE_CALLS, .query = {"path", "recursive"}},
    {"GET", WORKSPACE "/stat", api_stat_file, LANE_CALLS, .query = {"path", "follow"}},
    {"GET", WORKSPACE "/folder", api_list_folder, LANE_CALLS, .query = {"path"}},
    {"PUT", WORKSPACE "/folder", api_make_folder, LANE_CALLS, .query = {"path"}},

    {"GET", WORKSPACE "/tools", api_list_tools, LANE_CALLS},
    {"POST", WORKSPACE "/tools/{tool}", api_call_tool, LANE_CALLS, .query = {"stream"}},

    {"POST", WORKSPACE "/mcp", api_mcp_send, LANE_MCP},
    {"GET", WORKSPACE "/mcp", api_mcp_listen, LANE_MCP},
    {"DELETE", WORKSPACE "/mcp", api_mcp_end, LANE_MCP},
    {"POST", "/mcp", api_mcp_send, LANE_MCP},
    {"GET", "/mcp", api_mcp_listen, LANE_MCP},
    {"DELETE", "/mcp", api_mcp_end, LANE_MCP},
};

HttpRoute http_routes[COUNT(own_routes) + MAX_OPERATIONS + E2B_MAX_ROUTES];
size_t http_route_count;

/* It runs before main, so the table never changes while a thread reads it. */
__attribute__((constructor)) static void list_routes(void)
{
    memcpy(http_routes, own_routes, sizeof own_routes);
    http_route_count = COUNT(own_routes);
    for (const Operation *row = operations; row->name; row++)
        if (row->http.method)
            http_routes[http_route_count++] =
                (HttpRoute){row->http.method,
                            row->http.path,
                            api_operation,
                            row->traits & IS_SHORT ? LANE_SHORT : LANE_CALLS,
                            .query = {row->http.query[0], row->http.query[1]},
                            .operation = row};
    for (const HttpRoute *route = e2b_routes; route->method; route++)
        http_routes[http_route_count++] = *route;
}

static size_t part_length(const char *path)
{
    return strcspn(path, "/");
}

bool http_route_matches(const HttpRoute *route, const char *path)
{
    const char *pattern = route->path;
    while (*pattern && *path) {
        if (*pattern == '*')
            return true;
        if (*pattern == '{' && *path != '/') {
            pattern += part_length(pattern);
            path += part_length(path);
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return (!*pattern || *pattern == '*') && !*path;
}

const char *http_route_part(const HttpRoute *route, const char *path, const char *name,
                            size_t *length)
{
    for (const char *pattern = route->path; *pattern;) {
        size_t size = part_length(++pattern);
        *length = part_length(++path);
        if (*pattern == '{' && size == strlen(name) + 2 && starts_with(pattern + 1, name))
            return path;
        pattern += size;
        path += *length;
    }
    return NULL;
}
