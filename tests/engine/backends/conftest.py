import functools
import threading

import jax
import numpy as np
import pytest

from jaxera.engine.backends import check, xla
from jaxera.engine.backends.lanes.backend import Lanes
from jaxera.engine.backends.triton import backend, launch


@pytest.fixture(autouse=True, scope="module")
def quick_compiles():
    """These tests compile many programs and hardly run them."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
    xla._compile_once.cache_clear()
    jax.clear_caches()


@pytest.fixture
def interpreter(monkeypatch):
    """Without a GPU, run the real program in Triton's interpreter."""
    triton = pytest.importorskip("triton")
    if jax.default_backend() == "gpu":
        return
    torch = pytest.importorskip("torch")  # the interpreter takes only its tensors
    from triton.runtime import interpreter

    from jaxera.engine.backends.triton import program

    @functools.cache
    def as_python(function):
        return interpreter.InterpretedFunction(function).rewrite()

    # TRITON_INTERPRET would do this, but for the whole process, and other tests compile.
    monkeypatch.setattr(
        triton.JITFunction, "__call__", lambda self, *a, **k: as_python(self.fn)(*a, **k)
    )
    # The interpreter takes over the modules that it finds beside the program.
    monkeypatch.setattr(program, "core", triton.language.core, raising=False)
    patch_tensor = interpreter._patch_lang_tensor

    def allow_runtime_loop_bounds(tensor, scope):
        patch_tensor(tensor, scope)  # its int(array) is an error from NumPy 2.4 on
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())
        for name, method in list(vars(tensor).items()):
            if isinstance(method, triton.JITFunction):
                scope.set_attr(tensor, name, as_python(method.fn))

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", allow_runtime_loop_bounds)
    one_at_a_time = threading.Lock()

    def call(arrays, constants, warps):
        def run(*arrays):
            tensors = [torch.tensor(np.asarray(array)) for array in arrays]
            result = torch.full_like(tensors[0], np.nan)
            with one_at_a_time, np.errstate(all="ignore"):
                runner = interpreter.InterpretedFunction(program.train_members.fn)
                runner[(len(result),)](*tensors, result, **constants)
            return result.numpy()

        like = jax.ShapeDtypeStruct(arrays[0].shape, arrays[0].dtype)
        return jax.pure_callback(run, like, *arrays)

    monkeypatch.setattr(launch, "call", call)


@pytest.fixture
def as_if_on_a_gpu(interpreter, monkeypatch):
    monkeypatch.setattr(backend, "require_gpu", lambda device: None)
    monkeypatch.setattr(backend.Triton, "require_installed", lambda self: None)
    monkeypatch.setattr(Lanes, "pays", lambda *_: False)
    monkeypatch.setattr(check, "passed", set())
    xla._compile_once.cache_clear()  # a test may have planted a fault in a kernel
