import os
import sys

from tests.helpers import ENVIRONMENT, run_command

IMPORTS = "from typing import NamedTuple\nfrom segment.numerics.jit import jit_kernel\n"
SOURCES = {
    "inner": "@jit_kernel\ndef get_inner():\n    return 1\n",
    "middle": "from inner import get_inner\n@jit_kernel\ndef get_middle():\n    return get_inner()\n",
    "constants": "OFFSET = 10\n",
    "records": "class Pair(NamedTuple):\n    left: int; right: int\n",
    "outer": (
        "from constants import OFFSET\nfrom middle import get_middle\nfrom records import Pair\n"
        "@jit_kernel\ndef get_outer(pair):\n    return get_middle() + OFFSET + pair.left\n"
    ),
}


def test_cached_kernel_is_recompiled_only_when_a_dependency_changes(tmp_path):
    def write_module(name, source):
        (tmp_path / f"{name}.py").write_text(IMPORTS + source)

    def run_kernel():
        """Return the outer kernel's result in a new process, and its number of cache hits."""
        code = (
            "from outer import *; print(get_outer(Pair(100, 200)), len(get_outer.stats.cache_hits))"
        )
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": os.fspath(tmp_path / "cache")}
        output = run_command(sys.executable, "-B", "-c", code, cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    for name, source in SOURCES.items():
        write_module(name, source)
    assert run_kernel() == (111, 0)
    assert run_kernel() == (111, 1)
    for name, old_text, new_text, expected in (
        ("inner", "return 1", "return 2", 112),
        ("constants", "10", "20", 122),
        ("records", "left: int; right: int", "right: int; left: int", 222),
    ):
        write_module(name, SOURCES[name].replace(old_text, new_text))
        assert run_kernel() == (expected, 0)


def test_simd_intrinsics_count_as_dependencies():
    from segment.numerics import jit, simd

    module_globals = {"__name__": "example", "load_vector": simd.load_vector}
    assert simd.load_vector.__module__ == simd.__name__
    assert jit._add_dependency_checksums(0, module_globals) != 0
