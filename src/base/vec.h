/*
 * A growing array of any type. Start it as {0}.
 * Like a Buf, it remembers running out of memory in `failed`, for one check at the end.
 */
#pragma once

#include "base/util.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
        bool failed;                                                                               \
    }

typedef VEC(const char *) Strings;

/* The array with room for one more item; the old one, with *failed set, if there is none. */
void *vec_grow(void *items, size_t count, size_t *capacity, size_t item_size, bool *failed);

/* Appends, and says whether it did. Pointers to earlier items do not survive it. */
#define vec_push(vec, ...)                                                                         \
    ({                                                                                             \
        __typeof__(vec) into_ = (vec);                                                             \
        __typeof__(*into_->items) item_ = (__VA_ARGS__);                                           \
        into_->items =                                                                             \
            vec_grow(into_->items, into_->count, &into_->capacity, sizeof item_, &into_->failed);  \
        if (!into_->failed)                                                                        \
            into_->items[into_->count++] = item_;                                                  \
        !into_->failed;                                                                            \
    })

/* `item` points to each element in turn. Do not push to the same array inside the loop. */
#define vec_each(item, vec)                                                                        \
    for (__typeof__(&*(vec)->items) item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define vec_free(vec) (free((void *)(vec)->items), (void)memset(vec, 0, sizeof *(vec)))

/* `items` comes first, so freeing the first pointer frees the array. */
#define AUTO_VEC AUTO_FREE

bool strings_contain(const Strings *strings, const char *text);
/* By their bytes. */
void strings_sort(Strings *strings);
