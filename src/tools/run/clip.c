#include "tools/run/clip.h"

#include "base/text.h"

static size_t step_over(const char *data, size_t size)
{
    return MAX(utf8_length(data, size), 1);
}

size_t count_characters(const char *data, size_t size, size_t most)
{
    size_t count = 0;
    for (size_t at = 0; at < size && count <= most; at += step_over(data + at, size - at))
        count++;
    return count;
}

size_t characters_size(const char *data, size_t size, size_t count)
{
    size_t at = 0;
    for (; at < size && count > 0; count--)
        at += step_over(data + at, size - at);
    return at;
}

size_t tail_start(const char *data, size_t size, size_t count)
{
    size_t from = size - MIN(size, 4 * (count + 1));
    size_t there = count_characters(data + from, size - from, SIZE_MAX);
    return from + characters_size(data + from, size - from, there - MIN(there, count));
}
