#include "http/preview.h"

#include <strings.h>

static const char *value_of(const char *line, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(line, name, length) != 0 || line[length] != ':')
        return NULL;
    return line + length + 1 + strspn(line + length + 1, " \t");
}

static void end_line(Preview *preview, const HttpToken *token)
{
    char *line = preview->line;
    size_t size = preview->line_size;
    preview->line_size = 0;
    preview->is_whole = size == 0 || (size == 1 && line[0] == '\r');
    while (size > 0 && (line[size - 1] == '\r' || line[size - 1] == ' ' || line[size - 1] == '\t'))
        size--;
    line[size] = '\0';

    const char *length = value_of(line, "Content-Length");
    if (length)
        preview->length = MAX(preview->length, strtoull(length, NULL, 10));
    preview->is_chunked |= value_of(line, "Transfer-Encoding") != NULL;
    preview->has_token |= token_is_in(token, value_of(line, "Authorization"));
}

void preview_feed(Preview *preview, const HttpToken *token, const char *data, size_t size)
{
    for (size_t i = 0; i < size && !preview->is_whole; i++) {
        preview->size++;
        if (data[i] == '\n')
            end_line(preview, token);
        else if (preview->line_size < sizeof preview->line - 1)
            preview->line[preview->line_size++] = data[i];
    }
}
