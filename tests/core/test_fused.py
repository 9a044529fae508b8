"""The Triton filter without a GPU: run by Triton's interpreter, and compiled for three generations of card."""

import json
import os
import subprocess
import sys

import pytest
import torch

from astad_core.transfer.diffusion.attention import backends, portable

triton = pytest.importorskip("triton")

WIDTHS = (40, 64, 80, 160)
SHARED_MEMORY = {86: 99 << 10, 89: 99 << 10, 90: 227 << 10}
INTERPRET = """
import json, sys, torch
from astad_core.transfer.diffusion.attention import backends, fused
cases = json.loads(sys.argv[1])
cpu = torch.device("cpu")
print([backends.disagreement(fused.attend_within_classes, cpu, torch.float16, *case) for case in cases])
"""


def test_the_interpreter_agrees_with_the_portable_path():
    cases = [(2, width, (131, 77)) for width in WIDTHS] + [(1, 40, (1, 9)), (8, 40, (70, 200)), (3, 64, (64, 64))]
    cases.append((2, 40, (20, 5000)))  # Several runs of tiles
    # Triton picks the interpreter when a kernel is defined, so this needs a process of its own.
    command, environment = [sys.executable, "-c", INTERPRET, json.dumps(cases)], os.environ | {"TRITON_INTERPRET": "1"}
    errors = json.loads(subprocess.check_output(command, env=environment))
    assert len(errors) == len(cases)
    assert 0 < max(errors) < 2e-3


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("capability", SHARED_MEMORY)
def test_the_kernels_compile_and_fit_shared_memory(capability, width, dtype):
    from triton.backends.compiler import GPUTarget

    from astad_core.transfer.diffusion.attention import fused, kernels

    kinds = dict.fromkeys(["queries", "keys", "values"], f"*{dtype}")
    kinds |= dict.fromkeys(["normalisers", "taus", "result"], "*fp32") | {"scale": "fp32", "contrast": "fp32"}
    kinds |= {
        "query_labels": "*i32",
        "key_labels": "*i32",
        "key_starts": "*i64",
        "query_count": "i32",
        "key_count": "i32",
    }
    constants = fused.tile_sizes(width) | {"HEADS": 8}
    for kernel in (kernels.log_normalisers, kernels.filtered_products):
        signature = {name: kinds.get(name, "constexpr") for name in kernel.arg_names}
        # A launch tells the compiler that pointers and sizes are aligned, which lets it stage more in shared memory.
        aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if kind[0] in "*i"}
        source = triton.compiler.ASTSource(
            kernel, signature, {k: v for k, v in constants.items() if k in signature}, aligned
        )
        compiled = triton.compile(source, GPUTarget("cuda", capability, 32), fused.LAUNCH_OPTIONS)
        assert compiled.asm["cubin"]
        assert compiled.metadata.shared <= SHARED_MEMORY[capability]


@pytest.mark.parametrize(("error", "trusted"), [(1e-4, True), (0.5, False), (float("nan"), False), (None, False)])
def test_the_fused_path_is_trusted_only_after_its_trial(monkeypatch, error, trusted):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
    monkeypatch.setattr(backends, "disagreement", lambda *_: error + 0)  # None stands for a kernel that raises.
    chosen = backends.backend_for.__wrapped__(torch.device("cuda"), torch.float16, 8, 40)
    assert (chosen is not portable.attend_within_classes) == trusted


@pytest.mark.parametrize(("capability", "hip"), [((7, 5), None), ((11, 0), "6.4")], ids=["T4", "AMD"])
def test_a_card_that_the_kernels_do_not_suit_is_spared_the_trial(monkeypatch, caplog, capability, hip):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(backends, "disagreement", lambda *_: 0.0)
    with caplog.at_level("INFO"):
        chosen = backends.backend_for.__wrapped__(torch.device("cuda"), torch.float16, 8, 40)
    assert chosen is portable.attend_within_classes
    assert not caplog.records


def test_the_trial_notices_a_backend_that_ignores_the_threshold():
    def careless(*arguments):
        return portable.attend_within_classes(*arguments[:-1], torch.zeros(2))

    assert backends.disagreement(careless, torch.device("cpu"), torch.float32, 8, 40) > backends.TOLERANCE
