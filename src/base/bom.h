/* The byte-order marks with which a text file can say its encoding. */
#pragma once

#include "base/util.h"

typedef struct {
    const char *bytes;
    size_t size;
    const char *encoding; /* by iconv's name */
} ByteOrderMark;

/* The one that the data starts with, or NULL. */
static inline const ByteOrderMark *bom_find(const char *data, size_t size)
{
    /* UTF-32LE's comes first, because it starts like UTF-16LE's. */
    static const ByteOrderMark marks[] = {
        {"\xff\xfe\0\0", 4, "UTF-32LE"}, {"\0\0\xfe\xff", 4, "UTF-32BE"},
        {"\xff\xfe", 2, "UTF-16LE"},     {"\xfe\xff", 2, "UTF-16BE"},
        {"\xef\xbb\xbf", 3, "UTF-8"},
    };
    for (size_t i = 0; i < COUNT(marks); i++)
        if (size >= marks[i].size && memcmp(data, marks[i].bytes, marks[i].size) == 0)
            return &marks[i];
    return NULL;
}
