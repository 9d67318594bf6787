/* The chosen changes as counts, a patch, a table or JSON. */
#pragma once

#include "base/json.h"
#include "changes/patch.h"

/* Files, links and empty folders. Those in a .git count under `git` alone. */
typedef struct {
    size_t added;
    size_t modified;
    size_t deleted;
    size_t git;
} Counts;

int counts_of(const Changes *changes, Counts *out, Error *err);
json_t *counts_to_json(const Counts *counts);
/* "2 added, 1 deleted, 7 in .git", or "no changes". */
void counts_describe(const Counts *counts, Buf *out);

/* Takes the patch for one file. Returns -1 to fail, and 1 to stop. */
typedef int (*PatchSink)(void *context, const Buf *patch, Error *err);

typedef struct {
    unsigned flags; /* PATCH_NO_BINARY and PATCH_FOR_SANDBOX */
    bool with_git;  /* also what is in a .git, which `git apply` refuses */
    PatchSink sink;
    void *context;
} PatchRequest;

/* Adds lines to `notes` for all that the reader should know and the patch does not say. */
int report_patch(const Changes *changes, const PatchRequest *request, Buf *notes, Error *err);
/* A line for each file, as text that is safe on a terminal. */
int report_stat(const Changes *changes, unsigned flags, bool with_git, Buf *out, Error *err);
/* {"changes": [...], "special": [...]} */
json_t *report_json(const Changes *changes, Error *err);
