"""Scripts that must do the same in the python tool as under a real `python3 script.py`."""

import json
import re
from textwrap import dedent

CORPUS = {
    "empty": "",
    "main module": """
        import sys
        print(__name__, __doc__, __package__, __spec__, sorted(globals()), type(__builtins__))
        print(sys.modules["__main__"].__dict__ is globals(), sys.argv == [__file__])
        print(type(__loader__).__name__, sys.path[1:], sys.executable, sys.getrecursionlimit())
    """,
    "docstring": '"""Mine."""\nprint(__doc__)',
    "own source": """
        import inspect
        def f(): return 1
        print(inspect.getsource(f), open(__file__).read())
    """,
    "no inherited future": "def f(x: int): ...\nprint(f.__annotations__)",
    "pickle of a main class": """
        import dataclasses, pickle
        @dataclasses.dataclass
        class P: x: int
        print(pickle.loads(pickle.dumps(P(1))))
    """,
    "argparse": "import argparse; print(argparse.ArgumentParser(prog='p').parse_args())",
    "unittest": """
        import io, unittest
        class T(unittest.TestCase):
            def test(self): self.fail()
        unittest.main(testRunner=unittest.TextTestRunner(io.StringIO()))
    """,
    "a module of the workdir hides the library's": "import colorsys; print(colorsys.MINE)",
    "stdin": "import sys; print(input(), repr(sys.stdin.read())); input()",
    "stdin in a child": "import subprocess; subprocess.run(['cat'])",
    "streams": """
        import os, sys
        print("é日🐇", sys.stdout.encoding, sys.stdout.isatty(), sys.stdout.fileno(), flush=True)
        sys.stdout.buffer.write(b"\\xff\\0"); sys.stdout.flush(); os.write(2, b"raw")
        open("/dev/stdout", "w").write("reopened")
    """,
    "descriptors": "import os; print(sorted({*os.listdir('/proc/self/fd')} - {'63'}))",
    "signals": """
        import signal
        print([signal.getsignal(n) for n in (2, 13, 15, 17)], signal.pthread_sigmask(0, []))
    """,
    "alarm": """
        import signal, sys, time
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(4))
        signal.setitimer(0, 0.01); time.sleep(30)
    """,
    "no children": "import os; os.wait()",
    "exit": "exit(3)",
    "exit none": "import sys; sys.exit()",
    "exit true": "import sys; sys.exit(True)",
    "exit text": "import sys; sys.exit('why')",
    "exit large": "import sys; sys.exit(258)",
    "exit negative": "raise SystemExit(-1)",
    "hard exit": "import atexit, os; atexit.register(print, 'no'); os._exit(5)",
    "abort": "import os; os.kill(os.getpid(), 9)",
    "interrupt": "import atexit; atexit.register(print, 'bye'); raise KeyboardInterrupt",
    "exec": "import os; os.execvp('echo', ['echo', 'replaced'])",
    "traceback": "def f():\n    return 1 / 0\nf()",
    "chained": "try:\n    {}['k']\nexcept KeyError as e:\n    raise ValueError('é') from e",
    "suggestion": "value = 1\nprint(valeu)",
    "syntax error": "print('never')\ndef f(:\n    pass",
    "indentation error": "if 1:\nprint(1)",
    "syntax warning": "x = 1\nprint(x is 1)",
    "warning": "import warnings\nwarnings.warn('old', DeprecationWarning)",
    "caught traceback": "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()",
    "excepthook": """
        import sys
        sys.excepthook = lambda kind, error, trace: print(kind, trace.tb_lineno, trace.tb_next)
        raise OSError
    """,
    "broken excepthook": "import sys\nsys.excepthook = lambda *_: 1 / 0\nraise OSError",
    "excepthook that exits": "import sys\nsys.excepthook = lambda *_: sys.exit(9)\nraise OSError",
    "coding line": "# coding: latin-1\nprint(len('é'))",
    "byte-order mark and CRLF": "\ufeffprint('''a\r\nb''')\r\n",
    "atexit": """
        import atexit
        word = "global"
        atexit.register(lambda: print(word)); atexit.register(print, "first")
        raise SystemExit(2)
    """,
    "atexit after an error": "import atexit; atexit.register(print, 'bye'); 1 / 0",
    "atexit leaves a file open": """
        import atexit
        def late():
            global kept
            kept = open("made.txt", "w"); kept.write("late")
        atexit.register(late)
    """,
    "unclosed file": "f = open('made.txt', 'w'); f.write('kept')\ndef g(): return f",
    "unclosed file on a module": "import sys; sys.f = open('made.txt', 'w'); sys.f.write('kept')",
    "unclosed file on a module that is preloaded": """
        import random
        random.f = open("made.txt", "w"); random.f.write("kept")
    """,
    "closed file": "with open('made.txt', 'w') as f: f.write('kept')",
    "redirected stdout": "import sys; sys.stdout = open('made.txt', 'w'); print('kept')",
    "stdout of none": "import sys; print('a'); sys.stdout = None",
    "closed stdout": "import sys; print('a'); sys.stdout.close()",
    "finalizer": "class A:\n    def __del__(self): print('gone', word)\nword = 1; a = A()",
    "generator": "def g():\n    try: yield\n    finally: print('closed')\nx = g(); next(x)",
    "weakref.finalize": "import weakref\nclass A: ...\na = A(); weakref.finalize(a, print, 'fin')",
    "logging": "import logging; logging.basicConfig(filename='made.txt'); logging.error('e')",
    "stdio of C": "import ctypes; ctypes.CDLL(None).printf(b'from C')",
    "thread outlives main": """
        import atexit, threading
        main = threading.current_thread()
        atexit.register(print, "exit")
        threading.Thread(target=lambda: (main.join(), print("thread", main.name))).start()
    """,
    "daemon thread": """
        import threading, time
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    """,
    "executor": """
        from concurrent.futures import ThreadPoolExecutor
        ThreadPoolExecutor().submit(print, "ran")
    """,
    "asyncio": """
        import asyncio
        async def main():
            print(await (await asyncio.create_subprocess_exec("false")).wait())
        asyncio.run(main())
    """,
    "fork": """
        import os
        if pid := os.fork(): print(os.waitpid(pid, 0)[1])
        else: raise SystemExit(1)
    """,
    **{
        f"multiprocessing by {method}": f"""
            import multiprocessing
            class Box:
                def __init__(self, n): self.n = n
            def square(n): return Box(n * n)
            if __name__ == "__main__":
                with multiprocessing.get_context("{method}").Pool(1) as pool:
                    print([box.n for box in pool.map(square, range(4))])
        """
        for method in ("fork", "spawn", "forkserver")
    },
    "seeded random": "import random; random.seed(1); print(random.random())",
    "garbage collection": """
        import gc, weakref
        class A: ...
        a = A(); a.me = a; ref = weakref.ref(a); del a
        gc.collect(); print(gc.isenabled(), ref())
    """,
}

INPUT = "first\nrest é\n"


def outcome(desk, result):
    made = desk.project / "made.txt"
    content = made.read_text() if made.exists() else None
    made.unlink(missing_ok=True)
    streams = json.dumps([result["stdout"], result.get("stdout_base64"), result["stderr"]])
    streams = re.sub(r"/[^\s\"]*/script(-\d+)?\.py", "SCRIPT", streams)
    return result["status"], result["exit_code"], result["signal"], streams, content


def differences(*agents):
    """The scripts that do something else in the tool, with both outcomes."""
    desk, found = agents[0].desk, {}
    desk.write("colorsys.py", "MINE = 1")
    real = f"exec env -u PYTHONUNBUFFERED python3 {desk.project}/script.py"
    for name, source in CORPUS.items():
        code = source if "\r" in source else dedent(source)
        desk.write("script.py", code.encode())
        expected = outcome(desk, agents[0].shell(real, stdin=INPUT))
        desk.hand_over = False
        for agent in agents:
            actual = outcome(desk, agent.call("python", code=code, stdin=INPUT))
            if actual != expected:
                found[agent.name, name] = {"real": expected, "tool": actual}
    return found
