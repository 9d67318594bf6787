/* The subcommands for changes and snapshots, and what they share. */
#pragma once

#include "cli/cli.h"
#include "workspace/review/review.h"

extern const Subcommand diff_subcommand;
extern const Subcommand apply_subcommand;
extern const Subcommand undo_subcommand;
extern const Subcommand discard_subcommand;
extern const Subcommand snapshot_subcommand;
extern const Subcommand restore_subcommand;
extern const Subcommand fork_subcommand;

/* The workspace that the first word names, and the other words as paths in its workdir. */
typedef struct {
    Arena arena;
    Store *store;
    Strings paths;
} Target;

int target_open(Target *target, const Arguments *arguments, Error *err);
void target_close(Target *target);

#define AUTO_TARGET CLEANUP(target_close)

/* Puts the workspace's name for each NAME in the way out, so that it can be pasted. Returns -1. */
int name_in_fix(const Arguments *arguments, Error *err);
/* Names them all, since an Error has room for only a few. */
void list_conflicts(const Changes *changes);
/* For the subcommands whose names do not suggest that they end a person's server. */
void note_if_stopped(const Store *store, bool was_running);
