"""pestctl against torchvision's RetinaNet or the reference YOLOX-S, both as they come, with random weights.

    python -m tests.benchmarks.references retinanet [MODEL]...
    python -m tests.benchmarks.references yolox [MODEL]...

pestctl goes from a decoded photo to final boxes. So does torchvision, at the same longer side. The reference YOLOX is
timed on its network alone. Square photos give both sides the same pixels; on photos as they are, pestctl and
torchvision keep the shape, while the reference YOLOX pads to a square.
"""

import torch
from torchvision.models.detection import retinanet_resnet50_fpn

from pestctl.images import read_image, resize
from pestctl.workflows.profile import PAPERS_CLASSES
from tests.benchmarks import harness

SIZE = 640


def torchvision_retinanet(device):
    model = retinanet_resnet50_fpn(num_classes=PAPERS_CLASSES, weights_backbone=None, min_size=SIZE, max_size=SIZE)
    # Untrained activations grow until many boxes pass, and NMS on those would be charged to the peer.
    torch.nn.init.zeros_(model.head.classification_head.cls_logits.weight)
    model.eval().to(device)
    torch.set_grad_enabled(False)

    def detect(pixels):
        (found,) = model([torch.tensor(pixels, device=device).permute(2, 0, 1) / 255])
        return found["boxes"].cpu()

    return {"torchvision": detect}


def reference_yolox(device):
    from yolox.config import YoloxConfig

    config = YoloxConfig.get_named_config("yolox-s")
    config.num_classes = PAPERS_CLASSES
    model, square = config.get_model().eval().to(device), torch.rand(1, 3, SIZE, SIZE, device=device) * 255
    torch.set_grad_enabled(False)
    return {"reference YOLOX-S": lambda _: model(square).cpu()}


PEERS = {
    "retinanet": (torchvision_retinanet, ["retinanet-ascbf"]),
    "yolox": (reference_yolox, ["yolox-s", "clt-yolox"]),
}


def main():
    parser = harness.parser(__doc__, count=2)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("models", nargs="*")
    options = parser.parse_args()
    kinds = {kind: harness.photos(kind, options.count) for kind in options.photos}
    build_peer, default_models = PEERS[options.peer]
    ours = {}
    for model in options.models or default_models:
        for precision, predictor in harness.predictors(*harness.detector_and_card(model), options).items():
            ours[f"{model}, {precision}"] = predictor
    decoded = {f"{kind} photos": [read_image(path).pixels for path in paths] for kind, paths in kinds.items()}
    squares = [resize(pixels, SIZE, SIZE) for pixels in next(iter(decoded.values()))]
    with harness.peers_apart(build_peer, options.device) as peer:
        for title, inputs in ({f"{SIZE}x{SIZE} photos": squares} | decoded).items():
            harness.compare(title, ours, peer, inputs, options.repeats)


if __name__ == "__main__":
    main()
