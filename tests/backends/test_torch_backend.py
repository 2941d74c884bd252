import numpy as np
import pytest
import torch
from timm.models.resnet import Bottleneck
from torch import nn

from pestctl.backends.torch import onednn
from pestctl.backends.torch.backend import TorchBackend
from pestctl.backends.torch.dataflow import Dataflow
from pestctl.backends.torch.onednn import PackedConv
from pestctl.backends.torch.shortcuts import bottleneck, class_window, deferred_conv, stem, transformer
from pestctl.backends.torch.sparsity import assume_ratio
from pestctl.hardware import choose_hardware
from pestctl.inference.probes import noise
from tests.inference.lively import lively_model

CPU = choose_hardware("cpu", "fp32")


def modules_of(model, kind):
    return [module for module in model.modules() if isinstance(module, kind)]


def plain_result(detector, images):
    with torch.no_grad():
        return [part.numpy() for part in detector(torch.from_numpy(images), torch.tensor(0.0))]


@pytest.mark.parametrize(
    ("name", "options", "norms_left"),
    [
        ("retinanet", {}, 0),
        ("retinanet-ascbf", {}, 2 * 2 * 5),  # towers x depth x levels: one convolution serves every level's norm
        ("fsaf-ascbf", {"strides": [16]}, 2 * 2),  # one level, but the sparse engine reads the norms itself
        ("fsaf", {"backbone": "test_efficientnet"}, 0),  # timm's BatchNormAct2d
        ("clt-yolox", {}, 0),
        ("yolox-nano", {}, 0),
    ],
)
def test_fusing_keeps_the_results_at_every_shape_and_leaves_the_detector_alone(name, options, norms_left):
    detector = lively_model(name, **options)
    before = {key: tensor.clone() for key, tensor in detector.state_dict().items()}
    backend = TorchBackend(detector, CPU)
    assert len(modules_of(backend.detector, nn.BatchNorm2d)) == norms_left
    for width, height in [(96, 64), (32, 128), (96, 64)]:
        images = noise(width, height)[None]
        found = backend(images, 0.0)
        assert len(found[0])
        for actual, expected in zip(found, plain_result(detector, images), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-3)
    torch.testing.assert_close(detector.state_dict(), before, rtol=0, atol=0)


@pytest.mark.skipif(not onednn.packing_works(torch.float32), reason="no oneDNN kernels on this processor")
def test_a_resnets_blocks_are_fused_with_their_shortcuts():
    detector, images = lively_model("fsaf", backbone="resnet26"), noise(96, 64)[None]
    for block in modules_of(detector, Bottleneck):
        block.bn3.weight.data.fill_(0.3)  # timm starts it at 0, which would hide the block's body
    backend = TorchBackend(detector, CPU)
    assert len(modules_of(backend.detector, bottleneck.FusedBottleneck)) == 8
    np.testing.assert_allclose(backend(images, 0.0)[1], plain_result(detector, images)[1], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("backbone", ["resnet18", "mobilenetv4_conv_small", "mobilenetv3_small_050"])
@pytest.mark.parametrize("batch", [1, 2])
def test_a_stem_in_bands_gives_the_maps_of_the_whole_photo(monkeypatch, backbone, batch):
    monkeypatch.setattr(stem, "BAND_PIXELS", 1)
    detector = lively_model("fsaf", backbone=backbone)
    fused, images = TorchBackend(detector, CPU).detector, torch.from_numpy(np.stack([noise(64, 224)] * batch))
    (banded,) = modules_of(fused, stem.BandedStem)
    bands = []
    banded.layers.register_forward_pre_hook(lambda _, inputs: bands.append(inputs[0].shape[1]))
    with torch.no_grad():
        torch.testing.assert_close(fused.backbone(images), detector.backbone(images), rtol=1e-3, atol=2e-3)
    assert banded.stride == 4 and len(bands) > 2 and max(bands) < 100


@pytest.mark.skipif(not onednn.packing_works(torch.float32), reason="no oneDNN kernels on this processor")
def test_any_number_of_rows_goes_through_a_few_shapes(monkeypatch):
    monkeypatch.setattr(onednn, "_CHEAP_MACS", 128 * 24 * 5)
    plain, rows = nn.Linear(24, 5).requires_grad_(False), torch.randn(3000, 24)
    packed, shapes = onednn.PackedLinear(plain.weight, plain.bias), set()
    packed.register_forward_pre_hook(lambda _, inputs: shapes.add(len(inputs[0])))
    for count in [0, 1, 15, 16, 17, 128, 129, *np.random.default_rng(0).integers(3000, size=40)]:
        torch.testing.assert_close(packed.in_blocks(rows[:count]), plain(rows[:count]), rtol=1e-4, atol=1e-5)
    assert shapes == {16, 32, 64, 128, 256, 512, 1024, 2048}


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-4), ("bf16", 0.03)])
@pytest.mark.parametrize("most_pairs", [0, 2**22])
def test_a_fused_vit_gives_the_same_tokens(monkeypatch, precision, error, most_pairs):
    monkeypatch.setattr(transformer, "MOST_TOKEN_PAIRS", most_pairs)
    vit, hardware = lively_model("scout-accurate").backbone, choose_hardware("cpu", precision)
    images = torch.from_numpy(noise(4 * vit.patch, 4 * vit.patch)[None])
    fused = transformer.for_inference(vit, hardware)
    assert bool(modules_of(fused, transformer.ProductAttention)) == (precision == "bf16")
    with hardware.autocast():
        tokens = fused.tokens(images)[0]
    assert (tokens - vit.tokens(images)[0]).norm() < error * tokens.norm()


