"""Linear layers in 8-bit integers, about twice as fast on an x86 CPU.

A few huge activations would use up the whole 8-bit range. So each token has its own scale, and
inputs and weights are both turned by a Hadamard matrix, which spreads those outliers and leaves
the product unchanged (QuaRot, Ashkboos et al. 2024).
"""

import platform

import torch
from scipy.linalg import hadamard

_BLOCK = 64
_ROTATION = torch.tensor(hadamard(_BLOCK) / _BLOCK**0.5, dtype=torch.float32)
# Inputs get 7 bits: without VNNI instructions, sums of 8-bit products saturate.
_LEVELS = 63


def supported() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and bool(torch.backends.mkldnn.is_available())


def quantise(network: torch.nn.Module) -> None:
    """Replace the network's linear layers, except the last, whose logits are read to a tenth."""
    last = network.get_output_embeddings()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) is torch.nn.Linear and child is not last and child.in_features % _BLOCK == 0:
                setattr(parent, name, _Linear(child))


class _Linear(torch.nn.Module):  # type: ignore[misc]
    weight = None  # T5 looks for one, to match its type.

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weights, self._scales = _scaled(layer.weight.detach().float(), 127)
        self._packed = torch.ops.onednn.qlinear_prepack(weights.to(torch.int8), [128, layer.in_features])
        self._zeros = torch.zeros(layer.out_features, dtype=torch.long)
        self._bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows, scales = _scaled(inputs, _LEVELS)
        outputs = torch.ops.onednn.qlinear_pointwise(
            *(rows.add_(_LEVELS).to(torch.uint8), 1.0, _LEVELS),
            *(self._packed, self._scales, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        ).mul_(scales[:, None])
        if self._bias is not None:
            outputs += self._bias
        return outputs.view(*inputs.shape[:-1], -1)


def _scaled(values: torch.Tensor, levels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the turned rows as whole numbers within `levels` of zero, and the scale of each."""
    rows = (values.reshape(-1, _BLOCK) @ _ROTATION).view(-1, values.shape[-1])
    scales = rows.abs().amax(1).clamp_min_(1e-12).div_(levels)
    return rows.div_(scales[:, None]).round_(), scales
