/*
 * The stored changes of one workspace. docs/architecture.md has the format.
 *
 * A Stack names the layers that lie on the host's folder. Only the newest can be writable, and the
 * others never change, so a snapshot is no more than a copy of the list. Every step ends by
 * replacing one small file; layers that no list names are garbage. Whoever changes anything here
 * holds the workspace's lock.
 */
#pragma once

#include "changes/layers.h"

#define CHANGES_FOLDER "changes"
#define GIT_STORE "git"
#define STACK_CURRENT "current.json"
#define LAYERS_FOLDER "layers"
#define LAYER_FILES "files"
#define LAYER_WORK "work"

enum {
    STACK_FORMAT = 1,
    STACK_MERGE_WIDTH = 8, /* this many layers of one level become one of the next */
};

typedef struct {
    Token id;
    int level; /* how many merges lie behind it */
} StackLayer;

typedef struct {
    Arena arena;
    int folder; /* CHANGES_FOLDER, or -1 while nothing is stored */

    const char *source;            /* the host's folder; NULL for a private one */
    Strings held;                  /* paths in it from which git would run code */
    StackLayer layers[LAYERS_MAX]; /* newest first */
    size_t count;
    bool writable;
    Token last_copy;  /* of the writable layer, made while it was mounted; may be empty, or gone */
    Token checkpoint; /* names the variables that a keeper holds for this snapshot; may be empty */
    /* No sandbox ran on these layers: they are the held paths of one that wrote to the host. */
    bool only_held;
    Time time; /* when it was saved */
} Stack;

#define STACK_INIT                                                                                 \
    {                                                                                              \
        .folder = -1                                                                               \
    }
#define AUTO_STACK CLEANUP(stack_close)

/*
 * An overlay other than the workdir's has its layers in a side store: a folder in the store that is
 * laid out as the store itself. `*out` is -1 if there is none of that name.
 */
int side_store_open(int store, const char *name, bool create, int *out, Error *err);

/* The git folder of a linked worktree or a subfolder lies outside the workdir, and so has one. */
static inline int git_store_open(int store, bool create, int *out, Error *err)
{
    return side_store_open(store, GIT_STORE, create, out, err);
}

/* `store` is the workspace's folder. Nothing is made in it unless `create` is set. */
int stack_open(Stack *stack, int store, bool create, Error *err);
/* That of the store's GIT_STORE, if it has one. */
int stack_open_git(Stack *stack, int store, Error *err);
void stack_close(Stack *stack);
/* A Stack without layers is saved by removing its file, which works on a full disk. */
int stack_save(const Stack *stack, bool durable, Error *err);

/* Makes the holder of a new layer, which no list names yet. Returns it open. */
int stack_new_layer(const Stack *stack, StackLayer *layer, Error *err);
void stack_push(Stack *stack, StackLayer layer);
int stack_holder(const Stack *stack, size_t index, Error *err);
int stack_holder_of(const Stack *stack, Token id, Error *err);
/* As Mount.layers, for a Stack with a writable layer in the store at this path. */
const char *stack_describe(const Stack *stack, Arena *arena, const char *store);
/* Opens the newest `count` layers. */
int stack_layers(const Stack *stack, size_t count, Layers *out, Error *err);
/* 1 if nothing was written to the newest layer, and 0 if something was. */
int stack_top_is_empty(const Stack *stack, Error *err);
/* 1 if it has no layer but an empty one, and 0 if it has. */
int stack_is_empty(const Stack *stack, Error *err);
/* The same for both parts of a store. */
int store_is_unchanged(int store, Error *err);
/* Deletes the layers that neither the saved Stack nor a snapshot names. */
int stack_collect(const Stack *stack, Error *err);

/*
 * The reserve is a file of up to 1 MiB that keeps some disk space from the sandbox. It is released
 * for an apply or a discard, which need a little room just when the changes have filled the disk.
 */
void reserve_make(int store);
void reserve_release(int store);

static inline bool is_out_of_room(const Error *err)
{
    return err->errnum == ENOSPC || err->errnum == EDQUOT;
}

/* Files in CHANGES_FOLDER, by their names there. */

/* A missing file is a failure with the errno ENOENT. */
int stack_read(Stack *stack, int folder, const char *name, Error *err);
/* A failure sets errno. */
int stack_write(const Stack *stack, const char *name, bool durable);
/* Adds the names in a folder that may be missing, but for drafts. */
int stack_list_names(const Stack *stack, const char *folder, Arena *arena, Strings *out,
                     Error *err);
