"""--gpu, on an imitation host: bubblewrap gives hutch a made-up /dev, /sys, /opt and /run."""

import json
import os
import socket

import pytest

from support import kernel, need

pytestmark = [pytest.mark.as_user, pytest.mark.native]

NODES = {
    "nvidia": [
        "nvidia0",
        "nvidia1",
        "nvidiactl",
        "nvidia-uvm",
        "nvidia-caps/nvidia-cap1",
        "nvidia-nvswitch0",
        "nvidia-nvswitchctl",
        "nvidia-caps-imex-channels/channel0",
    ],
    "amd": ["kfd", "dri/renderD128"],
    "wsl": ["dxg"],
}
OTHER_NODES = ["nvidia-modeset", "dri/card0", "kvm", "infiniband/uverbs0"]

# Prints those of its arguments that can be read.
READABLE = 'for path; do head -c1 "$path" >/dev/null 2>&1 && echo "$path"; done; true'


def run_on_host(desk, nodes, flags, *command, mounts=(), **options):
    """Each imitation node is /dev/zero by another name."""
    need("bwrap")
    words = ["--dev-bind", "/", "/", "--dev", "/dev", *mounts]
    for top in "sys", "opt", "run":
        words += ["--ro-bind", desk.mkdir(desk.outside / top), f"/{top}"]
    for node in nodes:
        words += ["--dev-bind", "/dev/zero", f"/dev/{node}"]
    return desk.host("bwrap", *words, desk.program, "run", *flags, "--", *command, **options)


def readable(desk, nodes, flags, paths):
    return run_on_host(desk, nodes, flags, "sh", "-c", READABLE, "sh", *paths).ok().split()


@pytest.mark.parametrize("vendor", NODES)
def test_compute_nodes_are_passed_and_no_others(desk, vendor):
    nodes = NODES[vendor] + OTHER_NODES
    paths = [f"/dev/{node}" for node in nodes]
    assert readable(desk, nodes, ["--gpu"], paths) == paths[: len(NODES[vendor])]
    assert readable(desk, nodes, [], paths) == []
    done = run_on_host(desk, nodes, ["--gpu"], "sh", "-c", f"echo >{paths[0]}")
    assert (done.code, done.err) == (0, "")


def test_one_gpu_can_be_withheld_and_a_display_node_added(desk):
    paths = ["/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia-modeset"]
    flags = ["--gpu", "--hide", paths[1], "--write", paths[2]]
    assert readable(desk, NODES["nvidia"] + OTHER_NODES, flags, paths) == [paths[0], paths[2]]


def test_drivers_and_the_gpus_part_of_sys_are_shown(desk):
    devices = desk.mkdir(desk.outside / "sys/bus/pci/devices")
    for address, kind in ("0000:01:00.0", "0x030200\n"), ("0000:02:00.0", "0x020000\n"):
        desk.write(desk.outside / "sys/devices/pci0000:00" / address / "class", kind)
        (devices / address).symlink_to(f"../../../devices/pci0000:00/{address}")
    shown = ["/sys/module/amdgpu/version", "/sys/devices/virtual/kfd/kfd/topology/generation_id"]
    unseen = ["/sys/firmware/table", "/opt/other/file"]
    for path in [*shown, *unseen, "/opt/rocm-6.0/lib/libamdhip64.so"]:
        desk.write(f"{desk.outside}{path}")
    (desk.outside / "opt/rocm").symlink_to("rocm-6.0")
    shown += ["/opt/rocm/lib/libamdhip64.so", "/sys/bus/pci/devices/0000:01:00.0/class"]
    unseen += ["/sys/bus/pci/devices/0000:02:00.0/class"]
    assert readable(desk, NODES["amd"], ["--gpu"], shown + unseen) == shown
    assert readable(desk, NODES["amd"], [], shown) == []


def test_the_choice_of_devices_is_passed_on_even_when_empty(desk):
    env = {"CUDA_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "1"}
    expected = {f"{name}={value}" for name, value in env.items()}
    assert expected <= set(run_on_host(desk, ["dxg"], ["--gpu"], "env", env=env).ok().split())
    assert not expected & set(run_on_host(desk, ["dxg"], [], "env", env=env).ok().split())


def test_what_is_missing_is_named(desk):
    assert "no GPU device" in run_on_host(desk, OTHER_NODES, ["--gpu"], "true").refused()
    assert "nvidia-modprobe" in run_on_host(desk, ["nvidiactl"], ["--gpu"], "true").err


def add_pci_device(desk, place, **attributes):
    """As the kernel lays it out. `place` is the way from the root complex."""
    top = desk.outside / "sys"
    folder = top / "devices/pci0000:00" / place
    for name, value in attributes.items():
        desk.write(folder / name.strip("_"), f"{value}\n")
    bus = desk.mkdir(folder.parent / "pci_bus" / folder.name[:7])
    for links, target in ("bus/pci/devices", folder), ("class/pci_bus", bus):
        link = desk.mkdir(top / links) / target.name
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(target, link.parent))


