"""Cases that run together in one torch process, for test_runtime_patches.py.

`layer_cases.py layer` runs them over the layer, and `layer_cases.py bare` over torch_npu alone.
A `fixed_` case must fail without the patches. A `kept_` case holds with them.
"""

import json
import sys
import traceback
import unittest
from pathlib import Path

from porter.runtime import device, layer

if sys.argv[1] == "layer":
    layer.activate()
elif device.choose() == "sim":
    from porter.simulator.start import start

    start()

import pytest
import torch
import torch_npu
from torch._prims import rng_prims
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

RAND_LIKE = torch.ops.aten.rand_like.default
NPU = torch.device("npu:0")


def philox(seed, offset=0, device=NPU, where="cpu", op=None):
    # Looked up now: torch_npu may register the op again late, which frees the one before.
    op = op or torch.ops.rngprims.philox_rand
    seed, offset = torch.tensor(seed, device=where), torch.tensor(offset, device=where)
    return op((5,), seed, offset, None, device, torch.float32)


def same(first, second):
    return torch.equal(first.cpu(), second.cpu())


def generated_classes(generic, **options):
    from torch.testing._internal.common_device_type import instantiate_device_type_tests

    scope = {generic.__name__: generic}
    instantiate_device_type_tests(generic, scope, **options)
    return scope


def run_strictly(test_class):
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(test_class).run(result)
    assert result.testsRun
    assert result.errors + result.failures + result.skipped == []


# These come first: they are about a process that has not used the device yet.


def kept_probes_leave_the_device_and_the_generator_alone():
    torch.default_generator.manual_seed(1234)  # as the harness does on import, in some releases
    before = torch.get_rng_state()
    for name in layer.in_force():
        # Not torch_npu._inductor, which initialises the device itself in some releases.
        if layer.load(name).AFTER.startswith("torch.testing._internal.common_"):
            __import__(layer.load(name).AFTER)
    assert not torch.npu.is_initialized()
    assert same(torch.get_rng_state(), before)


def fixed_default_generators_before_initialisation():
    assert not torch.npu.is_initialized()
    assert torch.npu.default_generators[0].device == NPU


def fixed_streams_of_a_device_not_yet_used():
    assert torch.npu.current_stream(1) == torch.npu.default_stream(1)
    assert torch.npu.current_device() == 0


def kept_stream_of_a_missing_device_raises():
    with pytest.raises(RuntimeError, match="out of index range"):
        torch.accelerator.current_stream(torch.npu.device_count())


def bare_graphsafe_without_dynamo():
    x = torch.empty(4, device=NPU)
    generator = torch.npu.default_generators[0].clone_state()
    rng_prims.graphsafe_run_with_rng_state(RAND_LIKE, x, rng_state=generator)


def bare_philox_heeds_its_seed():
    assert not same(philox(1)[0], philox(2)[0])
    assert not same(philox(1)[0], philox(1, 8)[0])


def fixed_philox_takes_a_seed_on_the_npu():
    for op in (torch.ops.rngprims.philox_rand, torch.ops.rngprims.philox_rand.default):
        assert same(philox(3, 8, where=NPU, op=op)[0], philox(3, 8)[0])


def fixed_philox_offset_can_be_fed_back():
    torch.npu.manual_seed(9)
    expected = [torch.rand(5, device=NPU) for _ in range(2)]
    first, offset = philox(9)
    assert same(first, expected[0])
    assert same(philox(9, int(offset))[0], expected[1])


def fixed_philox_keeps_its_tag():
    import gc

    gc.collect()
    assert torch.Tag.nondeterministic_seeded in torch.ops.rngprims.philox_rand.default.tags


def fixed_philox_still_refuses_the_cpu():
    with pytest.raises(RuntimeError, match="does not use Philox"):
        philox(1, device=torch.device("cpu"))


def fixed_philox_on_the_operands_device():
    other = torch.device("npu:1")
    before = torch.npu.get_rng_state_all()
    values, _ = philox(4, device=other)
    assert values.device == other
    assert not same(values, philox(5, device=other)[0])
    assert all(map(same, before, torch.npu.get_rng_state_all()))


def kept_philox_traces():
    def draw(seed, offset):
        return torch.ops.rngprims.philox_rand((5,), seed, offset, None, NPU, torch.float32)[0]

    graph = make_fx(draw, tracing_mode="fake")(torch.tensor(1), torch.tensor(0))
    assert same(graph(torch.tensor(-7), torch.tensor(4)), philox(-7, 4)[0])