def test_shapes_share_packed_weights_and_their_number_is_bounded(monkeypatch):
    monkeypatch.setattr(onednn, "_MOST_SHAPES", 3)
    detector = lively_model("fsaf")
    backend = TorchBackend(detector, CPU)
    if not (convs := modules_of(backend.detector, PackedConv)):
        pytest.skip("no oneDNN kernels on this processor")
    for width in (64, 96, 128, 160, 192, 64):
        images = noise(width, 64)[None]
        np.testing.assert_allclose(backend(images, 0.0)[1], plain_result(detector, images)[1], rtol=1e-3)
    assert max(len(conv.by_shape) for conv in convs) == 3
    assert max(len(set(map(id, conv.by_shape.values()))) for conv in convs) <= 2


@pytest.mark.parametrize("fault", [AttributeError, RuntimeError, "wrong result"])
def test_plain_layers_stand_in_when_the_private_operators_fail(monkeypatch, fault):
    def broken(maps, *_):
        if fault == "wrong result":
            return maps
        raise fault

    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", broken, raising=False)
    monkeypatch.setattr(onednn, "packing_works", onednn.packing_works.__wrapped__)
    detector, images = lively_model("yolox-nano"), noise(64, 64)[None]
    backend = TorchBackend(detector, CPU)
    assert not modules_of(backend.detector, PackedConv)
    np.testing.assert_allclose(backend(images, 0.0)[1], plain_result(detector, images)[1], rtol=1e-3)


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="packing is for x86")
def test_the_private_operators_work_in_this_torch():
    assert onednn.packing_works(torch.float32)


class MoreNeck(nn.Module):
    """What a plugin might put after the FPN."""

    def __init__(self, change):
        super().__init__()
        self.conv, self.change = nn.Conv2d(32, 32, 3, padding=1), change

    def forward(self, levels):
        return self.change(self.conv, *levels)


