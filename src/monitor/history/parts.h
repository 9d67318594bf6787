/* What the files of this folder share. Paths start at the repository's common git folder. */
#pragma once

#include "monitor/history/history.h"
#include "policy/git/object_id.h"
#include "sandbox/process.h"

/* One file as it was. */
typedef struct {
    const char *path;
    mode_t mode;
    uint64_t size;
    const char *data; /* NULL for a large one */
    int fd;           /* that one, held open; the Unit's, or -1 if it could not be opened */
} Saved;

typedef VEC(Saved) SavedFiles;

/* The files of one folder. The Unit whose path is "" has single files such as HEAD. */
typedef struct {
    char *path;
    Stamp stamp;  /* of the folder; 0 if it was changing just then */
    uint64_t key; /* its name in the cache */
    bool is_cached;
    bool has_large;
    Buf record;   /* empty while it is only in the cache */
    VEC(int) fds; /* of the large files, in the record's order */
} Unit;

typedef VEC(Unit) Units;

typedef struct {
    const char *name;
    ObjectId id;
} Ref;

typedef VEC(Ref) Refs;

struct History {
    const char *path; /* on the host */
    int folder;
    const char *store_path; /* what hutch keeps for this repository in its state folder */
    int store;              /* -1 until that exists */
    int cache;              /* its folder of Units, with a shared lock; -1 if there is none */
    Units units;            /* sorted by path */
    /* Git never removes these two, and holding them open keeps their inodes from being reused. */
    int objects;
    int refs;
    Stamp objects_stamp; /* 0 if it was changing */
    Stamp packed_refs;
    bool has_logs;
    bool is_ledger_lost; /* so nothing in the repository is known to be the host's */

    /* From the first request to git until history_rest */
    Sandbox *sandbox;
    Process *git;
    Buf answer;
    bool has_git_failed;
    uint64_t deadline_us;
    ObjectId last_found;
    bool is_ledger_loaded;
    Buf written;
    Buf accepted;
};

/* snapshot.c */

void snapshot_update(Monitor *monitor, History *history);
Unit *snapshot_unit(const History *history, const char *path);
/* Sorted by path, with strings in `arena` and the Unit. Returns -1 if the cache is damaged. */
int unit_files(const History *history, Unit *unit, Arena *arena, SavedFiles *out);
/* One of the single files; its `path` is NULL if there was none. */
Saved snapshot_single(const History *history, const char *path, Arena *arena);
/* Adds its bytes. */
int saved_read(const Saved *saved, Buf *out);
bool is_object_folder(const char *name);

/* store.c */

/* Opens the repository's folder in the state folder. -1 if it is missing and `make` is not set. */
int history_store(Monitor *monitor, History *history, bool make);
/* Adds to a file there. */
int store_append(Monitor *monitor, History *history, const char *name, const Buf *data);
void gitlinks_load(Monitor *monitor, History *history);

/* refs.c */

bool id_parse(const char *text, size_t size, ObjectId *id);
/* All that refs, HEADs and the stash named in the snapshot. False if that cannot be told. */
bool refs_before(const History *history, Arena *arena, Refs *out);
/* The ref that a symbolic one leads to now, or NULL. */
const char *ref_target(const History *history, const char *name, Arena *arena);
/* What a ref or HEAD names now. */
bool ref_resolve(const History *history, const char *name, ObjectId *id);
void refs_parse_packed(Arena *arena, const Buf *text, Refs *out);

/* ledger.c: the objects that were written while commands ran */

/* Adds those in a folder of objects that the snapshot lacks. */
void ledger_note_folder(History *history, const char *path, const SavedFiles *before, Buf *ids);
void ledger_write(Monitor *monitor, History *history, Buf *ids, bool has_new_packs);
bool ledger_has(Monitor *monitor, History *history, const ObjectId *id);
/* For content that the host itself has had in a held path. */
void ledger_accept(Monitor *monitor, History *history, const ObjectId *id);
bool ledger_has_accepted(Monitor *monitor, History *history, const ObjectId *id);
/* Frees what the questions above have loaded. */
void ledger_forget(History *history);
/* Adds the first eight bytes of each id in a pack's index. Returns false if it is damaged. */
bool pack_index_list(const Buf *index, size_t id_size, Buf *ids);

/* committed.c */

typedef struct {
    unsigned mode; /* 0 if there is no such name */
    ObjectId id;
} TreeEntry;

TreeEntry tree_find(const Buf *tree, const char *name, size_t length, size_t digits);

/* git.c: asking git, in a sandbox */

/* Whether all that these commits reach is there. */
bool git_has_all(Monitor *monitor, History *history, const Refs *tips, bool is_partial);
/* Only if its bytes match its id. Returns its type, or NULL. */
const char *git_read_object(Monitor *monitor, History *history, const ObjectId *id, Buf *out);
void git_stop(History *history);
size_t history_id_digits(const History *history);