def fixed_save_on_the_operands_device():
    x = torch.empty(5, device="npu:1")
    torch.rand(3, device="npu:1")
    expected = torch.npu.get_rng_state(1)
    assert not same(expected, torch.npu.get_rng_state(0))
    assert same(rng_prims.run_and_save_rng_state(RAND_LIKE, x)[0], expected)


def fixed_replay_on_the_operands_device():
    state = torch.npu.get_rng_state(1)
    expected = torch.rand(5, device="npu:1")
    assert same(rng_prims.run_with_rng_state(state, torch.rand, 5, device="npu:1"), expected)


def fixed_save_under_make_fx():
    x = torch.empty(5, device=NPU)
    for mode in ("real", "fake", "symbolic"):
        graph = make_fx(
            lambda x: rng_prims.run_and_save_rng_state(RAND_LIKE, x), tracing_mode=mode
        )(x)
        assert [node.target for node in graph.graph.nodes].count(RAND_LIKE) == 0
        state, values = graph(x)
        replay = make_fx(
            lambda state, x: rng_prims.run_with_rng_state(state, RAND_LIKE, x), tracing_mode=mode
        )(state, x)
        assert same(replay(state, x), values)


def fixed_patching_twice():
    torch_npu.utils._inductor.patch_register_run_and_save_rng_state_op()
    torch_npu.utils._inductor.patch_register_run_with_rng_state_op()


def fixed_replay_of_a_state_on_the_npu():
    x = torch.empty(5, device=NPU)
    state, values = rng_prims.run_and_save_rng_state(RAND_LIKE, x)
    assert same(rng_prims.run_with_rng_state(state.to(NPU), RAND_LIKE, x), values)


def kept_replay_restores_the_state_after_an_error():
    def draw_then_fail(x):
        torch.rand_like(x)
        raise ValueError

    x = torch.empty(5, device=NPU)
    state, _ = rng_prims.run_and_save_rng_state(RAND_LIKE, x)
    torch.rand_like(x)
    before = torch.npu.get_rng_state()
    with pytest.raises(ValueError):
        rng_prims.run_with_rng_state(state, draw_then_fail, x)
    assert same(torch.npu.get_rng_state(), before)


def kept_fake_tensors_draw_nothing():
    before = torch.npu.get_rng_state()
    with FakeTensorMode():
        x = torch.empty(5, device=NPU)
        state, saved = rng_prims.run_and_save_rng_state(RAND_LIKE, x)
        results = saved, rng_prims.run_with_rng_state(state, RAND_LIKE, x), philox(1)[0]
    assert [(type(each), each.device, each.shape) for each in results] == [
        (FakeTensor, NPU, (5,))
    ] * 3
    assert same(torch.npu.get_rng_state(), before)


def kept_cpu_state_ops():
    x = torch.empty(5)
    before = torch.get_rng_state()
    state, values = make_fx(lambda x: rng_prims.run_and_save_rng_state(RAND_LIKE, x))(x)(x)
    assert state.shape == before.shape
    assert same(rng_prims.run_with_rng_state(state, RAND_LIKE, x), values)


def kept_graphsafe_on_each_device():
    for index in range(2):
        x = torch.empty(5, device=f"npu:{index}")
        default = torch.npu.default_generators[index]
        lent, before = default.clone_state(), default.get_state()
        values = rng_prims.graphsafe_run_with_rng_state(RAND_LIKE, x, rng_state=lent)
        assert same(default.get_state(), before)
        assert same(values, torch.rand_like(x))


def fixed_graphsafe_under_inductor():
    from torch.utils.checkpoint import checkpoint

    def scaled(x):
        return checkpoint(lambda x: x * torch.empty_like(x).uniform_(), x, use_reentrant=False)

    x = torch.ones(8, device=NPU, requires_grad=True)
    drawn = torch.compile(scaled, fullgraph=True)(x)
    drawn.sum().backward()
    assert same(x.grad, drawn)


def kept_saving_after_a_graph_break():
    x = torch.empty(5, device=NPU)
    state, values = torch.compile(lambda x: rng_prims.run_and_save_rng_state(RAND_LIKE, x))(x)
    assert same(rng_prims.run_with_rng_state(state, RAND_LIKE, x), values)