@pytest.mark.parametrize(
    ("name", "change", "is_deferred"),
    [
        ("retinanet-ascbf", None, True),
        ("retinanet-amms", None, True),
        ("centernet-ascbf", None, True),
        ("faster-rcnn-ascbf", None, False),  # its second stage reads the level too
        ("fsaf-ascbf", lambda conv, fine, coarse: [fine, conv(coarse)], True),
        ("fsaf-ascbf", lambda conv, fine, coarse: [conv(fine), coarse], True),
        ("fsaf-ascbf", lambda conv, fine, coarse: [conv(fine), conv(coarse)], False),
        ("fsaf-ascbf", lambda conv, fine, coarse: [fine.relu_(), coarse], False),
        ("fsaf-ascbf", lambda conv, fine, coarse: [fine, coarse + conv(fine)[..., ::2, ::2]], False),
    ],
)
@pytest.mark.parametrize("share", [0, 0.2, None])
def test_the_output_convolution_is_deferred_wherever_that_changes_nothing(
    monkeypatch, name, change, is_deferred, share
):
    monkeypatch.setattr(deferred_conv, "LEAST_WIDTH_TO_DEFER", 8)
    detector, images = lively_model(name, strides=[8, 16]), np.stack([noise(96, 64), noise(96, 64)[::-1]])
    if change:
        detector.neck = nn.Sequential(detector.neck, MoreNeck(change))
    if share is not None:
        assume_ratio(detector, share)
    backend = TorchBackend(detector, CPU)
    assert isinstance(backend.detector.head, deferred_conv.DeferredOutputConv) == is_deferred
    for actual, expected in zip(backend(images, 0.0), plain_result(detector, images), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("least_width", [8, 256])
def test_weights_are_cast_once_and_boxes_stay_float32(monkeypatch, precision, least_width):
    monkeypatch.setattr(deferred_conv, "LEAST_WIDTH_TO_DEFER", least_width)
    detector, images = lively_model("fsaf-ascbf"), noise(64, 64)[None]
    assume_ratio(detector, 1)
    hardware = choose_hardware("cpu", precision)
    backend = TorchBackend(detector, hardware)
    assert {conv.weight.dtype for conv in modules_of(backend.detector, nn.Conv2d | PackedConv)} == {hardware.dtype}
    for _ in range(2):  # packing the weights, and then with them packed
        boxes, scores, *_ = backend(images, 0.0)
        assert boxes.dtype == scores.dtype == np.float32
        np.testing.assert_allclose(scores, plain_result(detector, images)[1], rtol=0.1)


@pytest.mark.parametrize("wanted", [1, 3, 40])
def test_yolox_names_only_where_there_is_an_object_with_the_same_results(wanted):
    detector, images = lively_model("yolox-s"), np.stack([noise(256, 192), noise(256, 192)[::-1]])
    for conv in modules_of(detector, nn.Conv2d):  # or the pixels fade away, and all scores tie
        nn.init.kaiming_normal_(conv.weight, a=0.5)
    for predictor in detector.head.cls_preds:  # or the objectness would pass everywhere
        nn.init.constant_(predictor.bias, 3)
    expected = plain_result(detector, images)
    floor = np.sort(expected[1])[-wanted - 1 :][:2].mean()
    backend = TorchBackend(detector, CPU)
    assert isinstance(backend.detector.head, class_window.WindowedClassBranch)
    assert not len(backend(images, 1.0)[0])
    found = backend(images, float(floor))
    assert len(found[0]) == wanted
    for actual, everything in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, everything[expected[1] >= floor], rtol=1e-3, atol=2e-3)


class Wired(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.conv, self.norm, self.wiring = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), wiring

    def forward(self, x):
        return self.wiring(self.conv, self.norm, x)


@pytest.mark.parametrize(
    ("wiring", "is_safe"),
    [
        (lambda conv, norm, x: norm(conv(x)) + x, True),
        (lambda conv, norm, x: norm(conv(norm(conv(x)))), True),
        (lambda conv, norm, x: norm(y := conv(x)) + y, False),
        (lambda conv, norm, x: torch.cat([norm(y := conv(x)), y]), False),
        (lambda conv, norm, x: norm(conv(x).add_(1)), False),
        (lambda conv, norm, x: norm(conv(x)) + norm(x), False),
        (lambda conv, norm, x: norm(conv(x)) + conv(x), False),
        (lambda conv, norm, x: norm(conv(x)) * conv.weight.sum(), False),
        (lambda conv, norm, x: conv(norm(x)), False),
    ],
)
def test_a_norm_is_merged_only_where_nothing_else_could_notice(wiring, is_safe):
    model = Wired(wiring).eval()
    assert (Dataflow(model, torch.ones(1, 2, 3, 3)).follower(model.conv) is model.norm) == is_safe
