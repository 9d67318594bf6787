#include "base/text.h"
#include "cli/workspace/commands.h"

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

Table table_new(const char *heads)
{
    Table table = {0};
    do {
        size_t length = strcspn(heads, " ");
        table_add(&table, "%.*s", (int)length, heads);
        heads += length + (heads[length] == ' ');
    } while (++table.columns < MAX_COLUMNS && *heads);
    return table;
}

void table_finish(Table *table, Buf *out)
{
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t *width = &widths[i % table->columns];
        *width = MAX(*width, strlen(table->cells.items[i]));
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns;
        if (column + 1 == table->columns)
            buf_printf(out, "%s\n", table->cells.items[i]);
        else
            buf_printf(out, "%-*s  ", (int)widths[column], table->cells.items[i]);
    }
    out->failed |= table->cells.failed || table->arena.failed;
    vec_free(&table->cells);
    arena_free(&table->arena);
}