def fixed_functionalize_rng_ops():
    from functorch.compile import aot_function

    def draw(x):
        state = torch.npu.get_rng_state()
        first = torch.rand_like(x)
        torch.npu.set_rng_state(state)
        return first, torch.rand_like(x), torch.rand(5, device=NPU)

    targets = []

    def note(graph, _):
        targets.extend(node.target for node in graph.graph.nodes)
        return graph

    x = torch.empty(5, device=NPU)
    torch.npu.manual_seed(6)
    expected = [*draw(x), torch.npu.get_rng_state()]
    torch.npu.manual_seed(6)
    with torch._functorch.config.patch(functionalize_rng_ops=True):
        got = [*aot_function(draw, note)(x), torch.npu.get_rng_state()]
    assert targets.count(torch.ops.rngprims.philox_rand.default) == 3
    assert all(map(same, got, expected))


def fixed_functionalized_dropout_has_a_gradient():
    from functorch.compile import aot_function, nop

    x = torch.ones(64, device=NPU, requires_grad=True)
    with torch._functorch.config.patch(functionalize_rng_ops=True):
        dropped = aot_function(lambda x: torch.nn.functional.dropout(x, 0.5), nop)(x)
        dropped.sum().backward()
    assert set(dropped.tolist()) == {0, 2}
    assert same(x.grad, dropped)


def fixed_torchscript_compiles():
    def filled(n: int):
        return torch.ones(n) + torch.arange(n) + torch.fft.fftfreq(n) * 0

    class Doubler(torch.jit.ScriptModule):
        @torch.jit.script_method
        def forward(self, x):
            return x * 2

    scripted = torch.jit.script(filled)
    assert "aten::ones" in str(scripted.graph)
    assert scripted(2).tolist() == [1, 2]
    assert "aten::mul" in str(Doubler().graph)


def fixed_file_names_are_left_alone():
    for name in ("my_cuda.pt", "cuda"):
        torch.save(torch.ones(2), name)
        assert torch.load(name, "cuda:0").device == NPU
        assert torch.from_file(name, size=2, dtype=torch.uint8).tolist() == list(b"PK")


def kept_device_strings_are_still_transferred():
    cpu, npu = torch.ones(2), torch.ones(2, device=NPU)
    for name, index in [("cuda", 0), ("cuda:1", 1), (torch.device("cuda", 1), 1), (1, 1)]:
        made = [
            cpu.to(name),
            npu.to(name),
            cpu.new_ones(2, device=name),
            torch.nn.Linear(1, 1).to(name).weight,
            torch.zeros_like(npu, device=name),
            torch.randint_like(npu, 3, device=name),
            npu.new_empty_strided((1,), (1,), device=name),
            torch.tensor([1.0], device=name),
            torch.as_tensor(cpu, device=name),
            torch.randn(2, device=name),
            torch.arange(2, device=name),
            torch.tril_indices(2, 2, device=name),
            torch.fft.fftfreq(2, device=name),
        ]
        devices = [each.device for each in made]
        assert set(devices) == {torch.device("npu", index)}, (name, devices)
    assert npu.to("cuda:0") is npu
    with FakeTensorMode():
        assert torch.empty(2, device="cuda").device == NPU


def fixed_cuda_left_in_compiled_code():
    add = torch.compile(lambda x: x + torch.ones(2, device="cuda"), fullgraph=True)
    assert add(torch.ones(2, device=NPU)).tolist() == [2, 2]


def fixed_functions_can_be_pickled():
    import pickle

    methods = [torch.Tensor.to, torch.Tensor.new_zeros, torch.nn.Module.to]
    others = [torch.load, torch.set_default_device, torch.is_autocast_enabled, torch.amp.custom_fwd]
    for function in [torch.full, torch.tensor, torch.fft.fftfreq, *methods, *others]:
        assert pickle.loads(pickle.dumps(function)) is function


def fixed_a_function_mode_sees_the_function_that_was_called():
    seen = []

    class Record(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **(kwargs or {}))

    with Record():
        torch.rand_like(torch.tensor([1.0], device=NPU)).new_ones(1).to("cpu")
    assert seen == [torch.tensor, torch.rand_like, torch.Tensor.new_ones, torch.Tensor.to]


def fixed_a_warning_names_the_caller():
    with pytest.warns(UserWarning, match="number of elements in the out tensor") as caught:
        torch.arange(3, out=torch.empty(2))
    assert caught[0].filename == __file__


