/* The arguments that shell and python share: `cwd`, `env` and `max_characters`. */
#pragma once

#include "sandbox/command.h"
#include "tools/limits.h"
#include "tools/parts.h"

#define CWD_PARAMETER                                                                              \
    {                                                                                              \
        "cwd", PARAMETER_NAME, false, "The folder for this one call."                              \
    }
#define ENV_PARAMETER                                                                              \
    {                                                                                              \
        "env", PARAMETER_VARIABLES, false, "Environment variables for this one call."              \
    }
#define MAX_CHARACTERS_PARAMETER                                                                   \
    {                                                                                              \
        "max_characters", PARAMETER_COUNT, false, "How much output to return; by default 16000.",  \
            .most = TOOL_OUTPUT_MOST_CHARACTERS                                                    \
    }

/* The call's `cwd` as an absolute path inside, or NULL if it has none. */
const char *call_folder(const Toolbox *toolbox, const ToolCall *call, Arena *arena);
/* Fails unless that is a folder, or there is none. */
int call_check_folder(const Toolbox *toolbox, const ToolCall *call, Error *err);
/* Whether it has a `cwd`, or an `env` that is not empty. */
bool call_has_settings(const ToolCall *call);
int command_take_settings(Command *command, const Toolbox *toolbox, const ToolCall *call,
                          Error *err);

/* How many characters of output its reply has room for. */
size_t call_room(const ToolCall *call);
