/* Asking whether a repository has an object, at a cost that does not grow with its size. */
#pragma once

#include "base/buf.h"
#include "policy/view.h"

/* Whether the repository around a file has stored its content, with either line ending. */
bool objects_have_file(View *view, const char *real, const Buf *content);

/* Whether an open pack index lists the object. The file is not trusted. */
bool pack_index_lists(int fd, const uint8_t *id, size_t id_size);