def fixed_factories_that_stay_wrapped_act_as_torchs_own():
    from torch._dynamo.utils import counters

    def shifted(x):
        return x + torch.tensor([1.0], device=x.device) + torch.as_tensor(x, device=x.device)

    x = torch.ones(1, device=NPU)
    assert torch.jit.script(shifted)(x).item() == 3
    counters.clear()
    with torch._functorch.config.patch(enable_autograd_cache=True, strict_autograd_cache=True):
        for _ in range(2):
            torch._dynamo.reset()
            assert torch.compile(shifted, fullgraph=True)(x).item() == 3
    assert counters["aot_autograd"]["autograd_cache_hit"] >= 1
    with torch.device(NPU):
        assert torch.tensor(1).device == torch.asarray([1]).device == NPU
    for made in [
        torch.asarray([1.0], device="cuda"),
        torch.sparse_coo_tensor([[0]], [1.0], (1,), device="cuda"),
        torch.ones(1).new_tensor([1.0], device="cuda"),
    ]:
        assert made.device == NPU


def fixed_factories_hit_the_aot_autograd_cache():
    from torch._dynamo.utils import counters

    def shifted(x):
        return x + torch.ones(2, device=NPU) + torch.zeros_like(x)

    counters.clear()
    with torch._functorch.config.patch(enable_autograd_cache=True, strict_autograd_cache=True):
        for _ in range(2):
            torch._dynamo.reset()
            torch.compile(shifted, fullgraph=True)(torch.ones(2, device=NPU))
    assert counters["aot_autograd"]["autograd_cache_hit"] >= 1


def fixed_device_context_compiles():
    def on_second(x):
        with torch.npu.device("npu:1"):
            y = torch.ones(2, device="npu")
        with torch.cuda.device(x.device):
            return x * 2, y

    doubled, y = torch.compile(on_second, backend="eager", fullgraph=True)(torch.ones(2).npu())
    assert (doubled.tolist(), y.device.index, torch.npu.current_device()) == ([2, 2], 1, 0)
    doubled, _ = torch.compile(on_second, backend="aot_eager", fullgraph=True)(torch.ones(2).npu())
    assert doubled.tolist() == [2, 2]


def kept_a_new_event_compiles():
    def recorded(x):
        event = torch.npu.Event()
        event.record()
        event.wait()
        return x + 1

    assert torch.compile(recorded, backend="aot_eager")(torch.ones(2).npu()).tolist() == [2, 2]

    class Own(torch.Event):
        pass

    assert not issubclass(torch.npu.Event, Own)


def kept_dynamo_has_only_torch_npus_rules_for_its_functions():
    counted = torch.compile(lambda x: x * torch.npu.device_count(), backend="eager", fullgraph=True)
    assert counted(torch.ones(1).npu()).item() == torch.npu.device_count()


def kept_code_that_dynamo_skips_changes_the_stream():
    side = torch.npu.Stream()

    @torch.compiler.disable(recursive=False)  # as FullyShardedDataParallel's own code is
    def stream_inside():
        with torch.npu.stream(side):
            return torch.npu.current_stream()

    compiled = torch.compile(lambda x: (x + 1, stream_inside()), backend="eager")
    assert compiled(torch.ones(2).npu())[1] == side


def fixed_wrapped_functions_compile():
    def cast(x):
        with torch.autocast("npu", dtype=torch.bfloat16):
            return x.to(device="npu", dtype=torch.get_autocast_dtype("npu"))

    cast = torch.compile(cast, backend="eager", fullgraph=True)
    assert cast(torch.ones(2)).dtype is torch.bfloat16


def kept_dynamo_knows_the_functions_that_wrappers_hide():
    def gathered(x):
        torch.set_default_device(None)
        with torch.profiler.profile():
            return torch.Tensor.to(torch.tensor([x[1], x[0]]), torch.int32)

    compiled = torch.compile(gathered, backend="aot_eager", fullgraph=True)
    assert compiled(torch.arange(2.0)).tolist() == [1, 0]


def kept_the_default_device_may_be_named_cuda():
    torch.set_default_device("cuda")
    try:
        made = {torch.ones(1).device.type, torch.tensor(1).device.type}
        assert made == {torch.get_default_device().type} == {"npu"}
    finally:
        torch.set_default_device(None)


