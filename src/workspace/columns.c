#include "workspace/columns.h"

#include <time.h>

#include "base/text.h"

enum {
    MAX_COLUMNS = 8
};

void table_add(Table *table, const char *format, ...)
{
    AUTO_BUF Buf raw = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&raw, format, args);
    va_end(args);
    AUTO_BUF Buf safe = {0};
    text_add_printable(&safe, buf_text(&raw));
    vec_push(&table->cells, arena_copy(&table->arena, buf_text(&safe)));
}

void table_show(Buf *out, const char *heads, const json_t *rows,
                void (*add_row)(Table *table, const json_t *row))
{
    Table table = {0};
    size_t columns = 0;
    do {
        size_t length = strcspn(heads, " ");
        table_add(&table, "%.*s", (int)length, heads);
        heads += length + (heads[length] == ' ');
    } while (++columns < MAX_COLUMNS && *heads);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(&table, json_array_get(rows, i));

    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table.cells.count; i++)
        widths[i % columns] = MAX(widths[i % columns], strlen(table.cells.items[i]));
    for (size_t i = 0; i < table.cells.count; i++)
        if ((i + 1) % columns == 0)
            buf_printf(out, "%s\n", table.cells.items[i]);
        else
            buf_printf(out, "%-*s  ", (int)widths[i % columns], table.cells.items[i]);
    out->failed |= table.cells.failed || table.arena.failed;
    vec_free(&table.cells);
    arena_free(&table.arena);
}

TimeText time_at(const json_t *object, const char *key, bool with_seconds)
{
    time_t seconds = (time_t)json_get_integer(object, key);
    struct tm parts;
    TimeText when = {"-"};
    if (seconds && localtime_r(&seconds, &parts))
        strftime(when.text, sizeof when.text, with_seconds ? "%F %T" : "%F %R", &parts);
    return when;
}
