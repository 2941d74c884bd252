"""Which labels a path stands for: every format in a folder is read, and the one that covers most photos leads."""

from pathlib import Path
from typing import NamedTuple

from pestctl.data.formats import coco, cvat, label_studio, labelme, unread, voc, yolo, yolo_config
from pestctl.data.formats.json_files import JsonFiles
from pestctl.data.labels import Labels
from pestctl.data.layout import ROLE_FOLDERS
from pestctl.data.text import read_ends
from pestctl.data.tree import Tree
from pestctl.errors import PestError

_LABEL_WORDS = ("label", "annotation", "xml", "json", "txt")
_EXPECTED = "Expected photos with labels in Pascal VOC, COCO, YOLO, CVAT XML, LabelMe JSON or Label Studio JSON."


class NoLabelsError(PestError):
    """A folder holds no label file at all, as against broken ones."""


class Found(NamedTuple):
    tree: Tree
    labels: Labels
    others: list[Labels]


def _coverage(labels: Labels) -> tuple[bool, int, int]:
    """Detections and files without a box count least."""
    own = [entry for entry in labels.entries if not entry.by_model]
    photos = len({entry.photo for entry in own}) - labels.implied
    return any(entry.boxes for entry in own), photos, len(labels.entries) + len(labels.broken)


def _leader(found: list[Labels]) -> Labels:
    """Pre-labels lead over their corrections in another format, which win photo by photo, so that none is lost."""
    best = max(found, key=_coverage)
    covered = {entry.photo for entry in best.entries}
    prelabels = (labels for labels in found if any(entry.by_model for entry in labels.entries))
    return next((labels for labels in prelabels if covered < {entry.photo for entry in labels.entries}), best)


def _read_yolo(tree: Tree, found: list[Labels], classes: Path | None, encoding: str | None) -> Found | None:
    """Text files beside fuller labels are most often a conversion or notes, and a fault in them stops nothing."""
    is_minor = len(tree.files[".txt"]) <= max((len(labels.entries) for labels in found), default=-1)
    is_paired = any(yolo.paired(tree).values())
    try:
        configs = yolo_config.find(tree, encoding) if is_paired or not found else []
        if not (is_paired or configs):
            return None
        tree = tree if is_paired and found else yolo_config.data_tree(tree, configs)
        return Found(tree, yolo.read(tree, configs, classes, encoding), [])
    except PestError:
        if is_minor and any(_coverage(labels)[0] for labels in found):
            return None
        raise


def _read_tree(tree: Tree, classes: Path | None, encoding: str | None) -> Found | None:
    json_files = JsonFiles(tree.label_files(".json"), encoding, is_named=bool(tree.focus and tree.focus.is_file()))
    in_voc, not_voc = voc.read(tree, classes, encoding, is_other=cvat.is_cvat)
    readings = [
        coco.read(tree, json_files, classes),
        in_voc,
        cvat.read(tree, not_voc, classes, encoding),
        labelme.read(tree, json_files, classes, encoding),
        label_studio.read(tree, json_files, classes, encoding),
    ]
    found = [labels for labels in readings if labels]
    in_yolo = _read_yolo(tree, found, classes, encoding)
    found += [in_yolo.labels] if in_yolo else []
    if not found:
        json_files.refuse_broken()
        return None
    leader = _leader(found) if len(found) > 1 else found[0]
    others = [labels for labels in found if labels is not leader]
    return Found(in_yolo.tree if in_yolo and in_yolo.labels is leader else tree, leader, others)


def _tree_around(file: Path) -> Tree:
    tree = Tree(file.parent, focus=file)
    return tree if tree.photos else Tree(file.parent.parent, focus=file)  # as in annotations/train.json


def _is_half_of_a_set(tree: Tree) -> bool:
    """Such as JPEGImages, Annotations or yolo_labels."""
    name = tree.root.name.lower()
    return name in ROLE_FOLDERS or (not tree.photos and any(word in name for word in _LABEL_WORDS))


def _unread(tree: Tree) -> str:
    return "".join(f"\n  {file} is {what}, which is not read: {advice}." for file, what, advice in unread.find(tree))


def nothing_read(path: Path, tree: Tree, labels: Labels) -> PestError:
    lost = sorted(labels.problems, key=lambda problem: problem.kind not in ("unreadable", "left-out"))
    causes = "".join(f"\n  {problem.file}: {problem.problem}" for problem in lost[:3])
    return PestError(f"No labelled photo could be read from {path}. {_EXPECTED}{_unread(tree)}{causes}")


def find_labels(path: Path, classes: Path | None, encoding: str | None) -> Found:
    suffix = path.suffix.lower() if path.is_file() else None
    if suffix in (".yaml", ".yml"):
        configs = [yolo_config.read_named(path, encoding)]
        tree = yolo_config.data_tree(Tree(path.parent), configs)
        return Found(tree, yolo.read(tree, configs, classes, encoding), [])
    if suffix not in (None, ".json", ".xml") or not (suffix or path.is_dir()):
        what = (
            f"is {kind[0]}, which is not read: {kind[1]}." if (kind := unread.kind_of(path)) else "is not a data set."
        )
        raise PestError(f"{path} {what} Give a folder (unpack an archive first), a .json, an .xml or a data.yaml.")
    tree = _tree_around(path) if suffix else Tree(path)
    found = _read_tree(tree, classes, encoding)
    if not (found and found.labels.entries) and not suffix and _is_half_of_a_set(tree):
        found = _read_tree(Tree(path.parent, focus=None if tree.photos else path), classes, encoding) or found
    if found:
        return found
    if advice := _unread(tree):
        raise PestError(f"No labels in {path} can be read. {_EXPECTED}{advice}")
    files = [file for suffix in (".json", ".xml") for file in tree.label_files(suffix)[:3]]
    hints = [f"\n  {file} {'holds none' if read_ends(file) else 'is empty'}." for file in files]
    hints += [f"\n  Unpack {archive} first." for archive in tree.files[".zip"][:1]]
    if not hints and len({photo.parent for photo in tree.photos}) > 1:
        hints = ["\n  If each folder holds one species, `pestctl train --data` and `pestctl teach` need no boxes."]
    raise NoLabelsError(f"No labels in {path}. {_EXPECTED}{''.join(hints)}")
