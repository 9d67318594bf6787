/* The ways in which an image comes into the store. Each returns its record. */
#pragma once

#include "image/assembly.h"

/* An OCI layout, the output of `docker save` or a root file system; as a folder or an archive. */
json_t *image_import(Assembly *assembly, const char *path, const char *name, Error *err);

json_t *image_pull(Assembly *assembly, const char *reference, Error *err);

typedef struct {
    const char *folder;
    const char *file;  /* NULL for the folder's Dockerfile */
    Strings arguments; /* NAME=VALUE, for its ARG lines */
} Build;

json_t *image_build(Assembly *assembly, const Build *build, const char *name, Error *err);

/* The parts that those share. */

typedef enum {
    LAYOUT_USERS,    /* a folder that the user has named, whose links are followed */
    LAYOUT_UNPACKED, /* from an archive, so its links may not lead out of it */
    LAYOUT_FETCHED,  /* skopeo or buildah has verified its blobs. Those of stored layers are empty.
                      */
} LayoutKind;

/* With LAYOUT_FETCHED the error is "lacks_blob" if a blob that was left empty is needed. */
json_t *image_import_layout(Assembly *assembly, const char *path, LayoutKind kind, const char *name,
                            Error *err);

typedef enum {
    FOLDER_PLAIN,
    FOLDER_UPPER, /* an overlay's. It keeps its whiteouts, and adds nothing if it is empty */
    FOLDER_UPPER_OF_ONE_ID, /* which has lost the owners, so they come from the layers below */
} FolderKind;

/* Adds a folder as a layer. */
int image_add_folder(Assembly *assembly, const char *path, FolderKind kind, Error *err);
/*
 * Writes a stored image to an empty folder, as an OCI layout. The assembly must have no layers yet.
 * From then on it holds that image's, and knows them by their new digests.
 */
int image_export(Assembly *assembly, const json_t *record, const char *path, Error *err);
