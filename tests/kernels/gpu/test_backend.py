"""The GPU back end against dae.nn: on a GPU if CuPy finds one, and otherwise in the emulator."""

import functools
import importlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dae.kernels.gpu import check as first_use
from dae.methods.published import semantic
from dae.nn import AdaDelta, Autoencoder, Backend, Layer, Schedule
from tests import backend_checks as checks
from tests import cuda_emulator

# Rounding a number to bf16 changes it by up to 2⁻⁸, and a product rounds two of them.
TOLERANCES = {"fp32": 2e-5, "bf16": 1e-2, "bf16-state": 1.5e-2}
PRODUCTS = [checks.check_forward, checks.check_backward]
DESIGN = checks.DESIGNS["reconstruction"]

in_two_precisions = pytest.mark.parametrize("ops", ["fp32", "bf16"], indirect=True)
in_every_precision = pytest.mark.parametrize("ops", TOLERANCES, indirect=True)
in_bf16 = pytest.mark.parametrize("ops", ["bf16"], indirect=True)


@functools.cache
def has_gpu():
    try:
        return importlib.import_module("cupy").cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@pytest.fixture(scope="module")
def gpu():
    def without_pool():  # inside a pool's large allocations, memcheck would see no overrun
        return importlib.import_module("cupy").cuda.using_allocator(None)

    with without_pool() if has_gpu() else cuda_emulator.installed():
        yield importlib.import_module("dae.kernels.gpu.backend")


@pytest.fixture(scope="module")
def ops(gpu, request):
    if request.param != "fp32" and gpu.GpuBackend().precision == "fp32":
        pytest.skip("this card has no bf16")
    return gpu.GpuBackend(request.param)


def to_bf16(array):
    fractions, exponents = np.frexp(array)
    return np.ldexp(np.round(fractions * 256) / 256, exponents)


class RoundedOperands(Backend):
    """The reference, with the two factors of each product rounded to bf16, and nothing else."""

    def forward(self, x, layer, *rest):
        return super().forward(to_bf16(x), replace(layer, weights=to_bf16(layer.weights)), *rest)

    def backward(self, delta, layer, *rest):
        rounded = replace(layer, weights=to_bf16(layer.weights))
        return super().backward(to_bf16(delta), rounded, *rest)

    def update(self, x, delta, *rest):
        super().update(to_bf16(x), to_bf16(delta), *rest)


def train_briefly(ops, inputs, batch=7):
    """Every number that two steps give."""
    rng = np.random.default_rng(0)
    network = Autoencoder(ops, DESIGN, inputs, 7)
    schedule = checks.random_schedule(rng, 2, batch, 50, 7)
    figures = checks.train(network, checks.depth_like(rng, 50, inputs), schedule)
    return [figures, *(a for layer in checks.read_layers(network) for a in vars(layer).values())]


def test_these_tests_run_on_a_real_gpu(gpu):
    if not has_gpu():
        pytest.skip("no GPU: the CUDA kernels ran in the emulator")
    assert gpu.cupy is not cuda_emulator


@in_every_precision
def test_the_trial_before_first_use_passes_with_room_to_spare(ops, monkeypatch):
    monkeypatch.setattr(first_use, "TOLERANCE", first_use.TOLERANCE / 2)
    first_use.check(ops)  # raises an error on a wrong answer


@in_two_precisions
@pytest.mark.parametrize("sizes", [(1, 1, 1), (5, 3, 7), (6, 64, 128), (33, 129, 65)], ids=str)
@pytest.mark.parametrize("check", checks.OPERATION_CHECKS)
def test_operation(ops, check, sizes):
    check(ops, *sizes, tolerance=TOLERANCES[ops.precision])


@in_bf16
@settings(max_examples=8)
@given(st.sampled_from(checks.OPERATION_CHECKS), *[st.integers(8, 70)] * 3)
def test_operation_at_any_size(ops, check, batch, inputs, outputs):
    check(ops, batch, inputs, outputs, tolerance=TOLERANCES["bf16"])


