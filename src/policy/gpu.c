/* --gpu: the device nodes of NVIDIA, AMD and WSL, and what their drivers look for around them. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/compile.h"
#include "policy/variable.h"

typedef struct {
    const char *folder;
    const char *pattern;
} Node;

/* Nodes that compute or render. Those that drive a display (card*, nvidia-modeset) are left out. */
static const Node nodes[] = {
    {"/dev", "nvidia[0-9]*"}, {"/dev", "nvidiactl"},    {"/dev", "nvidia-uvm*"},
    {"/dev", "kfd"},          {"/dev/dri", "renderD*"}, {"/dev", "dxg"},
};

/* For MIG. Some are meant to be root's alone, so one that cannot be opened is no fault. */
static const Node capabilities = {"/dev/nvidia-caps", "nvidia-cap*"};

/* Most drivers, WSL's among them, lie under /usr and are shown anyway. */
static const char *const surroundings[] = {
    "/opt/rocm",
    "/opt/amdgpu",
    "/opt/cuda",
    "/run/opengl-driver",
    "/etc/OpenCL",
    "/etc/vulkan",
    "/etc/glvnd",
    "/etc/egl",
    "/etc/nvidia",
    "/sys/module/nvidia",
    "/sys/module/nvidia_uvm",
    "/sys/module/amdgpu",
    "/sys/class/drm",
    "/sys/class/kfd",
    "/sys/devices/virtual/kfd",
    "/sys/dev/char",
    "/sys/bus/pci/devices",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/devices/system/memory",
};

static const char *const variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_PATH",
    "HIP_VISIBLE_DEVICES",
    "HIP_PATH",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HSA_OVERRIDE_GFX_VERSION",
    "ROCM_PATH",
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
    "__EGL_VENDOR_LIBRARY_FILENAMES",
};

static const char reason[] = "--gpu";

static void show(View *view, const char *text)
{
    Resolved path;
    if (resolve_path(view->arena, text, &path) && !view_is_steered(view, &path))
        view_show(view, &path, MOUNT_READ, FROM_DEFAULT, reason);
}

static void check_usable(View *view, const Resolved *node)
{
    mode_t for_all = S_IROTH | S_IWOTH;
    if (geteuid() == 0 && (node->info.st_mode & for_all) != for_all)
        view_warn(view,
                  "--gpu: root's commands run without privilege and cannot open %s; start "
                  "hutch as a member of that file's group",
                  node->real);
    else if (faccessat(AT_FDCWD, node->real, R_OK | W_OK, AT_EACCESS) < 0)
        view_warn(view, "--gpu: you may not open %s; join that file's group", node->real);
}

/* Returns how many there are. */
static size_t add_nodes(View *view, const Node *node, bool needed)
{
    size_t count = 0;
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, node->folder);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        Resolved path;
        if (fnmatch(node->pattern, entry->d_name, 0) != 0 ||
            !resolve_path(view->arena, path_join(view->arena, node->folder, entry->d_name),
                          &path) ||
            !S_ISCHR(path.info.st_mode))
            continue;
        view_show(view, &path, MOUNT_DEVICE, FROM_DEFAULT, reason);
        if (needed)
            check_usable(view, &path);
        count++;
    }
    return count;
}

/* PCI class 03 is a display controller and 12 an accelerator. Other devices stay out of view. */
static void show_pci_devices(View *view)
{
    const char *folder = "/sys/bus/pci/devices";
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        const char *device = path_join(view->arena, folder, entry->d_name);
        AUTO_BUF Buf kind = {0};
        if (read_file_at(AT_FDCWD, path_join(view->arena, device, "class"), &kind, 8 * KIB) == 0 &&
            (starts_with(buf_text(&kind), "0x03") || starts_with(buf_text(&kind), "0x12")))
            show(view, device);
    }
}

int gpu_add(View *view, Error *err)
{
    if (!policy_flag(view->policy, OPT_GPU))
        return 0;
    size_t count = 0;
    for (size_t at = 0; at < COUNT(nodes); at++)
        count += add_nodes(view, &nodes[at], true);
    if (count == 0) {
        fail(err, "policy",
             "--gpu: this host has no GPU device (/dev/nvidia*, /dev/kfd, "
             "/dev/dri/renderD* or /dev/dxg)");
        return with_fix(err, "load the driver; in a container, pass the GPU into that first");
    }
    add_nodes(view, &capabilities, false);
    /* CUDA would make this node with a setuid helper, which cannot work inside. */
    if (access("/dev/nvidiactl", F_OK) == 0 && access("/dev/nvidia-uvm", F_OK) < 0)
        view_warn(view, "--gpu: CUDA needs /dev/nvidia-uvm; `nvidia-modprobe -u -c 0` on the host "
                        "makes it");

    for (size_t at = 0; at < COUNT(surroundings); at++)
        show(view, surroundings[at]);
    show_pci_devices(view);
    /* An empty list of visible devices means none, so it is passed on too. */
    for (size_t at = 0; at < COUNT(variables); at++) {
        const char *value = variable_find(view->environment, variables[at]);
        if (value)
            view_set_variable(view, variables[at], value);
    }
    return 0;
}
