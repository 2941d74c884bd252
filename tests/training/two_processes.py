"""Run by torchrun: one frozen and one free step of each named model, against a single process on the same images."""

import sys

import torch
from timm.layers import convert_sync_batchnorm
from torch import distributed, nn

from pestctl.hardware import choose_hardware
from pestctl.models.detector import Batch
from pestctl.nn.norms import make_norm
from pestctl.nn.sparse import amms
from pestctl.recipe import TrainSettings
from pestctl.training import processes
from pestctl.training.learner import Learner
from tests.tiny import tiny_model


def make_batch():
    """The second process gets only pest-free photos."""
    images = torch.randint(0, 255, (4, 64, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    boxes = torch.tensor([[[8.0, 8, 50, 44]], [[0, 0, 0, 0]], [[20, 10, 60, 58]], [[0, 0, 0, 0]]])
    return Batch(images, boxes, torch.tensor([[1], [-1], [2], [-1]]))


def gradients(name, batch):
    detector = tiny_model(name)
    for module in detector.modules():
        if isinstance(module, nn.BatchNorm2d):  # its statistics would be of each process's own images
            module.requires_grad_(False)
    if "amms" in name:  # empty masks
        detector.head.gate.bias.data.fill_(-50)
    learner = Learner(detector, TrainSettings(clip=None), choose_hardware("cpu", "fp32"))
    steps = []
    for frozen in (True, False):
        learner.step(batch, 0, 0, frozen)
        steps.append(torch.cat([p.grad.flatten() for p in detector.parameters() if p.grad is not None]))
    return torch.cat(steps)


def normalised_rows(own):
    """The outputs for `own` of ten rows, the gradient of those rows, and the running variances."""
    rows, weights = torch.randn(2, 10, 8, generator=torch.Generator().manual_seed(0))[:, own]
    norm, levels = make_norm("batch", 8, 2), torch.tensor([0, 0, 0, 1, 0, 1, 0, 1, 0, 0])[own]
    outputs = (convert_sync_batchnorm(norm) if processes.count() > 1 else norm).on_rows(rows.requires_grad_(), levels)
    (outputs * weights).sum().backward()
    return outputs, rows.grad, norm[1].running_var


def main(names):
    amms.gumbel_noise = lambda like, printed: torch.zeros_like(like)
    nn.functional.dropout = nn.functional.dropout2d = lambda features, *_: features
    alone = {name: gradients(name, make_batch()) for name in names}
    outputs, of_rows, variance = normalised_rows(slice(None))
    with processes.joined(choose_hardware("cpu", "fp32")):
        own = slice(processes.rank(), None, 2)  # the first process has no row of the second level
        torch.testing.assert_close(normalised_rows(own), (outputs[own], of_rows[own], variance))
        for name in names:
            shared = gradients(name, Batch(*(part[distributed.get_rank() :: 2] for part in make_batch())))
            first, second = processes.gather(shared)
            assert torch.equal(first, second), name
            if processes.rank() == 0:
                print(name, float((shared - alone[name]).norm() / alone[name].norm()))


if __name__ == "__main__":
    main(sys.argv[1:])
