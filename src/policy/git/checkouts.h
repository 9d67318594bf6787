/*
 * Noticing a repository that a command has nested in the project. The host's `git status` enters
 * each one that the index names, and obeys its configuration. An index is read only if the call
 * changed it, so that other calls cost the same in a tree of any size.
 */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/json.h"

/* A working tree whose .git is guarded, watched or out of reach. These are host paths. */
typedef struct {
    const char *top;
    const char *index; /* NULL unless a sandbox can write it */
} Checkout;

typedef VEC(Checkout) Checkouts;

typedef struct {
    Checkout checkout;
    struct stat index; /* zeroed if there is none */
} CheckoutState;

/* How they stood when a call began. Start it as {0}. */
typedef struct {
    Arena arena;
    VEC(CheckoutState) states;
} CheckoutWatch;

/* For whichever process starts the commands. NULL if memory runs out. */
json_t *checkouts_describe(const Checkouts *checkouts);
/* Takes such a description. Returns false if memory runs out. */
bool checkouts_watch(CheckoutWatch *watch, const json_t *description);
/* After the call: adds sentences to a JSON array. */
void checkouts_report(const CheckoutWatch *watch, json_t *warnings);
void checkouts_unwatch(CheckoutWatch *watch);
