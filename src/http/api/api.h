/* The handlers that routes.c lists. Each is a HttpHandler. */
#pragma once

#include "http/call.h"

/* about.c, which also has the bytes of openapi.json */
extern const char openapi_text[];
extern const size_t openapi_size;
int api_health(HttpCall *call, Error *err);
int api_openapi(HttpCall *call, Error *err);
int api_metrics(HttpCall *call, Error *err);

/* run_code.c */
int api_run_code(HttpCall *call, Error *err);
int api_run_many(HttpCall *call, Error *err);
int api_run_jupyter(HttpCall *call, Error *err);
int api_ping(HttpCall *call, Error *err);

/* run.c */
int api_run(HttpCall *call, Error *err);
int api_exec(HttpCall *call, Error *err);

/* workspaces.c */
int api_list_workspaces(HttpCall *call, Error *err);
int api_create_workspace(HttpCall *call, Error *err);
int api_fork_workspace(HttpCall *call, Error *err);
int api_get_workspace(HttpCall *call, Error *err);
int api_list_tools(HttpCall *call, Error *err);
int api_call_tool(HttpCall *call, Error *err);

/* files.c, which also answers E2B's downloads */
int api_send_file(HttpCall *call, Sandbox *workspace, const char *path, Error *err);
int api_read_file(HttpCall *call, Error *err);
int api_write_file(HttpCall *call, Error *err);
int api_delete_file(HttpCall *call, Error *err);
int api_stat_file(HttpCall *call, Error *err);
int api_list_folder(HttpCall *call, Error *err);
int api_make_folder(HttpCall *call, Error *err);

/* operations.c */
int api_operation(HttpCall *call, Error *err);

/* mcp.c */
int api_mcp_send(HttpCall *call, Error *err);
int api_mcp_listen(HttpCall *call, Error *err);
int api_mcp_end(HttpCall *call, Error *err);
