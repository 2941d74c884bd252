"""One model against another, such as ASCBF against its dense twin: file to boxes, as checkpoints and exported.

python -m tests.benchmarks.twins runs/retinanet-ascbf runs/retinanet
"""

from functools import partial

from pestctl.backends.onnx import exporting
from pestctl.backends.onnx.model import Details, OnnxModel
from pestctl.inference.predictor import Predictor
from tests.benchmarks import harness


def exported(detector, card):
    """Traced from the detector as it stands, so that an assumed mask is kept."""
    graph = OnnxModel.of(exporting.trace(detector), card, Details(params=0, thop_extra=0), {})
    return Predictor(graph.backend(), card)


def as_folder(predictor, paths):
    """As `predict` goes through them, side by side."""
    return list(predictor.stream(paths))


def main():
    parser = harness.parser(__doc__)
    parser.add_argument("model", nargs="?", default="retinanet-ascbf")
    parser.add_argument("twin", nargs="?", default="retinanet")
    parser.add_argument("--no-export", action="store_true")
    options = parser.parse_args()
    kinds = {kind: harness.photos(kind, options.count) for kind in options.photos}
    forms = []
    for name in (options.model, options.twin):
        model = harness.detector_and_card(name)
        with_graph = options.device == "cpu" and not options.no_export
        forms.append(harness.predictors(*model, options) | ({"ONNX": exported(*model)} if with_graph else {}))
    for form in forms[0]:
        for kind, paths in kinds.items():
            ours, twin = {options.model: forms[0][form]}, {options.twin: forms[1][form]}
            harness.compare(f"{form}, {kind} photos", ours, twin, paths, options.repeats)
            if form == "ONNX":
                ours, twin = ({name: partial(as_folder, one) for name, one in side.items()} for side in (ours, twin))
                harness.compare(
                    f"{form}, all {len(paths)} {kind} photos as a folder", ours, twin, [paths], options.repeats
                )


if __name__ == "__main__":
    main()
