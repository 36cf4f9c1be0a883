"""A second device for a CPU-only torch, which needs a process of its own.

It computes real numbers, refuses to mix devices, applies CUDA's autocast lists, and counts operations and waits for the
device. It cannot see kernels, pinned memory or NCCL.
"""

import collections
import contextlib
import re
import sys
from pathlib import Path
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend


class _Module(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


_setup_privateuseone_for_python_backend("gpu", _Module())
aten, GPU = torch.ops.aten, torch.device("gpu", 0)
operations, waits = collections.Counter(), collections.Counter()

_CTC = {aten._ctc_loss, aten._ctc_loss_backward}
_MAY_MIX = {aten.copy_, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_} | _CTC
_WAITS = {aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.masked_select, aten.equal} | _CTC
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.convolution, aten.convolution_backward}
_FREE = {aten.empty, aten.empty_like, aten.new_empty, aten.empty_strided, aten.new_empty_strided}
_FREE |= {aten._unsafe_view, aten._local_scalar_dense}


def _wait(kind):
    frame = sys._getframe()
    while frame and not frame.f_globals["__name__"].startswith("trainer."):
        frame = frame.f_back
    waits[f"{kind} in {frame.f_code.co_qualname}" if frame else kind] += 1


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True

    @staticmethod
    def __new__(cls, plain):
        layout = {"strides": plain.stride(), "storage_offset": plain.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, plain.shape, **layout, dtype=plain.dtype, device=GPU
        )
        tensor.plain = plain
        return tensor

    def __repr__(self):
        return f"OnGpu({self.plain})"

    def tolist(self):
        _wait("tolist")
        return self.plain.tolist()

    def numpy(self):
        raise TypeError("can't convert a GPU tensor to numpy")

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


def _widely(function, args, kwargs):
    """Sums in fp32, as tensor cores do. A CPU without half precision would take a hundred times as long."""
    (dtype,) = {each.dtype for each in tree_leaves(args) if isinstance(each, torch.Tensor)}
    wide = tree_map_only(torch.Tensor, torch.Tensor.float, args)
    return tree_map_only(torch.Tensor, lambda each: each.to(dtype), function(*wide, **kwargs))


def _run(function, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    on_gpu, target = any(isinstance(each, OnGpu) for each in tensors), kwargs.get("device")
    to_gpu, operation = on_gpu if target is None else target.type == "gpu", function.overloadpacket
    if not (on_gpu or to_gpu or any(isinstance(each, torch.device) and each.type == "gpu" for each in args)):
        return function(*args, **kwargs)
    if torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), "CompositeImplicitAutograd"):
        with _Operations():  # these arrive whole in inference mode
            return function._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
    if (
        on_gpu
        and operation not in _MAY_MIX
        and any(not isinstance(each, OnGpu) and each.ndim for each in tensors)
    ):
        raise RuntimeError(f"Expected all tensors to be on the same device: {function}")
    if operation is aten.index and not isinstance(args[0], OnGpu):
        raise RuntimeError("indices should be on the CPU")
    if operation is aten._to_copy and on_gpu != to_gpu and not kwargs.get("non_blocking"):
        _wait("upload" if to_gpu else "download")
    crosses = operation is aten.copy_ and isinstance(args[0], OnGpu) != isinstance(args[1], OnGpu)
    if crosses or operation in _WAITS:
        _wait(operation.__name__)
    if not (function.is_view or operation in _FREE):
        operations[operation.__name__] += 1
    inner, named = tree_map(lambda each: each.plain if isinstance(each, OnGpu) else each, (args, kwargs))
    if target is not None:
        named["device"] = torch.device("cpu")
    output = _widely(function, inner, named) if operation in _PRODUCTS else function(*inner, **named)
    if function._schema.is_mutable:
        if not function._schema.returns:
            return output
        if torch.Tag.inplace_view in function.tags:
            return return_and_correct_aliasing(function, args, kwargs, OnGpu(output))
        return kwargs["out"] if "out" in kwargs else args[0]
    if not to_gpu:
        return output
    with torch.inference_mode(args[0].is_inference()) if function.is_view else contextlib.nullcontext():
        return tree_map(lambda each: OnGpu(each) if isinstance(each, torch.Tensor) else each, output)


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _run(function, args, kwargs or {})


def _fused(function, args, dtype):
    """What is one kernel on a GPU. Here it is the CPU's, in fp32."""
    if any(isinstance(each, torch.Tensor) and not isinstance(each, OnGpu) for each in tree_leaves(args)):
        raise RuntimeError(f"mixed devices in {function}")

    class Cross(torch.autograd.Function):
        @staticmethod
        def forward(_, tensor):
            return (
                tensor.plain.float().clone()
                if isinstance(tensor, OnGpu)
                else OnGpu(tensor.detach().to(dtype).clone())
            )

        backward = forward

    def cross(tree):
        return tree_map(lambda each: Cross.apply(each) if isinstance(each, torch.Tensor) else each, tree)

    operations[function.__name__] += 1 + torch.is_grad_enabled()
    return cross(function(*cross(args)))


class _Calls(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, cast = dict(kwargs or {}), torch.is_autocast_enabled("gpu")
        if function is torch.tensor and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        if function is torch.nn.functional.scaled_dot_product_attention and args[0].is_cuda:
            if not cast and len({each.dtype for each in args if each is not None}) > 1:
                raise RuntimeError("mixed dtypes in attention")
            return _fused(function, args, torch.get_autocast_dtype("gpu") if cast else args[0].dtype)
        if function is torch.lstm and args[0].is_cuda:  # cuDNN's autocasts to fp16, whatever was asked for
            return _fused(function, args, torch.float16 if cast else args[0].dtype)
        return function(*args, **kwargs)


def _autocast(function, policy):
    def is_float(value):
        return isinstance(value, OnGpu) and value.is_floating_point() and value.dtype != torch.float64

    def kernel(*args, **kwargs):
        lower, kinds = (
            torch.get_autocast_dtype("gpu"),
            {each.dtype for each in tree_leaves(args) if is_float(each)},
        )
        dtype = (
            lower
            if policy == "LOWER_PRECISION_FP" or (policy == "PROMOTE" and kinds == {lower})
            else torch.float32
        )
        with torch._C._ExcludeDispatchKeyGuard(
            torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
        ):
            return function(
                *tree_map(lambda each: each.to(dtype) if is_float(each) else each, args), **kwargs
            )

    return kernel


# CUDA's autocast lists come from the header that every torch wheel carries.
_header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
_every, _aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_every.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
for _policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
    _block = re.search(rf"#define AT_FORALL_{_policy}\(_\)(.*?)\n\n", _header, re.S)[1]
    for _name, _overload in re.findall(r"_\((\w+)(?:, (\w+))?\)", _block):
        _function = getattr(getattr(aten, _name), _overload or "default")
        _aten.impl(_function, _autocast(_function, _policy), "AutocastPrivateUse1")


@contextlib.contextmanager
def pretend_gpu(memory=80 << 30):
    """`auto` chooses it."""
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    with (
        mock.patch("trainer.core.devices._accelerators", return_value=[str(GPU)]),
        mock.patch("torch.mps.recommended_max_memory", return_value=memory),
        torch.autograd.set_multithreading_enabled(False),
        _Calls(),
        _Operations(),
    ):
        yield
