/* `hutch image`, as help and completion know it. The work is done by hutch-image, in main.c. */
#include "cli/image/image.h"

#include "cli/subcommands.h"

static int run(const Arguments *arguments UNUSED, Error *err)
{
#ifdef __linux__
    return subcommand_pass_on("hutch-image", arguments, err);
#else
    return fail(err, "usage", "images need Linux");
#endif
}

const Subcommand image_subcommand = {
    .name = "image",
    .usage = "pull|import|build|commit|ls|rm|prune [ARGUMENT...] [OPTIONS]",
    .summary = "fetch, build and list the container images that --image runs",
    .details =
        "  pull REFERENCE          fetch an image from a registry, with skopeo\n"
        "  import PATH IMAGE       store an OCI layout, `docker save` output or a root folder\n"
        "  build DIR IMAGE         build the folder's Dockerfile, with buildah\n"
        "  commit WORKSPACE IMAGE  store a workspace's root as an image\n"
        "  ls                      list the images\n"
        "  rm IMAGE...             remove images; workspaces keep the layers that they use\n"
        "  prune                   delete the layers that nothing uses any more\n"
        "\n"
        "PATH is a folder, a tar archive that may be compressed, or - for stdin.\n"
        "A Dockerfile's commands run OUTSIDE hutch's walls, with the host's network.",
    .example = "hutch image ls",
    .flags =
        (const Flag[]){
            {"json", NULL, "print the answer as JSON"},
            {"max-size", "SIZE",
             "refuse an image that unpacks to more (default: " DEFAULT_MAX_SIZE ")"},
            {"max-files", "N", "refuse one with more files (default: " DEFAULT_MAX_FILES ")"},
            {"file", "FILE", "build this Dockerfile"},
            {"build-arg", "ARG=VALUE", "set an ARG of the Dockerfile"},
            {0},
        },
    .max_words = -1,
    .passes_on = true,
    .run = run,
};