@in_two_precisions
@pytest.mark.parametrize("check", PRODUCTS)
def test_large_tiles(ops, check, monkeypatch):
    monkeypatch.setattr(ops, "large_product", 0)
    check(ops, 131, 130, 137, TOLERANCES[ops.precision])


@in_two_precisions
@pytest.mark.parametrize("large_product", [0, np.inf], ids=["large", "small"])
@pytest.mark.parametrize("processors", [1, 3], ids=["whole", "split"])
def test_long_sums(ops, large_product, processors, monkeypatch):
    monkeypatch.setattr(ops, "large_product", large_product)
    monkeypatch.setattr(ops, "processors", processors)
    checks.check_forward(ops, 9, 1603, 21, TOLERANCES[ops.precision])
    checks.check_backward(ops, 9, 21, 1603, TOLERANCES[ops.precision])


@in_two_precisions
def test_a_split_sum_at_full_size_is_the_same_in_every_replay(ops):
    """On a GPU the blocks really race, and an update competes for the multiprocessors.

    Two batches take turns, so a stale partial would be the other's. The emulator does a miniature.
    """
    batch, inputs, outputs, steps = (100, 19_200, 500, 256) if has_gpu() else (3, 1030, 5, 4)
    rng = np.random.default_rng(8)
    layer, images = checks.used_layer(rng, inputs, outputs), checks.depth_like(rng, 200, inputs)
    schedule = checks.random_schedule(rng, steps, batch, 200, 1)
    schedule.rows[2:] = np.tile(schedule.rows[:2], (steps // 2 - 1, 1))

    def losses(ops, schedule):
        read, updated, pool = ops.load_layer(layer), ops.load_layer(layer), ops.load_images(images)

        def step(tick):
            x = ops.gather(pool, tick.rows)
            y = ops.forward(x, read, "linear")
            ops.update(x, y, updated, AdaDelta(), tick.rate)
            return [ops.squared_error(ops.forward(x, read, "relu"), y, 1.0)[0]]

        return ops.train(step, schedule)

    got, expected = losses(ops, schedule), losses(Backend(), Schedule(*(f[:2] for f in schedule)))
    checks.assert_close(got[:2], expected, TOLERANCES[ops.precision])
    assert np.array_equal(got[2:], got[:-2])


@in_two_precisions
def test_a_product_drops_out_its_own_result(ops):
    """The plain result stays readable, and a second dropout of it has a mask of its own."""
    rng = np.random.default_rng(6)
    wide, tall = checks.used_layer(rng, 21, 1030), checks.used_layer(rng, 1030, 21)
    matrices = [checks.gaussian(rng, 9, 1030), checks.gaussian(rng, 9, 21)]

    def build(ops):
        down, up = ops.load_layer(tall), ops.load_layer(wide)

        def function(tick, x, target):
            y, below = ops.forward(x, down, "sigmoid"), ops.backward(x, up, target, "linear")
            dropped = [ops.dropout(m, r, tick.seed) for m in (y, below) for r in (0.5, 0.1)]
            return dropped[0], [ops.squared_error(m, target, 1.0)[0] for m in (y, below, *dropped)]

        return function

    checks.compare(ops, build, matrices, 21, TOLERANCES[ops.precision])


@in_every_precision
def test_update_of_many_tiles_from_a_large_batch(ops):
    checks.check_update(ops, 261, 131, 190, TOLERANCES[ops.precision])


@in_bf16
@pytest.mark.parametrize(
    "check",
    [checks.check_reconstruction_loss, checks.check_softmax_loss, checks.check_squared_error],
)
def test_losses_of_rows_wider_than_a_block(ops, check):
    check(ops, 3, 1, 4203, TOLERANCES["bf16"])


@in_every_precision
@pytest.mark.parametrize("design", checks.DESIGNS)
def test_ten_training_steps(ops, design, monkeypatch):
    def gently(*args, make=checks.random_schedule):  # at full rate, any difference blows up
        schedule = make(*args)
        return schedule._replace(rates=schedule.rates / 10)

    monkeypatch.setattr(checks, "random_schedule", gently)
    if ops.precision != "fp32":
        monkeypatch.setattr(checks, "REFERENCE", RoundedOperands(np.float64))
    tolerance = {"fp32": 1e-4, "bf16": 5e-3, "bf16-state": 2e-2}[ops.precision]
    if ops.precision != "fp32" and checks.DESIGNS[design].activation == "relu":
        tolerance = 0.1  # a number that rounds the other way may switch a whole unit on or off
    checks.check_training(ops, checks.DESIGNS[design], tolerance, batch=19, inputs=67, steps=10)


@in_every_precision
def test_resume(ops):
    checks.check_resume(ops, DESIGN, batch=11, inputs=67)


@pytest.mark.parametrize("ops", ["bf16-state"], indirect=True)
def test_a_checkpoint_with_fp32_state_is_taken_up(ops):
    """With the precision `auto`, a run may begin on a CPU or an older card and resume on this."""
    saved = checks.used_layer(np.random.default_rng(7), 70, 67)
    for name, array in vars(ops.read_layer(ops.load_layer(saved))).items():
        rounding = 2**-8 if name in ("weights_h", "weights_s") else 0
        np.testing.assert_allclose(array, getattr(saved, name), rtol=rounding, err_msg=name)


@in_two_precisions
@pytest.mark.parametrize("large_product", [0, np.inf], ids=["large", "small"])
def test_result_does_not_depend_on_who_runs_first(ops, large_product, monkeypatch):
    """The emulator reverses its order of threads and of graph nodes. A GPU just runs twice."""
    monkeypatch.setattr(ops, "large_product", large_product)
    expected = train_briefly(ops, inputs=1030)
    monkeypatch.setattr(cuda_emulator.settings, "descending", True)
    assert all(map(np.array_equal, train_briefly(ops, inputs=1030), expected))


@in_bf16
@pytest.mark.parametrize("descending", [False, True])
def test_a_layer_read_after_its_update_is_the_updated_one(ops, descending, monkeypatch):
    monkeypatch.setattr(cuda_emulator.settings, "descending", descending)
    rng = np.random.default_rng(1)
    layer, matrices = checks.used_layer(rng, 9, 9), list(checks.gaussian(rng, 2, 5, 9))

    def build(ops):
        loaded = ops.load_layer(layer)

        def function(tick, x, delta):
            ops.update(x, delta, loaded, AdaDelta(), tick.rate)
            return ops.forward(x, loaded, "linear"), []

        return function

    checks.compare(ops, build, matrices, 9, TOLERANCES["bf16"])


@in_two_precisions
def test_nan_reaches_the_loss(ops):
    checks.check_nan_reaches_the_loss(ops, checks.DESIGNS["code"], inputs=20)


@in_bf16
def test_a_nan_made_by_an_update_reaches_the_products(ops):
    ones = np.ones((1, 1), np.float32)
    layer = ops.load_layer(Layer.fresh(ones))
    solver = AdaDelta(decay=np.uint32(0x7FFFFFFF).view(np.float32))  # a GPU's own NaN

    def step(tick, x):
        ops.update(x, x, layer, solver, tick.rate)
        return []

    checks.one_step(ops, step, [ones])
    assert np.isnan(ops.infer(lambda x: ops.forward(x, layer, "linear"), ones)).all()


@in_two_precisions
def test_a_layer_comes_back_bit_for_bit(ops):
    bits = np.random.default_rng(2).integers(2**32, size=(70, 67), dtype=np.uint32)
    bits[0, :6] = [0, 0x80000000, 1, 0x3F807FFF, 0x3F808000, 0x7F7FFFFF]
    numbers = np.nan_to_num(bits.view(np.float32))
    layer = Layer(numbers, numbers[0], numbers[::-1], -numbers, numbers[1], numbers[2])
    for name, array in vars(ops.read_layer(ops.load_layer(layer))).items():
        assert array.tobytes() == getattr(layer, name).tobytes(), name


@pytest.mark.parametrize("ops", ["bf16-state"], indirect=True)
def test_bf16_state_keeps_growing_under_a_steady_gradient(ops):
    """S starts at 64·ε and gains ε / 20 a step: less than half a unit in bf16's last place."""
    rng, start, steps = np.random.default_rng(3), 2.0**-20, 100
    ones, solver = np.ones((64, 64), np.float32), AdaDelta(epsilon=start / 64, decay=0.0)
    bias = np.zeros(64, np.float32)
    layer = ops.load_layer(
        Layer(checks.gaussian(rng, 64, 64), bias, ones, start * ones, bias, bias)
    )
    pool = ops.load_images(ones)

    def step(tick):
        x = ops.gather(pool, tick.rows)
        ops.update(x, x, layer, solver, tick.rate)
        return []

    ops.train(step, checks.random_schedule(rng, steps, 1, 1, 1))
    growth = ops.read_layer(layer).weights_s.mean() - start
    assert growth == pytest.approx(steps * (1 - solver.rho) * solver.epsilon, rel=0.05)


@in_bf16
def test_a_schedule_longer_than_the_device_holds(gpu, ops, monkeypatch):
    expected = train_briefly(ops, inputs=20)
    monkeypatch.setattr(gpu, "SCHEDULE_STEPS", 1)
    assert all(map(np.array_equal, train_briefly(ops, inputs=20), expected))


@in_bf16
def test_the_graph_is_kept_until_the_step_changes(gpu, ops, monkeypatch):
    captures, capture = [], gpu.Program._capture
    monkeypatch.setattr(gpu.Program, "_capture", lambda self: captures.append(1) or capture(self))
    zeros, *pools = (ops.load_images(np.full((1, 2), n, np.float32)) for n in (0, 1, 2))
    schedule = checks.random_schedule(np.random.default_rng(4), 3, 2, 1, 1)

    def step(tick):
        return [ops.squared_error(*(ops.gather(p, tick.rows) for p in (pools[0], zeros)), 1.0)[0]]

    assert (ops.train(step, schedule) == 1).all() and (ops.train(step, schedule) == 1).all()
    assert len(captures) == 1
    pools.pop(0)
    assert (ops.train(step, schedule) == 4).all()


@in_bf16
def test_infer_streams_batches_from_several_threads(gpu, ops, monkeypatch):
    monkeypatch.setattr(gpu, "INFER_BATCH", 8)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: checks.check_infer(ops, n, TOLERANCES["bf16"]), [1, 8, 9, 31]))


@in_bf16
def test_what_would_read_out_of_bounds_is_refused(ops):
    network, images = Autoencoder(ops, DESIGN, 20, 7), np.zeros((5, 20), np.uint8)
    good = checks.random_schedule(np.random.default_rng(5), 1, 3, 5, 7)
    for bad in {"rows": good.rows + 5}, {"rows": good.rows - 5}, {"labels": good.labels + 7}:
        with pytest.raises(IndexError, match="outside"):
            checks.train(network, images, Schedule(**good._asdict() | bad))
    with pytest.raises(ValueError, match="expected 20 numbers a sample, not 19"):
        checks.train(network, images[:, 1:], good)


@pytest.mark.parametrize("ops", ["fp32"], indirect=True)
def test_semantic_modelling_is_recorded_and_replayed(ops, monkeypatch):
    monkeypatch.setattr(semantic, "STEPS", 5)
    rng = np.random.default_rng(0)
    codes, labels = rng.normal(size=(300, 6)), rng.integers(3, size=300)
    found, expected = (semantic.fit_semantics(o, codes, labels, 3) for o in (ops, Backend()))
    assert found.apply(codes) == pytest.approx(expected.apply(codes), abs=1e-5)