def as_nccl_names(address, name="class"):
    return f"/sys/class/pci_bus/{address[:7]}/../../{address}/{name}"


def test_nccl_finds_the_gpus_their_bridges_and_the_switches(desk):
    add_pci_device(desk, "0000:00:01.0", class_="0x060400", max_link_speed="32.0 GT/s")
    add_pci_device(desk, "0000:00:01.0/0000:01:00.0", class_="0x060400")
    add_pci_device(desk, "0000:00:01.0/0000:01:00.0/0000:02:00.0", class_="0x030200")
    add_pci_device(desk, "0000:00:02.0", class_="0x068000", vendor="0x10de")
    add_pci_device(desk, "0000:00:03.0", class_="0x068000", vendor="0x8086")
    shown = [as_nccl_names(f"0000:{end}") for end in ("02:00.0", "01:00.0", "00:01.0", "00:02.0")]
    shown.append(as_nccl_names("0000:01:00.0", "../max_link_speed"))
    other = as_nccl_names("0000:00:03.0")
    assert readable(desk, NODES["nvidia"], ["--gpu"], [*shown, other]) == shown
    assert readable(desk, NODES["nvidia"], ["--sys"], [other]) == [other]


def test_infiniband_comes_only_with_the_hosts_network(desk):
    add_pci_device(desk, "0000:00:04.0", class_="0x020700")
    adapter = "devices/pci0000:00/0000:00:04.0/infiniband/mlx5_0"
    desk.write(desk.outside / "sys" / adapter / "node_type")
    (desk.mkdir(desk.outside / "sys/class/infiniband") / "mlx5_0").symlink_to(f"../../{adapter}")
    nodes = ["nvidiactl", "infiniband/uverbs0", "infiniband/rdma_cm", "infiniband/umad0"]
    paths = ["/sys/class/infiniband/mlx5_0/node_type", *(f"/dev/{node}" for node in nodes[1:])]
    script = ["sh", "-c", f"{READABLE}; echo $NCCL_IB_HCA", "sh", *paths]

    def seen(*flags):
        return run_on_host(desk, nodes, flags, *script, env={"NCCL_IB_HCA": "mlx5"}).ok().split()

    assert seen("--gpu", "--net", "host") == [*paths[:-1], "mlx5"]
    assert seen("--gpu") == seen("--net", "host") == []


def test_the_fabric_manager_can_be_reached(desk):
    connect = desk.probe(
        """
        import socket
        client = socket.socket(socket.AF_UNIX)
        print(attempt(client.connect, "/var/run/nvidia-fabricmanager/socket"))
        """
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(desk.mkdir(desk.outside / "run/nvidia-fabricmanager") / "socket"))
        server.listen()
        assert run_on_host(desk, NODES["nvidia"], ["--gpu"], *connect).ok() == "ok\n"
        assert run_on_host(desk, NODES["nvidia"], [], *connect).ok() == "ENOENT\n"


# What cuInit does beside opening the nodes.
LIKE_CUDA = """
    import socket, threading
    def start():
        write(f"/proc/self/task/{threading.get_native_id()}/comm", "cuda")
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind("")
        listener.listen()
    thread = threading.Thread(target=lambda: print(attempt(start)))
    thread.start()
    thread.join()
"""
READ_ONLY_SETTINGS = [
    word
    for name in ("sys", "sysrq-trigger", "irq", "bus", "fs")
    for word in ("--ro-bind-try", f"/proc/{name}", f"/proc/{name}")
]


def cuda_starts(desk, backend, mounts=(), flags=("--gpu",)):
    """Where it would not, a warning must say so."""
    flags = [*flags, "--json", "--backend", backend]
    done = run_on_host(desk, NODES["nvidia"], flags, *desk.probe(LIKE_CUDA), mounts=mounts)
    result = json.loads(done.ok())
    is_warned = any("error 304" in warning for warning in result["warnings"])
    assert is_warned == (result["stdout"] != "ok\n" and "--gpu" in flags), result
    return result["stdout"] == "ok\n"


def test_what_cuda_does_at_its_start_works_or_is_warned_of(desk):
    assert cuda_starts(desk, "native")
    assert cuda_starts(desk, "bwrap")
    assert cuda_starts(desk, "landlock") == (kernel.landlock_abi() >= 9)
    assert not cuda_starts(desk, "native", READ_ONLY_SETTINGS)


@pytest.mark.as_root
def test_on_landlock_root_can_name_threads_only_where_the_kernels_settings_are_read_only(desk):
    assert not cuda_starts(desk, "landlock")
    assert not cuda_starts(desk, "landlock", READ_ONLY_SETTINGS, flags=[])
    assert cuda_starts(desk, "landlock", READ_ONLY_SETTINGS) == (kernel.landlock_abi() >= 9)
