import jax
import pytest

from kg_gcnr_jax import compiling

ON_CPU = compiling.UNSPLIT | {compiling.EFFORT: 1}


def options_on(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    monkeypatch.setattr(jax, "jit", lambda function, **given: given["compiler_options"])
    return compiling.jit(one_core=True)(abs).jitted


@pytest.mark.parametrize("options", [compiling.UNTUNED, ON_CPU])
def test_the_compiler_knows_the_options(options):
    assert jax.jit(abs, compiler_options=options)(-1.0) == 1


@pytest.mark.parametrize(
    ("backend", "options"), [("gpu", compiling.UNTUNED), ("cpu", ON_CPU), ("tpu", {})]
)
def test_each_device_gets_its_own_options(backend, options, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    assert options_on(backend, monkeypatch) == options


def test_a_users_own_flag_wins(monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=4")
    assert options_on("gpu", monkeypatch) == {"xla_gpu_enable_triton_gemm": False}


@pytest.mark.parametrize(
    ("backend", "chosen", "used"),
    [("gpu", None, "float32"), ("gpu", "bfloat16", "bfloat16"), ("cpu", None, None)],
)
def test_an_accelerator_multiplies_in_float32_unless_told(backend, chosen, used, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    seen = []
    with jax.default_matmul_precision(chosen):
        compiling.jit()(lambda: seen.append(jax.config.jax_default_matmul_precision))()
    assert seen == [used]
