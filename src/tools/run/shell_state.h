/* The shell tool's `persistent`: see shell_state.sh. */
#pragma once

#include "tools/run/settings.h"

/* For `bash -c`. It runs the variable HUTCH_LINE. On one line, so that errors count from 1. */
#define SHELL_STATE_LINE                                                                           \
    "eval \"$HUTCH_PRELUDE\"; eval \" $__hutch_line\"; "                                           \
    "{ __hutch_status=$?; [[ ! $__hutch_saves ]] || __hutch_save; } 2>/dev/null || "               \
    "builtin echo \"$__hutch_unsaved\" >&2; exit $__hutch_status"

/* In place of command_take_settings. A job starts from the state, and does not change it. */
int shell_state_prepare(Command *command, const Toolbox *toolbox, const ToolCall *call, Error *err);
