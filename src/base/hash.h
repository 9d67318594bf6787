/* FNV-1a, which tells change from no change. It is no defence against forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Start with a hash of 0. */
static inline uint64_t hash_add(uint64_t hash, const void *data, size_t size)
{
    hash = hash ?: 0xcbf29ce484222325;
    for (const unsigned char *byte = data; size > 0; size--)
        hash = (hash ^ *byte++) * 0x100000001b3;
    return hash;
}
