"""A command on a terminal."""

import os
import signal
import termios

import pytest

from support import PATIENCE, processes_naming, wait_until

SHELL = ["bash", "--norc", "--noediting", "-i"]


def on_terminal(desk, script, flags=(), **options):
    """Start a script that says "ready", and wait for that."""
    terminal = desk.host_terminal(*desk.confined("bash", "-c", script, flags=flags), **options)
    terminal.expect("ready")
    return terminal


def host_shell(desk):
    """An interactive shell on the host, in which `$RUN COMMAND` runs a confined command."""
    env = {"PS1": "host> ", "RUN": " ".join(map(str, desk.confined()))}
    terminal = desk.host_terminal(*SHELL, env=env)
    terminal.expect("host> ")
    return terminal


def test_the_command_gets_a_terminal_of_its_own(desk):
    script = 'echo ready; stat -Lc %d:%i /dev/std{in,out,err} "$(tty)"; echo end > /dev/tty'
    terminal = on_terminal(desk, script)
    (inside,) = set(terminal.expect("end").split())
    ours = os.fstat(terminal.slave)
    assert inside != f"{ours.st_dev}:{ours.st_ino}"
    assert terminal.wait() == 0


def test_typing_is_echoed_once_and_ends_with_ctrl_d(desk):
    terminal = on_terminal(desk, "echo ready; tr a-z A-Z; echo end")
    terminal.type("worx\x7fd\r\x04")
    shown = terminal.expect("end")
    assert (shown.count("wor"), shown.count("WORD\r\n"), shown.count("\r\r")) == (1, 1, 0)


def test_ctrl_c_ends_a_command(desk):
    terminal = on_terminal(desk, "echo ready; exec sleep 100")
    terminal.type("\x03")
    assert terminal.wait() in (128 + signal.SIGINT, -signal.SIGINT)


def test_a_command_that_handles_ctrl_c_gets_it_once_and_goes_on(desk):
    source = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print("ready")
        signal.sigwait([signal.SIGINT])
        print("handled")
        print(f"then {input()}, pending {len(signal.sigpending())}")
    """
    terminal = desk.host_terminal(*desk.confined(*desk.probe(source)))
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("handled")
    terminal.type("more\r")
    terminal.expect("then more, pending 0")
    assert terminal.wait() == 0


def test_the_size_is_passed_on_and_followed(desk):
    source = """
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
        while True:
            print(*os.get_terminal_size())
            signal.sigwait([signal.SIGWINCH])
    """
    terminal = desk.host_terminal(*desk.confined(*desk.probe(source)))
    terminal.skip(desk.notice)
    assert terminal.expect("\r\n") == "80 24"
    terminal.resize(50, 120)
    terminal.expect("120 50")


def test_a_shell_inside_has_job_control(desk):
    terminal = desk.host_terminal(*desk.confined(*SHELL, flags=["--env", "PS1=inside> "]))
    assert "job control" not in terminal.expect("inside> ")
    terminal.type("sh -c 'echo $((6 * 7)); read line; exit 5'\r")
    terminal.expect("42")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg; exit\rline\r")
    assert terminal.wait() == 5


def test_ctrl_z_returns_to_the_callers_shell_and_fg_resumes(desk):
    terminal = host_shell(desk)
    terminal.type("$RUN sh -c 'echo $((6 * 7)); read line; echo got $line'\r")
    terminal.expect("42")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect("host> ")
    terminal.type("fg\r")
    wait_until(lambda: terminal.modes != terminal.initial_modes, "hutch to take the terminal")
    terminal.type("it\r")
    terminal.expect("got it")


def test_a_run_in_the_background_leaves_the_terminal_alone(desk):
    terminal = host_shell(desk)
    terminal.type("$RUN sh -c 'echo $((6 * 7))' & wait $!; echo status $?.\r")
    terminal.expect("42")
    terminal.expect("status 0.")


@pytest.mark.parametrize("end", ["exit", "kill", "timeout", "signal"])
def test_the_terminal_is_restored(desk, end):
    last = {"exit": "exit", "kill": "kill -KILL $$"}.get(end, "exec sleep 100")
    flags = ["--timeout", "1"] if end == "timeout" else []
    command = desk.confined("sh", "-c", f"stty raw -echo; echo ready; {last}", flags=flags)
    terminal = desk.host_terminal(*command)
    if end == "signal":
        terminal.expect("ready")
        terminal.job.terminate()
    terminal.wait()
    assert terminal.modes == terminal.initial_modes


def test_a_redirected_stream_stays_clear_of_the_terminal(desk):
    with (desk.outside / "out").open("wb") as file:
        on_terminal(
            desk, r"printf 'a\nb'; test -t 0 -a ! -t 1 && echo ready >&2", stdout=file
        ).wait()
    assert (desk.outside / "out").read_bytes() == b"a\nb"


def test_piped_input_reaches_a_command_that_prints_to_the_terminal(desk):
    terminal = host_shell(desk)
    terminal.type("echo piped | $RUN sh -c 'test -t 1 && tr a-z A-Z'\r")
    terminal.expect("PIPED\r\n")


def test_the_last_output_is_not_lost(desk):
    terminal = desk.host_terminal(*desk.confined("seq", "20000"))
    terminal.skip(desk.notice)
    assert terminal.expect("20000\r\n").split() == [str(n) for n in range(1, 20000)]


def test_the_callers_terminal_is_out_of_reach_when_no_stream_is_on_it(desk):
    def modes_after(*command):
        shell = ["sh", "-c", '"$@" < /dev/null > /dev/null 2>&1', "sh"]
        terminal = desk.host_terminal(*shell, *command)
        terminal.wait()
        return terminal.modes[3] & termios.ECHO

    command = ["stty", "-F", "/dev/tty", "-echo"]
    assert modes_after(*desk.confined(*command))
    assert not modes_after(*command)


def test_closing_the_terminal_ends_the_sandbox(desk):
    terminal = on_terminal(desk, f"echo ready; sleep 100; : {desk.secret}")
    terminal.hang_up()
    terminal.job.wait(PATIENCE)
    assert processes_naming(desk.secret) == []
