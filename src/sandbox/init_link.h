/* What a Process and a warm launcher need of a Sandbox. */
#pragma once

#include "sandbox/profile.h"
#include "sandbox/sandbox.h"

/* A channel to the init, and a copy of what was known of the sandbox when it was opened. */
typedef struct {
    int channel;
    int relay;   /* or -1 */
    int monitor; /* a channel to it, or -1 */
    unsigned generation;
    bool is_single;
    Profile profile;
} InitLink;

/* Connects first if the sandbox is attached and its init has ended, or ended during `failed`. */
int init_link_open(Sandbox *sandbox, const InitLink *failed, InitLink *link, Error *err);
void init_link_close(InitLink *link);

/* For the owner. */

/* What to do while the walls are being built. A link can be opened, but has no report yet. */
typedef struct {
    void (*act)(Sandbox *sandbox, void *context);
    void *context;
} Meanwhile;

/* sandbox_open, which acts at most once, and only where the backend allows that. */
Sandbox *sandbox_open_with(const SandboxConfig *config, const Meanwhile *meanwhile, Error *err);
/* Gives such a link the report. False if it went to a launch that has failed since. */
bool init_link_catch_up(const Sandbox *sandbox, InitLink *link);

bool sandbox_has_cgroup(const Sandbox *sandbox);
const Enforcement *sandbox_enforcement(const Sandbox *sandbox);
