"""A second device that computes on the CPU, but keeps a GPU's rules.

Its tensors do not mix with the host's or turn into arrays, each wait for it is counted, and its graphs replay
operations without running any Python. It cannot show CUDA's speed, rounding or own restrictions.
Torch cannot forget a device, so import this only in a process of its own.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


backend_registration._setup_privateuseone_for_python_backend("standin", _Backend())
LIBRARY = torch.library.Library("_", "IMPL")
LIBRARY.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")  # it keeps full precision
DEVICE, CPU, aten = torch.device("standin", 0), torch.device("cpu"), torch.ops.aten
COPIES = {aten._to_copy, aten.copy_}
INDEXING = {aten.index, aten.index_put_, aten._index_put_impl_}  # these take the host's indices
WAITING = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten._linalg_check_errors}


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, dtype=values.dtype, device=DEVICE, **layout)
        tensor.held = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return GPU.run(function, arguments, options or {})

    def tolist(self):
        return self.cpu().tolist()


class Graph:
    """Like CUDA's, a recording has no effect until it is replayed."""

    def capture_begin(self, pool, mode):
        self.operations, self.overwritten, GPU.recording = [], [], self

    def capture_end(self):
        GPU.recording = None
        for tensor, values in reversed(self.overwritten):
            tensor.copy_(values)

    def pool(self):
        return 0

    def replay(self):
        GPU.replays += 1
        fresh = {}
        for function, inputs, outputs in self.operations:
            arguments, options = tree_map(lambda each: fresh.get(id(each), each), inputs)
            results = zip(tree_leaves(outputs), tree_leaves(function(*arguments, **options)), strict=True)
            fresh.update({id(old): new for old, new in results if old is not None})


class StandIn(TorchDispatchMode):
    waits, replays, recording = 0, 0, None

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return self.run(function, arguments, options or {})

    def run(self, function, arguments, options):
        tensors = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
        there = [each for each in tensors if each.device == DEVICE]
        asked, kind = options.get("device"), function.overloadpacket
        if not there and (asked is None or asked.type != DEVICE.type):
            return function(*arguments, **options)
        hosts = [each for each in tensors if each.device == CPU and (each.ndim or kind is aten._to_copy)]
        if hosts and kind not in COPIES | INDEXING:
            raise RuntimeError(f"{function} mixes devices")
        masked = kind in INDEXING and any(each.dtype == torch.bool for each in tensors[1:])
        if hosts or masked or asked == CPU or kind in WAITING:
            self.waits += 1
            if self.recording:
                raise RuntimeError(f"{function} waits for the device while a graph is recorded")
        function = aten.conj_physical.default if kind is aten._conj else function  # no lazy views below the dispatcher
        inputs = tree_map(_on_host, (arguments, options))
        if self.recording and function._schema.is_mutable:
            written = inputs[1].get("out", inputs[0][0])
            self.recording.overwritten.append((written, written.clone()))
        outputs = function(*inputs[0], **inputs[1])
        if self.recording:
            self.recording.operations.append((function, inputs, outputs))
        if function._schema.is_mutable:
            return options.get("out", arguments[0])
        return (
            outputs
            if asked == CPU
            else tree_map(lambda each: OnDevice(each) if torch.is_tensor(each) else each, outputs)
        )


def _on_host(value):
    if isinstance(value, OnDevice):
        return value.held
    return CPU if isinstance(value, torch.device) else value


class Literals(TorchFunctionMode):
    """Tensors made from Python values skip the dispatcher, so they are made on the host and then moved."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if function is torch.Tensor.new_tensor:
            like, *arguments = arguments
            function, options = torch.tensor, {"dtype": like.dtype, "device": like.device}
        if function in (torch.tensor, torch.as_tensor) and options.get("device") == DEVICE:
            return function(*arguments, **options | {"device": None}).to(DEVICE)
        return function(*arguments, **options)


GPU = StandIn()


@contextmanager
def stand_in_gpu():
    """Yield the counts of `waits` and `replays`. Inside, the name "cuda" chooses the stand-in."""
    from CMetaINRLib.fitting import devices, graphs
    from CMetaINRLib.pipelines import estimate, track

    def choose(name):
        return DEVICE if name == "cuda" else devices.choose_device(name)

    def stream(device):
        return SimpleNamespace(wait_stream=lambda other: None)

    with (
        mock.patch.multiple(torch.cuda, CUDAGraph=Graph, Stream=stream, current_stream=stream, stream=nullcontext),
        mock.patch.object(graphs, "records_graphs", DEVICE.__eq__),
        mock.patch.object(estimate, "choose_device", choose),
        mock.patch.object(track, "choose_device", choose),
        GPU,
        Literals(),
    ):
        yield GPU
