/* The handlers that routes.c lists. Each is a CallHandler. */
#pragma once

#include "http/call.h"

/* about.c */
int api_health(Call *call, Error *err);
int api_openapi(Call *call, Error *err);
int api_metrics(Call *call, Error *err);

/* run_code.c */
int api_run_code(Call *call, Error *err);

/* run.c */
int api_run(Call *call, Error *err);
int api_exec(Call *call, Error *err);

/* workspaces.c */
int api_list_workspaces(Call *call, Error *err);
int api_create_workspace(Call *call, Error *err);
int api_fork_workspace(Call *call, Error *err);
int api_get_workspace(Call *call, Error *err);
int api_delete_workspace(Call *call, Error *err);
int api_stop_workspace(Call *call, Error *err);
int api_reset_workspace(Call *call, Error *err);
int api_list_tools(Call *call, Error *err);
int api_call_tool(Call *call, Error *err);

/* files.c */
int api_read_file(Call *call, Error *err);
int api_write_file(Call *call, Error *err);
int api_delete_file(Call *call, Error *err);
int api_stat_file(Call *call, Error *err);
int api_list_folder(Call *call, Error *err);
int api_make_folder(Call *call, Error *err);

/* changes.c */
int api_list_changes(Call *call, Error *err);
int api_get_patch(Call *call, Error *err);
int api_apply_changes(Call *call, Error *err);
int api_discard_changes(Call *call, Error *err);
int api_list_snapshots(Call *call, Error *err);
int api_take_snapshot(Call *call, Error *err);
int api_delete_snapshot(Call *call, Error *err);
int api_restore_snapshot(Call *call, Error *err);

/* mcp.c */
int api_mcp_send(Call *call, Error *err);
int api_mcp_listen(Call *call, Error *err);
int api_mcp_end(Call *call, Error *err);
