/*
 * Subordinate ids (subuid(5)): the range of ids that a host lends a user for user namespaces.
 * In an image, id 0 is the user's own, and ids 1 to 65535 are the first of that range.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum {
    IMAGE_ID_COUNT = 65536
};

/* The host's ids for id 1 of an image. Real root needs no range: its files keep the image's ids. */
typedef struct {
    uint32_t uid;
    uint32_t gid;
} Subids;

/* Whether the host grants enough of them, and has the programs that map them. */
bool subids_find(Subids *out);
/* The start of the first large enough range for this user in such a file, or 0. */
uint32_t subids_parse(const char *text, const char *name, uid_t uid);

/* newuidmap and newgidmap at work. */
typedef struct {
    pid_t programs[2];
} Mapping;

/* Maps the user namespace of `pid`: as an image's, or else each id to itself. */
void subids_map_begin(Mapping *mapping, pid_t pid, Subids ids, bool as_image);
/* Waits for it. The error's code is "subids". A Mapping of zeros succeeds. */
int subids_map_finish(Mapping *mapping, Error *err);

/*
 * Gives this process, which must have one thread, the rights of root over the files of its user and
 * of the subordinate ids, if there are any. Their ids look as they did. Real root has those rights.
 */
int subids_enter(Error *err);
bool subids_entered(void);

/* Between an image's id and that of its file on the host. `first` is a member of Subids. */
static inline uint32_t subid_on_host(uint32_t inside, uint32_t own, uint32_t first)
{
    return inside == 0 || inside >= IMAGE_ID_COUNT ? own : first + inside - 1;
}

static inline uint32_t subid_inside(uint32_t on_host, uint32_t first)
{
    return first && on_host - first < IMAGE_ID_COUNT - 1 ? on_host - first + 1 : 0;
}
