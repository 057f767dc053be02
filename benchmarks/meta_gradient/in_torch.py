"""The second-order step in PyTorch, with torch.func.

Channels last, and normalisation written out: both measured faster than the defaults.
"""

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from worker import BLOCKS, INNER_STEPS, NORM_EPSILON, STEP_SIZE, Case, Step, serve

Weights = dict[str, Tensor]


def build(case: Case, mode: str) -> Step:
    def convolve(maps: Tensor, kernel: Tensor) -> Tensor:
        if case.stride == 1:
            maps = functional.conv2d(maps, kernel, padding=1)
            return functional.max_pool2d(maps, 2, ceil_mode=True)
        if maps.shape[-1] % 2:
            return functional.conv2d(maps, kernel, stride=2, padding=1)
        return functional.conv2d(functional.pad(maps, (0, 1, 0, 1)), kernel, stride=2)

    def forward(weights: Weights, maps: Tensor, moments: dict) -> Tensor:
        """Moments that are missing are measured, and filled in."""
        for name in BLOCKS:
            maps = convolve(maps, weights[f"{name}/kernel"])
            if name not in moments:
                mean = maps.mean((0, 2, 3))
                moments[name] = mean, (maps * maps).mean((0, 2, 3)) - mean * mean
            mean, variance = moments[name]
            scale = weights[f"{name}/scale"] * torch.rsqrt(variance + NORM_EPSILON)
            shift = weights[f"{name}/shift"] - mean * scale
            maps = torch.relu(torch.addcmul(shift[:, None, None], maps, scale[:, None, None]))
        return maps.permute(0, 2, 3, 1).flatten(1) @ weights["head/kernel"] + weights["head/bias"]

    def support_loss(weights: Weights, images: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(forward(weights, images, {}), labels)

    def query_loss(weights: Weights, *episode: Tensor) -> Tensor:
        support, labels, queries, answers = episode
        for _ in range(INNER_STEPS):
            gradients = torch.func.grad(support_loss)(weights, support, labels)
            weights = {name: weights[name] - STEP_SIZE * gradients[name] for name in weights}
        forward(weights, support, moments := {})
        return functional.cross_entropy(forward(weights, queries, moments), answers)

    def tensor(array: object, order: tuple[int, ...]) -> Tensor:
        value = torch.as_tensor(array)
        if value.ndim < 4:
            return value if value.is_floating_point() else value.long()
        return value.permute(order).contiguous(memory_format=torch.channels_last)

    weights = {name: tensor(each, (3, 2, 0, 1)) for name, each in case.weights.items()}
    episode = [tensor(each, (0, 3, 1, 2)) for each in case.episode]

    def meta_gradient(weights: Weights, episode: list[Tensor]) -> Weights:
        return torch.func.grad(query_loss)(weights, *episode)

    run = meta_gradient
    if mode == "compiled":  # as one flat graph, which has no gradient left to take
        run = torch.compile(make_fx(meta_gradient)(weights, episode), fullgraph=True)
    return lambda: {
        name: (each.permute(2, 3, 1, 0) if each.ndim == 4 else each).detach().numpy()
        for name, each in run(weights, episode).items()
    }


if __name__ == "__main__":
    serve(build)
