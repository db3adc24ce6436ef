"""Small data sets in their makers' layouts. A frame's brightness is five times its number."""

import json

import cv2
import numpy as np

import blobs

FRAMES = 40


def pictures(is_depth=False):
    levels = np.arange(1, FRAMES + 1, dtype=np.uint8) * 5
    shape = (FRAMES, 36, 48) if is_depth else (FRAMES, 36, 48, 3)
    frames = np.broadcast_to(levels.reshape(-1, *[1] * (len(shape) - 1)), shape).copy()
    if not is_depth:
        frames[..., 0] = 250
    return frames


def folder(path, name, is_depth=False):
    path.mkdir(parents=True)
    for number, frame in enumerate(pictures(is_depth), 1):
        (path / name.format(number)).write_bytes(cv2.imencode(name[-4:], frame)[1])


def text(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, newline="\r\n")


def egogesture(root):
    for subject in ("01", "02", "03"):
        scene = root / f"images/Subject{subject}/Scene1"
        folder(scene / "Color/rgb1", "{:06}.jpg")
        folder(scene / "Depth/depth1", "{:06}.jpg", is_depth=True)
        text(
            root / f"labels-final-revised1/subject{subject}/Scene1/Group1.csv",
            "7,11,20\n83,31,36\n",
        )


def nvgesture(root):
    for split, subject in (("train", 3), ("test", 13)):
        lines = []
        for label in (7, 25):
            place = f"./Video_data/class_{label:02}/subject{subject}_r0"
            if split == "train":
                folder(root / place / "sk_color_all", "{:05}.jpg")
                folder(root / place / "sk_depth_all", "{:05}.jpg", is_depth=True)
            else:
                (root / place).mkdir(parents=True)
                blobs.write(root / place / "sk_color.avi", pictures(), "ffv1", "bgr0")
                blobs.write(root / place / "sk_depth.avi", pictures(is_depth=True), "ffv1", "bgr0")
            sensors = "depth:sk_depth:11:20 color:sk_color:11:20 duo_left:duo_left:21:39"
            lines.append(f"path:{place} {sensors} label:{label}")
        text(root / f"nvgesture_{split}_correct_cvpr2016_v2.lst", "\n".join(lines))


def jester(root):
    for clip in (34870, 56557, 9223):
        folder(root / f"20bn-jester-v1/{clip}", "{:05}.jpg")
        text(root / f"20bn-jester-v1/{clip}/n_frames", str(FRAMES))
    text(root / "annotation_Jester/trainlist01.txt", "34870 2\n56557 3")
    text(root / "jester-v1-validation.csv", "9223;Swiping Left\n")


def ipn(root):
    for split, name in (("Train", "1CM1_4_R_#229"), ("Test", "1CM1_1_R_#217")):
        folder(root / "frames" / name, name + "_{:06}.jpg")
        rows = "D0X,1,1,10,10", "G05,8,11,20,10", "D0X,1,21,30,10", "B0A,2,31,36,6"
        text(
            root / f"annotations/Annot_{split}List.txt", "".join(f"{name},{row}\n" for row in rows)
        )


def ld_congr(root):
    splits = {"train": ["002/g_s1_l1_00001"], "test": ["004/g_s1_l1_00001", "004/g_s1_r3_00002"]}
    for split, names in splits.items():
        for name in names:
            folder(root / f"frames/{name}_color_all", "{:05}.png")
            folder(root / f"frames/{name}_depth_all", "{:05}.png", is_depth=True)
        text(root / f"{split}_labels.txt", "".join(f"{n},11 20 6,24 26 1,31 36 0\n" for n in names))
    regions = {"002_g_s1_l1_00001_color_all": {"11": [30, 2, 46, 14], "31": [0, 20, 15, 36]}}
    text(root / "expand_crop_regions.json", json.dumps(regions))
