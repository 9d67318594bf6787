/* Reading the entries of git's index. Nothing here is trusted. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"

/*
 * Adds the paths of those that stand for other repositories, from the top of the tree. Returns
 * false if there may be more: the index is damaged, or split over several files, or has more than
 * `limit` of them.
 */
bool index_list_gitlinks(Arena *arena, const Buf *index, size_t limit, Strings *found);
/* Of the names, modes, objects and flags alone. 0 if the index is damaged or split. */
uint64_t index_hash(const Buf *index);