def kept_an_autocast_outlives_a_graph_break():
    def product(x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            torch._dynamo.graph_break()
            return x @ x

    assert torch.compile(product, backend="eager")(torch.ones(2, 2)).dtype is torch.bfloat16


def fixed_torchscript_can_make_a_generator():
    def drawn():
        generator = torch.Generator(device="cpu")
        generator.manual_seed(3)
        return torch.rand(2, generator=generator)

    scripted = torch.jit.script(drawn)
    assert scripted is not drawn
    assert scripted().tolist() == drawn().tolist()


def kept_torch_lists_no_architecture_of_cuda():
    assert torch.cuda.get_arch_list() == []


def fixed_generators_are_real():
    generator = torch.Generator(device="cuda")
    assert isinstance(generator, torch.Generator)
    torch.npu.default_generators[0].clone_state().graphsafe_set_state(generator)


def fixed_capability_checks():
    from torch.testing._internal.common_cuda import CDNA2OrLater, SM80OrLater, SM90OrLater

    assert SM80OrLater
    assert not SM90OrLater
    assert not CDNA2OrLater()
    assert torch.npu.get_device_properties(0).major == 8


def fixed_cpu_profiler():
    from torch.profiler import ProfilerActivity, profile, schedule

    once = schedule(wait=0, warmup=0, active=1)
    for profiler in (
        torch.autograd.profiler.profile(),
        profile(activities=[ProfilerActivity.CPU], schedule=once),
    ):
        with profiler:
            torch.ones(2).sin()
        assert "aten::sin" in [each.key for each in profiler.key_averages()]
    both = profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], schedule=once)
    assert isinstance(both, torch_npu.profiler.profile)
    assert both.current_action is torch_npu.profiler.ProfilerAction.RECORD_AND_SAVE


def fixed_autocast_query_compiles():
    add = torch.compile(lambda x: x + torch.is_autocast_enabled(), backend="eager", fullgraph=True)
    assert add(torch.zeros(1)).item() == 0
    with torch.autocast("npu"):
        assert add(torch.zeros(1)).item() == 1

    def asks() -> bool:
        return torch.is_autocast_enabled()

    assert not torch.jit.script(asks)()


def fixed_class_names_and_dtypes():
    from torch.testing._internal import common_device_type as harness
    from torch.testing._internal.common_utils import TestCase

    for _ in range(2):

        class TestX(TestCase):
            @harness.dtypes(torch.float32)
            @harness.dtypesIfPRIVATEUSE1(torch.float16)
            def test_a(self, device, dtype): ...

        classes = generated_classes(TestX)
        assert list(classes) == ["TestXCPU", "TestXNPU"]
        assert hasattr(classes["TestXNPU"], "test_a_npu_float16")


def fixed_only_for_and_except_for():
    from torch.testing._internal.common_device_type import get_desired_device_type_test_bases

    for options, expected in [
        ({"only_for": "npu"}, ["npu"]),
        ({"only_for": ["npu:0"]}, ["npu"]),
        ({"only_for": ("cpu", "privateuse1")}, ["cpu", "npu"]),
        ({"except_for": "npu"}, ["cpu"]),
        ({"only_for": "cuda"}, []),
    ]:
        bases = get_desired_device_type_test_bases(**options)
        assert [base.device_type for base in bases] == expected


def fixed_all_device_types():
    from torch.testing._internal.common_device_type import get_all_device_types

    assert get_all_device_types() == ["cpu", "npu"]


def fixed_large_tensor_test():
    from torch.testing._internal.common_device_type import largeTensorTest

    for name in ("npu", "cuda", "cpu"):
        with pytest.raises(unittest.SkipTest, match="Insufficient"):
            largeTensorTest("100000GB", name)(lambda self: "ran")(None)
        assert largeTensorTest(1024, name)(lambda self: "ran")(None) == "ran"


def fixed_npu_tests_run_off_the_default_stream():
    from torch.testing._internal.common_utils import TestCase

    class TestX(TestCase):
        def test_a(self, device):
            assert torch.npu.current_stream() != torch.npu.default_stream()

    (npu_class,) = generated_classes(TestX, only_for="npu").values()
    run_strictly(npu_class)
    assert torch.npu.current_stream() == torch.npu.default_stream()
    assert not hasattr(torch._C, "_cuda_setStream")


def fixed_leak_check():
    from torch.testing._internal.common_utils import TestCase

    with TestCase().assertLeaksNoCudaTensors():
        torch.ones(8, device=NPU)
    with pytest.raises(RuntimeError, match="leak"), TestCase().assertLeaksNoCudaTensors():
        leaked = torch.empty(1 << 25, dtype=torch.uint8, device=NPU)
    del leaked


