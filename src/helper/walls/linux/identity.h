/* Whose ids the commands have, on the host and inside. */
#pragma once

#include "wire/protocol.h"

typedef enum {
    /* The caller's own, in a user namespace that maps nothing else. */
    AS_CALLER,
    /* For real root: an id that owns nothing on the host. Idmapped mounts make files its own. */
    AS_STRANGER,
    /* For real root, where that is not possible: the id that owns everything writable. */
    AS_OWNER,
} IdentityKind;

typedef struct {
    uid_t uid;
    gid_t gid;
} Ids;

typedef struct {
    Ids owner;
    int namespace;
    bool is_for_image; /* it maps the image's ids and no others. Only the first can be. */
} Idmap;

typedef struct {
    IdentityKind kind;
    Ids inside;
    Ids outside;
    bool is_real_root; /* ROOT_OF_MACHINE */
    bool was_root;     /* of any RootKind */
    bool is_host_root; /* commands keep the uid 0 of the whole machine */
    int host_proc;
    VEC(Idmap) idmaps;
} Identity;

/* Before any namespace is entered. */
Identity identity_of_caller(void);
/* Gains the capabilities to build the walls. Our next child is PID 1 of a new PID namespace. */
int identity_begin(Identity *identity, const Setup *setup, Error *err);
/* The same in two halves: the flags for clone(2), and what that child must do first. */
int identity_clone_flags(const Identity *identity);
int identity_begin_as_clone(Identity *identity, const Setup *setup, Error *err);
/* Whether the host runs newuidmap on our namespace. It sends the Plan when that is done. */
static inline bool identity_waits_for_maps(const Identity *identity, const Setup *setup)
{
    return setup->traits.image_ids == IMAGE_SUBORDINATE_IDS && !identity->is_real_root;
}

/* For AS_STRANGER: a user namespace that maps this owner to that id. The Identity owns it. */
int identity_idmap(Identity *identity, Ids owner, Error *err);
/* Takes the final ids. The capabilities that remain are over the sandbox's user namespace alone. */
int identity_finish(Identity *identity, Error *err);

/* setfsuid, so that new files are the commands'. -1 with errno set. */
int create_files_as(Ids ids);

/* The one ordinary user who owns everything writable that exists; uid 0 if there is none. */
Ids sole_owner(const Mounts *mounts);

/* The AS_CALLER half of identity_begin. */
int enter_user_namespace(Ids inside, Error *err);
/* The same for a user namespace that we have just entered, with the ids that we had before. */
int map_own_ids(Ids inside, Ids outside, Error *err);
