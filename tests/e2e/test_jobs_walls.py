"""
The tests of the walls, with every confined command sent to POST /run_code instead.

Left out are those about the caller's streams, terminal and process group, which a job has none of,
and those about writing to the host, which a job never may: see test_jobs_isolation.py.
"""

import contextlib

import pytest
import test_walls_files
import test_walls_network
import test_walls_processes
import test_walls_syscalls

from support import scratch_folder
from support.jobs import LAUNCHES, JobDesk

REUSED = {
    test_walls_files: """
        files_outside_the_project_cannot_be_read
        no_detour_leads_out_of_the_project
        the_home_is_private_and_starts_empty_each_time
        the_root_holds_nothing_of_the_hosts_but_the_system
        mounts_honour_no_setuid_bit_and_no_device
        the_dangerous_parts_of_proc_are_read_only
        dev_holds_only_harmless_devices
        root_cannot_change_the_hosts_device_nodes
        no_descriptor_is_inherited
        a_credential_in_the_environment_is_nowhere_inside
    """,
    test_walls_network: """
        the_hosts_loopback_is_out_of_reach
        the_hosts_abstract_sockets_are_out_of_reach
        a_socket_file_outside_the_project_is_out_of_reach
        a_socket_in_a_read_only_folder_is_out_of_reach_unless_named
        loopback_is_the_only_way_out
        abstract_sockets_work_within_a_sandbox
    """,
    test_walls_processes: """
        every_namespace_is_new
        a_host_process_cannot_be_seen
        a_host_process_cannot_be_signalled
        the_hosts_shared_memory_is_out_of_reach
        a_command_has_no_privileges_and_can_gain_none
        the_bounding_set_is_empty
        the_init_cannot_be_read_traced_or_slowed
        renicing_a_whole_user_or_group_misses_the_init
        no_signal_from_inside_stops_the_init
    """,
    test_walls_syscalls: """
        dangerous_calls_never_reach_the_kernel
        a_call_that_is_not_listed_looks_unknown
        another_architectures_numbers_do_not_get_round_the_filter
        user_namespaces_need_allow_nesting
        a_nested_namespace_cannot_undo_the_view
        landlock_stands_behind_the_mounts
    """,
}
globals().update(
    (f"test_{name}", getattr(module, f"test_{name}"))
    for module, names in REUSED.items()
    for name in names.split()
)


@pytest.fixture(params=LAUNCHES)
def desk(request, built, user):
    with (
        scratch_folder() as root,
        contextlib.closing(JobDesk(root, built, user, request.param)) as made,
    ):
        yield made
