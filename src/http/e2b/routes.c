#include "http/e2b/call.h"

#define SANDBOX "/sandboxes/{id}"

/* clang-format off */
#define ABOUT_ALL(method, path, function, lane) \
    {method, path, e2b_handle, lane, .api = API_E2B, .e2b = function}
#define ABOUT_ONE(method, path, function, lane) \
    {method, path, e2b_handle_sandbox, lane, .api = API_E2B, .e2b = function}
#define INSIDE(kind, method, path, function, ...) \
    {method, path, e2b_handle_inside, __VA_ARGS__, .api = kind, .e2b = function}
#define RPC(path, function, ...) INSIDE(API_E2B_ENVD, "POST", path, function, __VA_ARGS__)

const HttpRoute e2b_routes[] = {
    ABOUT_ALL("POST", "/v2/sandboxes", e2b_create, LANE_CALLS),
    ABOUT_ALL("POST", "/sandboxes", e2b_create, LANE_CALLS),
    ABOUT_ALL("GET", "/v2/sandboxes", e2b_list, LANE_SHORT),
    ABOUT_ONE("GET", SANDBOX, e2b_get, LANE_SHORT),
    ABOUT_ONE("DELETE", SANDBOX, e2b_kill, LANE_SHORT),
    ABOUT_ONE("POST", "/v2" SANDBOX "/connect", e2b_connect, LANE_CALLS),
    ABOUT_ONE("POST", SANDBOX "/connect", e2b_connect, LANE_CALLS),
    ABOUT_ONE("POST", SANDBOX "/timeout", e2b_set_timeout, LANE_SHORT),
    ABOUT_ONE("POST", SANDBOX "/pause", e2b_pause, LANE_SHORT),
    ABOUT_ONE("POST", SANDBOX "/fork", e2b_fork, LANE_CALLS),
    ABOUT_ONE("POST", SANDBOX "/snapshots", e2b_take_snapshot, LANE_CALLS),
    ABOUT_ALL("GET", "/snapshots", e2b_list_snapshots, LANE_SHORT),
    ABOUT_ALL("DELETE", "/templates/{id}", e2b_delete_snapshot, LANE_SHORT),

    INSIDE(API_E2B_ENVD, "GET", "/health", e2b_health, LANE_SHORT),
    INSIDE(API_E2B_ENVD, "GET", "/files", e2b_download, LANE_CALLS),
    INSIDE(API_E2B_ENVD, "POST", "/files", e2b_upload, LANE_CALLS, .streams_body = true),

    RPC("/filesystem.Filesystem/Stat", e2b_stat, LANE_CALLS),
    RPC("/filesystem.Filesystem/ListDir", e2b_list_folder, LANE_CALLS),
    RPC("/filesystem.Filesystem/MakeDir", e2b_make_folder, LANE_CALLS),
    RPC("/filesystem.Filesystem/Move", e2b_move, LANE_CALLS),
    RPC("/filesystem.Filesystem/Remove", e2b_remove, LANE_CALLS),
    RPC("/filesystem.Filesystem/WatchDir", e2b_watch, LANE_STREAMS),
    RPC("/filesystem.Filesystem/CreateWatcher", e2b_create_watcher, LANE_CALLS),
    RPC("/filesystem.Filesystem/GetWatcherEvents", e2b_read_watcher, LANE_CALLS),
    RPC("/filesystem.Filesystem/RemoveWatcher", e2b_remove_watcher, LANE_CALLS),

    RPC("/process.Process/Start", e2b_start_process, LANE_STREAMS),
    RPC("/process.Process/Connect", e2b_follow_process, LANE_STREAMS),
    RPC("/process.Process/List", e2b_list_processes, LANE_SHORT),
    RPC("/process.Process/SendSignal", e2b_signal, LANE_SHORT),
    RPC("/process.Process/Update", e2b_resize, LANE_SHORT),
    RPC("/process.Process/SendInput", e2b_send_input, LANE_CALLS),
    RPC("/process.Process/StreamInput", e2b_stream_input, LANE_STREAMS, .streams_body = true),
    RPC("/process.Process/CloseStdin", e2b_close_input, LANE_SHORT),

    INSIDE(API_E2B_CELLS, "POST", "/execute", e2b_execute, LANE_STREAMS),
    INSIDE(API_E2B_CELLS, "POST", "/contexts", e2b_create_context, LANE_CALLS),
    INSIDE(API_E2B_CELLS, "GET", "/contexts", e2b_list_contexts, LANE_CALLS),
    INSIDE(API_E2B_CELLS, "POST", "/contexts/{id}/restart", e2b_restart_context, LANE_CALLS),
    INSIDE(API_E2B_CELLS, "DELETE", "/contexts/{id}", e2b_remove_context, LANE_CALLS),

    INSIDE(API_E2B_PORT, "*", "/*", e2b_proxy, LANE_STREAMS),
    {0},
};
/* clang-format on */

_Static_assert(COUNT(e2b_routes) <= E2B_MAX_ROUTES, "http_routes has no room for them");
