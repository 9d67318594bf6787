/* --gpu: the device nodes of NVIDIA, AMD and WSL, and what their drivers look for around them. */
#include <fcntl.h>
#include <fnmatch.h>

#include "base/io.h"
#include "base/path.h"
#include "policy/compile.h"
#include "policy/network/network.h"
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

/*
 * For MIG, NVSwitch and NVLink between nodes. Some are meant for root or for another user, so one
 * that cannot be opened is no fault.
 */
static const Node optional_nodes[] = {
    {"/dev/nvidia-caps", "nvidia-cap*"},
    {"/dev", "nvidia-nvswitch*"},
    {"/dev/nvidia-caps-imex-channels", "channel*"},
};

/* Not umad* or issm*, which manage the fabric. */
static const Node rdma_nodes[] = {{"/dev/infiniband", "uverbs*"}, {"/dev/infiniband", "rdma_cm"}};

/* What libibverbs and NCCL read to find the adapters. */
static const char *const rdma_surroundings[] = {
    "/etc/libibverbs.d",          "/etc/nccl.conf",
    "/sys/class/infiniband",      "/sys/class/infiniband_verbs",
    "/sys/class/misc/rdma_cm",    "/sys/class/net",
    "/sys/module/nvidia_peermem", "/sys/kernel/mm/memory_peers",
};

/* Most drivers, WSL's among them, lie under /usr and are shown anyway. */
static const char *const surroundings[] = {
    "/opt/rocm",
    "/opt/amdgpu",
    "/opt/cuda",
    "/run/opengl-driver",
    "/run/nvidia-fabricmanager/socket",
    "/var/run/nvidia-fabricmanager/socket",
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
    "/sys/class/pci_bus",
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

static bool is_pci_device(const char *path)
{
    return fnmatch("*:??:??.?", path_name(path), 0) == 0;
}

/*
 * NCCL finds a device as /sys/class/pci_bus/BUS/../../DEVICE, and then reads the link speeds of
 * each bridge above it. So all that hangs on the device's root port is shown, and the root's buses.
 */
static void show_pci_branch(View *view, const char *device)
{
    Resolved path;
    if (!resolve_path(view->arena, device, &path))
        return;
    const char *top = path.real;
    while (is_pci_device(path_parent(view->arena, top)))
        top = path_parent(view->arena, top);
    show(view, top);
    show(view, path_join(view->arena, path_parent(view->arena, top), "pci_bus"));
}

static bool has_attribute(View *view, const char *device, const char *name, const char *start)
{
    AUTO_BUF Buf text = {0};
    return read_file_at(AT_FDCWD, path_join(view->arena, device, name), &text, 8 * KIB) == 0 &&
           starts_with(buf_text(&text), start);
}

/* PCI class 03 is a display controller and 12 an accelerator. An NVSwitch is NVIDIA's 0680. */
static bool is_gpu(View *view, const char *device)
{
    return has_attribute(view, device, "class", "0x03") ||
           has_attribute(view, device, "class", "0x12") ||
           (has_attribute(view, device, "class", "0x0680") &&
            has_attribute(view, device, "vendor", "0x10de"));
}

static bool is_rdma_adapter(View *view, const char *device)
{
    return access(path_join(view->arena, device, "infiniband"), F_OK) == 0;
}

static void show_pci_devices(View *view, bool (*is_wanted)(View *view, const char *device))
{
    const char *folder = "/sys/bus/pci/devices";
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        const char *device = path_join(view->arena, folder, entry->d_name);
        if (is_wanted(view, device))
            show_pci_branch(view, device);
    }
}

/*
 * RDMA reaches other machines past any network namespace and rule, so it comes only with
 * --net host. So do NCCL's settings, which name the host's interfaces.
 */
static void add_cluster_network(View *view)
{
    for (size_t at = 0; at < COUNT(rdma_nodes); at++)
        add_nodes(view, &rdma_nodes[at], false);
    for (size_t at = 0; at < COUNT(rdma_surroundings); at++)
        show(view, rdma_surroundings[at]);
    show_pci_devices(view, is_rdma_adapter);
    for (const char *const *entry = view->environment; *entry; entry++)
        if (variable_matches(*entry, "NCCL_*"))
            vec_push(&view->variables, arena_copy(view->arena, *entry));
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
    for (size_t at = 0; at < COUNT(optional_nodes); at++)
        add_nodes(view, &optional_nodes[at], false);
    /* CUDA would make this node with a setuid helper, which cannot work inside. */
    if (access("/dev/nvidiactl", F_OK) == 0 && access("/dev/nvidia-uvm", F_OK) < 0)
        view_warn(view, "--gpu: CUDA needs /dev/nvidia-uvm; `nvidia-modprobe -u -c 0` on the host "
                        "makes it");

    for (size_t at = 0; at < COUNT(surroundings); at++)
        show(view, surroundings[at]);
    show_pci_devices(view, is_gpu);
    if (network_is_host(view->policy))
        add_cluster_network(view);
    /* An empty list of visible devices means none, so it is passed on too. */
    for (size_t at = 0; at < COUNT(variables); at++) {
        const char *value = variable_find(view->environment, variables[at]);
        if (value)
            view_set_variable(view, variables[at], value);
    }
    return 0;
}
