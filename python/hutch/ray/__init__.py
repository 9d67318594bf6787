"""
A pool of Ray actors, with the interface of `hutch.Pool`.

    ray.init()
    with hutch.ray.Pool() as pool:
        results = list(pool.map(jobs, progress=True))
"""

from importlib.util import find_spec

if find_spec("ray") is None:
    raise ModuleNotFoundError("hutch.ray needs Ray\n  fix: pip install 'hutch[ray]'", name="ray")

from ._pool import Pool
from ._sandbox import RemoteSandbox

__all__ = ["Pool", "RemoteSandbox"]
