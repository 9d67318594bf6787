#include "base/vec.h"

void *vec_grow(void *items, size_t count, size_t *capacity, size_t item_size, bool *failed)
{
    if (count < *capacity)
        return items;
    size_t more = MAX(*capacity * 2, 8);
    void *grown = more > SIZE_MAX / item_size ? NULL : realloc(items, more * item_size);
    if (!grown) {
        *failed = true;
        return items;
    }
    *capacity = more;
    return grown;
}

bool strings_contain(const Strings *strings, const char *text)
{
    return is_one_of(text, strings->items, strings->count);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(Strings *strings)
{
    vec_sort(strings, compare_strings);
}
