#include "os/listener.h"

#include <stdio.h>

#include "base/util.h"

/* As the tables print them on a little-endian machine: any address, 127.0.0.1 and ::1. */
static const char *const local_addresses[] = {
    "00000000",
    "0100007F",
    "00000000000000000000000000000000",
    "00000000000000000000000001000000",
    "0000000000000000FFFF00000100007F",
};

static bool is_listed(const char *path, int port)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    bool found = false;
    for (char line[256]; !found && fgets(line, sizeof line, table);) {
        char address[33];
        char number[5];
        char state[3];
        if (sscanf(line, " %*[0-9]: %32[0-9A-F]:%4s %*s %2s", address, number, state) != 3)
            continue;
        /* The listeners come first, and the connections may be many. */
        if (!same(state, "0A"))
            break;
        found = strtol(number, NULL, 16) == port &&
                is_one_of(address, local_addresses, COUNT(local_addresses));
    }
    fclose(table);
    return found;
}

bool host_listens_on(int port)
{
    return is_listed("/proc/net/tcp", port) || is_listed("/proc/net/tcp6", port);
}
