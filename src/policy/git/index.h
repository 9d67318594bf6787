/* Reading the entries of git's index that stand for other repositories. Nothing here is trusted. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"

/*
 * Adds their paths, which start at the top of the tree. Returns false if there may be more: the
 * index is damaged, or split over several files, or has more than `limit` of them.
 */
bool index_list_gitlinks(Arena *arena, const Buf *index, size_t limit, Strings *found);
