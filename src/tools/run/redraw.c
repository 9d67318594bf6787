#include "tools/run/redraw.h"

#include "base/text.h"
#include "base/vec.h"

enum {
    ESCAPE = 0x1b,
    REACH = 128, /* how many of the last lines the cursor can go back to */
    LONGEST_CONTROL = 64,
    LONGEST_SEQUENCE = 4096, /* past this, an unfinished one must not swallow the output */
};

/* One character, or one byte that is part of none. */
typedef struct {
    char bytes[4];
} Glyph;

typedef VEC(Glyph) Line;

typedef struct {
    Buf *out;
    Line lines[REACH]; /* a ring, from `top` to `bottom` */
    size_t top;
    size_t bottom;
    size_t row;
    size_t column;
    size_t blanks_left; /* a few bytes can ask for many blanks, so those have a budget */
} Screen;

static Line *line_at(Screen *screen, size_t row)
{
    return &screen->lines[row % REACH];
}

static void emit(Screen *screen, Line *line)
{
    vec_each (glyph, line)
        buf_add(screen->out, glyph->bytes, 1 + strnlen(glyph->bytes + 1, 3));
    screen->out->failed |= line->failed;
    line->count = 0;
}

static void line_feed(Screen *screen)
{
    screen->column = 0;
    if (screen->row++ < screen->bottom)
        return;
    if (++screen->bottom - screen->top < REACH)
        return;
    emit(screen, line_at(screen, screen->top++));
    buf_putc(screen->out, '\n');
}

static size_t take_blanks(Screen *screen, size_t wanted)
{
    size_t count = MIN(wanted, screen->blanks_left);
    screen->blanks_left -= count;
    return count;
}

/* Not memcpy: to read a word that was just written in smaller parts stalls the processor. */
static Glyph glyph_of(const char *bytes, size_t size)
{
    return (Glyph){{bytes[0], (char)(size > 1 ? bytes[1] : 0), (char)(size > 2 ? bytes[2] : 0),
                    (char)(size > 3 ? bytes[3] : 0)}};
}

static void put(Screen *screen, const char *bytes, size_t size)
{
    Line *line = line_at(screen, screen->row);
    if (screen->column > line->count)
        for (size_t n = take_blanks(screen, screen->column - line->count); n > 0; n--)
            vec_push(line, (Glyph){" "});
    Glyph glyph = glyph_of(bytes, size);
    screen->column = MIN(screen->column, line->count);
    if (screen->column < line->count)
        line->items[screen->column] = glyph;
    else
        vec_push(line, glyph);
    screen->column++;
}

/* 0 is from the cursor on, 1 up to it, and 2 all. */
static void erase_in_line(Screen *screen, size_t part)
{
    Line *line = line_at(screen, screen->row);
    if (part == 0)
        line->count = MIN(line->count, screen->column);
    else if (part != 1 || screen->column + 1 >= line->count)
        line->count = 0;
    else
        for (size_t n = take_blanks(screen, screen->column + 1); n > 0; n--)
            line->items[n - 1] = (Glyph){" "};
}

/* Clearing the whole screen is ignored: what `clear` would wipe is often what was wanted. */
static void erase_below(Screen *screen)
{
    erase_in_line(screen, 0);
    while (screen->bottom > screen->row)
        line_at(screen, screen->bottom--)->count = 0;
}

/* The screen's size is not known, so a jump to some place on it starts a new line. */
static void jump(Screen *screen)
{
    screen->row = screen->bottom;
    screen->column = 0;
    if (line_at(screen, screen->row)->count > 0)
        line_feed(screen);
}

static void control(Screen *screen, char command, size_t number)
{
    size_t steps = number ?: 1;
    if (command == 'A' || command == 'F')
        screen->row -= MIN(steps, screen->row - screen->top);
    else if (command == 'B' || command == 'E')
        screen->row += MIN(steps, screen->bottom - screen->row);
    else if (command == 'C')
        screen->column += steps;
    else if (command == 'D')
        screen->column -= MIN(steps, screen->column);
    else if (command == 'G')
        screen->column = steps - 1;
    else if (command == 'H' || command == 'f' || command == 'd')
        jump(screen);
    else if (command == 'K')
        erase_in_line(screen, number);
    else if (command == 'J' && number == 0)
        erase_below(screen);
    if (command == 'E' || command == 'F')
        screen->column = 0;
}

/* Where the bytes from `at` on that lie between `low` and `high` end. */
static size_t skip_range(const char *data, size_t size, size_t at, char low, char high)
{
    while (at < size && data[at] >= low && data[at] <= high)
        at++;
    return at;
}

/* These follow ECMA-48. They start at the ESC, and return how many bytes they have taken. */

static size_t take_control(Screen *screen, const char *data, size_t size)
{
    size_t number = 0;
    for (size_t at = 2; at < size && data[at] >= '0' && data[at] <= '9'; at++)
        number = MIN(number * 10 + (size_t)(data[at] - '0'), 9999);
    size_t end = skip_range(data, size, 2, ' ', '?');
    if (end == size || data[end] < '@' || data[end] > '~')
        return end;
    control(screen, data[end], number);
    return end + 1;
}

/* Such as a title or a link's address. It ends at BEL, or where the next sequence starts. */
static size_t take_string(const char *data, size_t size)
{
    for (size_t at = 2; at < MIN(size, LONGEST_SEQUENCE) && data[at] != '\n'; at++)
        if (data[at] == '\a' || data[at] == ESCAPE)
            return at + (data[at] == '\a');
    return 2;
}

static size_t take_escape(Screen *screen, const char *data, size_t size)
{
    if (size > 1 && data[1] == '[')
        return take_control(screen, data, size);
    if (size > 1 && data[1] && strchr("]PX^_", data[1]))
        return take_string(data, size);
    size_t end = skip_range(data, size, 1, ' ', '/');
    if (end == 1 && size > 1 && data[1] == 'M')
        control(screen, 'A', 1);
    return end + (end < size && data[end] >= '0' && data[end] <= '~');
}

static size_t take(Screen *screen, const char *data, size_t size)
{
    size_t length = data[0] & 0x80 ? MAX(utf8_length(data, size), 1) : 1;
    if (data[0] == ESCAPE)
        return take_escape(screen, data, size);
    if (data[0] == '\n')
        line_feed(screen);
    else if (data[0] == '\r')
        screen->column = 0;
    else if (data[0] == '\b')
        control(screen, 'D', 1);
    else if (data[0] != '\a')
        put(screen, data, length);
    return length;
}

size_t redraw_unfinished(const char *data, size_t size)
{
    for (size_t at = size - MIN(size, LONGEST_CONTROL); at < size; at++)
        if (data[at] == ESCAPE &&
            (at + 1 == size ||
             (data[at + 1] == '[' && skip_range(data, size, at + 2, ' ', '?') == size)))
            return size - at;
    return utf8_unfinished(data, size);
}

void redraw_add(Buf *out, const char *data, size_t size)
{
    Screen screen = {out, .blanks_left = size + KIB};
    for (size_t at = 0; at < size;)
        at += take(&screen, data + at, size - at);
    /* Lines that were wiped, as a finished progress display is, leave no empty ones at the end. */
    while (screen.bottom > screen.row && line_at(&screen, screen.bottom)->count == 0)
        screen.bottom--;
    for (size_t row = screen.top; row <= screen.bottom; row++) {
        emit(&screen, line_at(&screen, row));
        if (row < screen.bottom)
            buf_putc(out, '\n');
    }
    for (size_t i = 0; i < REACH; i++)
        vec_free(&screen.lines[i]);
}
