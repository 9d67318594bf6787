"""--gpu, on an imitation host: bubblewrap gives hutch a made-up /dev, /sys and /opt."""

import pytest

from support import need

pytestmark = [pytest.mark.as_user, pytest.mark.native]

NODES = {
    "nvidia": ["nvidia0", "nvidia1", "nvidiactl", "nvidia-uvm", "nvidia-caps/nvidia-cap1"],
    "amd": ["kfd", "dri/renderD128"],
    "wsl": ["dxg"],
}
OTHER_NODES = ["nvidia-modeset", "dri/card0", "kvm"]

# Prints those of its arguments that can be read.
READABLE = 'for path; do head -c1 "$path" >/dev/null 2>&1 && echo "$path"; done; true'


def run_on_host(desk, nodes, flags, *command, **options):
    """Each imitation node is /dev/zero by another name."""
    need("bwrap")
    words = ["--dev-bind", "/", "/", "--dev", "/dev"]
    for top in "sys", "opt":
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
