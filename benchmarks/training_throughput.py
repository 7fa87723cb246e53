"""Images per second and peak memory of a discovery step of `paper`, with random weights and no network.

    python -m benchmarks.training_throughput [SETTING=VALUE ...]

The baseline is the same model and batch in plain float32 eager PyTorch, with Pillow augmenting image by image.
Each variant runs in a process of its own, on CUDA if it is available.
"""

import itertools
import os
import subprocess
import sys
import time

import numpy as np
import timm
import torch
from PIL import Image
from torch.nn import functional as F
from torchvision import transforms

import rapl
from benchmarks.memory import get_peak_memory_gb
from rapl.models.device import format_device_name, select_device
from rapl.models.network import RaplNetwork
from rapl.training.data import ViewLoader
from rapl.training.losses import cra_loss, pc_loss, pcl_loss
from rapl.training.phase import PhaseKind, TrainingPhase
from rapl.training.state import PseudoLabels, TrainingState

VARIANTS = {"baseline": {}, "tuned": {}, "low-memory": {"low_memory": True}, "compiled": {"compile": True}}


def create_baseline_step(settings, images, labels, state, device):
    encoder = timm.create_model(settings.encoder, num_classes=0).to(device)
    sizes, layers = (encoder.num_features, *settings.head), []
    for in_features, out_features in itertools.pairwise(sizes):
        layers += [torch.nn.Linear(in_features, out_features), torch.nn.BatchNorm1d(out_features), torch.nn.ReLU()]
    head = torch.nn.Sequential(*layers[:-2]).to(device)
    optimizer = torch.optim.SGD(
        [*encoder.parameters(), *head.parameters(), state.pseudo_labels.novel_proxies.requires_grad_()],
        1e-4,
        0.9,
        weight_decay=1e-4,
    )
    transform = transforms.Compose([
        transforms.RandomResizedCrop(settings.side, (0.67, 1)), transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(), transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.5),
        transforms.RandomGrayscale(0.2), transforms.RandomApply([transforms.GaussianBlur(9)], 0.2),
        transforms.ToTensor(), transforms.Normalize(0.45, 0.225),
    ])  # fmt: skip

    def run_step(step_index):
        maps = encoder.forward_features(
            torch.stack([transform(Image.fromarray(image)) for image in [*images, *images]]).to(device)
        )
        vectors = F.normalize(head(maps.mean(dim=(2, 3))))
        pc = pc_loss(vectors, labels.repeat(2).to(device), state.known_proxies, xi=settings.xi)
        loss = (
            0.6 * cra_loss(maps)
            + pc
            + 0.8
            * pcl_loss(
                *vectors.chunk(2), torch.cat([state.known_proxies, F.normalize(state.pseudo_labels.novel_proxies)])
            )
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return run_step


def measure_variant(variant, overrides):
    settings, device = (
        rapl.make_settings("paper", rapl.parse_settings("\n".join(overrides)) | VARIANTS[variant]),
        select_device(),
    )
    image_size, is_cuda = settings.stored_image_size, device.type == "cuda"
    images = np.random.default_rng(0).integers(0, 255, (settings.batch, image_size, image_size, 3), np.uint8)
    labels = torch.arange(settings.batch) - 1
    known_proxies, novel_proxies = (F.normalize(torch.randn(99, settings.head[-1], device=device)) for _ in range(2))
    state = TrainingState(known_proxies, PseudoLabels(novel_proxies, torch.arange(settings.batch)[:, None]))
    if variant == "baseline":
        step = create_baseline_step(settings, images, labels, state, device)
    else:
        network, loader = RaplNetwork(settings, pretrained=False).move_to(device), ViewLoader(images, settings, device)
        step = TrainingPhase(PhaseKind.DISCOVER, network, loader, labels, state, settings).run_step
    for steps in (5, 30) if is_cuda else (1, 2):  # the first round warms up
        start_time = time.perf_counter()
        for step_index in range(steps):
            step(step_index)
        if is_cuda:
            torch.cuda.synchronize()
    rate = 2 * settings.batch * steps / (time.perf_counter() - start_time)
    peak = torch.cuda.max_memory_allocated() / 1e9 if is_cuda else get_peak_memory_gb()
    print(f"{variant} on the {format_device_name(device)}: {rate:.2f} images/s, peak {peak:.1f} GB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in VARIANTS:
        measure_variant(sys.argv[1], sys.argv[2:])
    else:
        for name in VARIANTS:
            environment = {"THP_MEM_ALLOC_ENABLE": "0"} if name == "baseline" else {}  # importing rapl has turned it on
            command = [sys.executable, "-m", "benchmarks.training_throughput", name, *sys.argv[1:]]
            subprocess.run(command, env=os.environ | environment, check=False)
