/* The paths that a command has used and a Plan lacks. */
#pragma once

#include "cli/learn/usage.h"
#include "policy/plan.h"
#include "policy/sensitive.h"

/* At one place, the later one covers the earlier. */
typedef enum {
    WANT_FOLDER,  /* it only has to be there */
    WANT_SCRATCH, /* it only has to be writable */
    WANT_READ,
    WANT_CACHE, /* to write, with no effect on the host */
    WANT_WRITE,
    WANT_SOCKET,
} WantKind;

typedef struct {
    const char *path; /* clean; it may pass through links that the Plan does not show */
    WantKind kind;
    bool is_exact; /* a rule for the folder around it would not show it */
} Want;

typedef VEC(Want) Wants;

typedef struct {
    Arena *arena;
    const Plan *plan;
    Sensitive *sensitive;
    Wants wants;
} Survey;

void needs_find(Survey *survey, const Usage *usage);

/* rules.c: makes the wants few, and sorts them. */
void wants_fold(Survey *survey);
