/*
 * The error messages in a command's last output. A refused open leaves no other trace, and watching
 * for one would slow every open. The text is the command's, so nothing in it is taken for true.
 */
#pragma once

#include "base/arena.h"
#include "policy/refusal.h"

typedef enum {
    COMPLAINT_MISSING,
    COMPLAINT_NO_MODULE, /* Node's, which names a path or a package */
    COMPLAINT_FORBIDDEN,
    COMPLAINT_READ_ONLY,
    COMPLAINT_IN_THE_WAY, /* what mkdir says of a link that leads nowhere */
    COMPLAINT_NO_SPACE,
    COMPLAINT_OPEN_FILES,
    COMPLAINT_FILE_SIZE,
    COMPLAINT_NESTING,
    COMPLAINT_BAD_CALL,
    COMPLAINT_UNKNOWN_HOST,
    COMPLAINT_UNREACHABLE,
    COMPLAINT_CLOSED_PORT,
} ComplaintKind;

enum {
    MAX_COMPLAINTS = 24,
    MAX_COMPLAINT_PATHS = 4,
};

typedef struct {
    ComplaintKind kind;
    PathNeed need;
    const char *line;  /* without control characters and colours */
    const char *after; /* what follows, in `line`, the words by which it was known */
    const char *paths[MAX_COMPLAINT_PATHS]; /* as they are written */
    size_t path_count;
} Complaint;

typedef VEC(Complaint) Complaints;

/* Adds them from the last line backwards, until there are MAX_COMPLAINTS. */
void complaints_find(Arena *arena, const char *text, size_t size, Complaints *out);
