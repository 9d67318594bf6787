#include "image/names.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"

#define SUFFIX ".json"
#define SLASH "%2F"

/* The reverse of image_file_name. No valid name has a "%". */
static const char *name_of(Arena *arena, const char *file)
{
    const char *name = arena_slice(arena, file, strlen(file) - strlen(SUFFIX));
    for (const char *slash; (slash = strstr(name, SLASH));)
        name = arena_printf(arena, "%.*s/%s", (int)(slash - name), name, slash + strlen(SLASH));
    return name;
}

int image_list_names(const char *state, Arena *arena, Strings *names, Error *err)
{
    const char *path = path_join(arena, state, IMAGE_NAMES);
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    if (!listing && errno != ENOENT)
        return fail_errno_as(err, "state", "list %s", path);
    for (struct dirent *entry; listing && (entry = next_entry(listing));)
        if (ends_with(entry->d_name, SUFFIX))
            vec_push(names, name_of(arena, entry->d_name));
    strings_sort(names);
    return names->failed || arena->failed ? fail_memory(err) : 0;
}
