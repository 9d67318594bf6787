/*
 * System calls by name. One that an architecture lacks, or that libseccomp does not know, is passed
 * over; and what no list names answers ENOSYS, on which programs fall back to older calls.
 * That includes clone3, whose flags lie in memory where a filter cannot see them.
 */
#pragma once

static const char allowed_calls[] =
    /* Files */
    "access cachestat chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 "
    "faccessat faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat "
    "fcntl fdatasync fgetxattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync "
    "ftruncate futimesat getcwd getdents getdents64 getxattr ioctl lchown lgetxattr link linkat "
    "listxattr llistxattr lremovexattr lseek lsetxattr lstat mkdir mkdirat mknod mknodat "
    "name_to_handle_at newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 "
    "pwritev pwritev2 read readahead readlink readlinkat readv removexattr rename renameat "
    "renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync "
    "sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes vmsplice "
    "write writev "
    /* Waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_requeue futex_wait futex_waitv futex_wake inotify_add_watch inotify_init "
    "inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup "
    "io_submit pause poll ppoll pselect6 restart_syscall select signalfd signalfd4 "
    /* Memory */
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 "
    "mlockall mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free "
    "pkey_mprotect set_mempolicy "
    /* Processes */
    "arch_prctl capget capset clone execve execveat exit exit_group fork get_robust_list getcpu "
    "getpgid getpgrp getpid getppid getpriority getrlimit getrusage getsid gettid ioprio_get "
    "ioprio_set kcmp landlock_add_rule landlock_create_ruleset landlock_restrict_self personality "
    "pidfd_getfd pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace "
    "riscv_flush_icache riscv_hwprobe rseq sched_get_priority_max sched_get_priority_min "
    "sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval "
    "sched_setaffinity sched_setattr sched_setparam sched_setscheduler sched_yield seccomp "
    "set_robust_list set_tid_address setpgid setpriority setrlimit setsid times unshare vfork "
    "wait4 waitid "
    /* Ids and the root, which without capabilities cannot change; the init's do, after loading */
    "chroot getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid setgid "
    "setgroups setregid setresgid setresuid setreuid setuid "
    /* Signals */
    "kill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo "
    "rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack tgkill tkill "
    /* Time, and facts about the system */
    "adjtimex alarm clock_adjtime clock_getres clock_gettime clock_nanosleep getitimer getrandom "
    "gettimeofday nanosleep setitimer sysinfo time timer_create timer_delete timer_getoverrun "
    "timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime uname "
    /* Sockets */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown socket socketpair ";

static const char ipc_calls[] =
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget ";

/* Allowed with --allow-nesting, and else refused. */
static const char nesting_calls[] =
    "fsconfig fsmount fsopen fspick mount mount_setattr move_mount open_tree pivot_root "
    "setdomainname sethostname setns umount2 ";

/* These answer EPERM, which tells a person more than ENOSYS would. */
static const char refused_calls[] =
    "acct add_key bpf clock_settime delete_module fanotify_init finit_module init_module "
    "io_uring_enter io_uring_register io_uring_setup ioperm iopl kexec_file_load kexec_load keyctl "
    "open_by_handle_at perf_event_open quotactl reboot request_key settimeofday swapoff swapon "
    "syslog userfaultfd vhangup ";
