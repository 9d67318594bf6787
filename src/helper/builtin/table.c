#include "base/util.h"
#include "helper/builtin/builtin.h"
#include "helper/builtin/bundle.h"
#include "helper/builtin/envd.h"
#include "helper/builtin/files.h"
#include "helper/builtin/tools.h"

static const Builtin builtins[] = {
    {"file.append", builtin_file_append},
    {"file.list", builtin_file_list},
    {"file.lstat", builtin_file_stat},
    {"file.mkdir", builtin_file_mkdir},
    {"file.new", builtin_file_new},
    {"file.read", builtin_file_read},
    {"file.remove", builtin_file_remove},
    {"file.rename", builtin_file_rename},
    {"file.stat", builtin_file_stat},
    {"file.write", builtin_file_write},
    {"process.list", builtin_process_list},
    {BUILTIN_GLOB, builtin_glob},
    {BUILTIN_GREP, builtin_grep},
    {BUILTIN_PAGE, builtin_page},
    {BUILTIN_SEND_FOLDER, builtin_send_folder},
    {"tree.read", builtin_tree_read},
    {"tree.remove", builtin_tree_remove},
    {"tree.write", builtin_tree_write},
    {BUILTIN_BUNDLE_PUT, builtin_bundle_put},
    {BUILTIN_BUNDLE_GET, builtin_bundle_get},
    {BUILTIN_ENTRIES, builtin_entries},
    {BUILTIN_CONNECT, builtin_connect},
#ifdef __linux__
    {BUILTIN_LABEL, builtin_label},
    {BUILTIN_WATCH, builtin_watch},
#endif
    {NULL, NULL},
};

const Builtin *builtin_find(const char *name)
{
    for (const Builtin *builtin = builtins; builtin->name; builtin++)
        if (same(builtin->name, name))
            return builtin;
    return NULL;
}
