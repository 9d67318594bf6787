/*
 * Which build tools a project uses, told by the names of its files.
 *
 * A sandbox can write those files. So they only choose among the rows of hutch's own tables, and
 * never say where a cache or a file of settings is.
 */
#pragma once

#include "policy/view.h"

typedef enum {
    TOOL_GO = 1 << 0,
    TOOL_CARGO = 1 << 1,
    TOOL_CARGO_GIT = 1 << 2,
    TOOL_MAVEN = 1 << 3,
    TOOL_MAVEN_WRAPPER = 1 << 4,
    TOOL_GRADLE = 1 << 5,
    TOOL_NPM = 1 << 6,
    TOOL_PNPM = 1 << 7,
    TOOL_YARN_CLASSIC = 1 << 8,
    TOOL_YARN = 1 << 9,
    TOOL_BUN = 1 << 10,
    TOOL_COREPACK = 1 << 11,
    TOOL_PIP = 1 << 12,
    TOOL_UV = 1 << 13,
    TOOL_PRE_COMMIT = 1 << 14,
    TOOL_PLAYWRIGHT = 1 << 15,
    TOOL_PUPPETEER = 1 << 16,
    TOOL_CYPRESS = 1 << 17,
} Tool;

/* Those that a file of this name may tell of. */
unsigned tools_of_name(const char *name);

/* For the survey: adds a name that it has met to the view's `tool_files`, if it tells of a tool. */
void tools_note_file(View *view, const char *folder, const char *name);
/* The same for a folder that is too large to list. */
void tools_probe_folder(View *view, const char *folder);

/* The tools that the names alone suggest. It makes no system call. */
unsigned tools_suggested(const View *view);
/* The path of a file that shows that the project uses a tool, or NULL. It may read files. */
const char *tool_evidence(View *view, Tool tool);