def fixed_cudnn_is_known_to_be_missing():
    from torch.testing._internal.common_cuda import TEST_CUDNN

    assert TEST_CUDNN is False


def fixed_jit_utils_imports():
    from torch.testing._internal.jit_utils import RUN_CUDA_HALF

    assert RUN_CUDA_HALF


def fixed_names_of_hand_made_ports():
    from torch.testing._internal.common_device_type import onlyNPU

    assert onlyNPU(lambda self: "ran")(type("Case", (), {"device_type": "npu"})) == "ran"


def fixed_harness_names_of_hand_made_ports():
    from torch.testing._internal.common_utils import TEST_NPU, to_npu

    assert TEST_NPU
    assert [each.device for each in to_npu([torch.ones(1)])] == [NPU]


def fixed_module_tests_of_hand_made_ports():
    from torch.testing._internal.common_nn import CriterionTest, ModuleTest

    calls = []
    for kind in (ModuleTest, CriterionTest):
        test = kind(torch.nn.L1Loss, input_size=(2,), target_size=(2,))
        test.test_cuda = lambda *arguments: calls.append(arguments)
        test.test_npu("case")
    assert calls == [("case",), ("case", torch.float, None)]


def fixed_tf32_is_not_supported():
    assert torch.cuda.is_tf32_supported() is False


def fixed_opinfo_follows_cuda_but_for_its_skips():
    from torch.testing._internal import common_device_type as harness
    from torch.testing._internal.common_dtype import floating_types, floating_types_and
    from torch.testing._internal.opinfo.core import DecorateInfo, OpInfo

    looser = harness.toleranceOverride({torch.half: harness.tol(1, 1)})
    info = OpInfo(
        "abs",
        dtypes=floating_types(),
        dtypesIfCUDA=floating_types_and(torch.half),
        decorators=[harness.onlyCUDA, DecorateInfo(looser, device_type="cuda")],
        skips=[DecorateInfo(unittest.expectedFailure, device_type="cuda")],
    )
    assert torch.half in info.supported_dtypes("npu") & info.supported_backward_dtypes("npu:0")
    assert torch.half not in info.supported_dtypes("cpu")
    assert info.get_decorators("T", "test_a", "npu", torch.half, {}) == [looser]
    assert info.get_decorators("T", "test_a", "cpu", torch.half, {}) == [harness.onlyCUDA]


def fixed_fused_optimizers_are_tested():
    from torch.testing._internal.common_optimizers import optim_db

    fused = {info.name for info in optim_db if "npu" in info.supports_fused_on}
    assert "AdamW" in fused
    assert "LBFGS" not in fused


def fixed_overrides_list():
    assert torch.to_dlpack not in torch.overrides.get_overridable_functions()[torch]
    methods = torch.overrides.get_overridable_functions()[torch.Tensor]
    assert set(methods) <= set(torch.overrides.get_testing_overrides())


def fixed_opcheck():
    x = torch.ones(2, device=NPU, requires_grad=True)
    verdict = torch.library.opcheck(
        torch.ops.aten.sin.default, (x,), test_utils="test_autograd_registration"
    )
    assert verdict == {"test_autograd_registration": "SUCCESS"}


def kept_a_second_application_changes_nothing():
    from unittest import mock

    applied = [name for name, state in layer.states.items() if state is layer.State.APPLIED]
    assert "philox-rand" in applied
    for name in applied:
        with mock.patch.object(layer.load(name), "fix") as fix:
            layer.apply(name)
        assert not fix.called, name
        assert layer.states[name] is layer.State.APPLIED


def outcomes(prefixes):
    found = {}
    for name, case in list(globals().items()):
        if name.startswith(prefixes):
            try:
                case()
                found[name] = None
            except (Exception, pytest.fail.Exception):
                found[name] = traceback.format_exc()
    return found


if sys.argv[1] == "layer":
    report = outcomes("fixed_" if layer.turned_off() else ("fixed_", "kept_"))
else:
    report = {"without": {}, "with": {}}
    # In this order, because calling philox_rand imports dynamo, which hides the other fault.
    for patch, prefix in [("graphsafe-rng", "bare_graphsafe"), ("philox-rand", "bare_philox")]:
        report["without"] |= outcomes(prefix)
        layer.apply(patch)
        report["with"] |= outcomes(prefix)
Path(sys.argv[2]).write_text(json.dumps(report))
