import cv2
import numpy as np
import pytest

from eqyolo.audit.statistics import duplicates
from eqyolo.audit.statistics.duplicates import Signature
from eqyolo.audit.statistics.groups import group_pictures


def grouped(pictures, rule="auto"):
    groups = group_pictures(list(pictures), [Signature.of(picture) for picture in pictures.values()], rule)
    return {group.name: group.members for group in groups}


def unnumbered(pictures):
    return {"".join(chr(97 + int(digit)) for digit in str(n)) + ".png": picture for n, picture in enumerate(pictures)}


def landscape(seed, size=(320, 240)):
    """Detail at several scales, under the lighting and the logo that all of these share."""
    random = np.random.default_rng(seed)
    layers = [cv2.resize(random.random((size[1] // step, size[0] // step)), size) for step in (3, 8, 20)]
    grey = (50 * sum(layers) + np.linspace(100, 0, size[1])[:, None]).astype(np.uint8)
    return cv2.putText(np.dstack([grey] * 3), "CAM 1", (5, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, (255,) * 3, 3)


def next_frame(picture, random, shift, turn):
    size = picture.shape[1::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), random.uniform(-turn, turn), 1)
    matrix[:, 2] += random.uniform(-shift, shift, 2)
    noisy = cv2.warpAffine(picture, matrix, size) * random.uniform(0.9, 1.1) + random.normal(0, 3, picture.shape)
    return cv2.imdecode(cv2.imencode(".jpg", noisy.clip(0, 255).astype(np.uint8))[1], cv2.IMREAD_COLOR)


@pytest.mark.parametrize(("shift", "turn"), [(0, 0), (8, 0), (6, 15)])
def test_noisy_shifted_and_turned_frames_are_grouped_whatever_their_names(digits, aerial_photo, shift, turn):
    random, scenes = np.random.default_rng(0), [aerial_photo, landscape(0), *(item.read() for item in digits.items[:4])]
    frames = [next_frame(scene, random, shift, turn) for _ in range(4) for scene in scenes]
    assert list(grouped(unnumbered(frames)).values()) == [tuple(range(first, 24, 6)) for first in range(6)]


def test_overlapping_tiles_of_one_photo_are_one_group():
    photos = [landscape(seed, (480, 480)) for seed in range(2)]
    tiles = [photo[y : y + 200, x : x + 200] for photo in photos for y in (0, 140, 280) for x in (0, 140, 280)]
    assert grouped(unnumbered(tiles)) == {"a.png and 8 more": tuple(range(9)), "j.png and 8 more": tuple(range(9, 18))}


def test_numbered_photos_with_one_layout_and_one_logo_stay_apart_unless_asked():
    pictures = {f"day/IMG_{n}.jpg": landscape(n) for n in range(12)}
    assert len(grouped(pictures)) == 12
    assert grouped(pictures, "name") == {"day/IMG_*": tuple(range(12))}
    assert grouped(pictures, "folder") == {"day/*": tuple(range(12))}


def test_digit_scenes_stay_apart_and_each_is_checked_only_a_few_times(digits, monkeypatch):
    checks, same_scene = [], duplicates.same_scene
    monkeypatch.setattr(duplicates, "same_scene", lambda *pair: checks.append(1) or same_scene(*pair))
    assert len(grouped({item.name: item.read() for item in digits.items})) == len(digits.items)
    assert 0 < len(checks) <= duplicates.MAX_FAILED_CHECKS * len(digits.items) / 2


def test_a_numbered_video_that_no_map_aligns_is_one_sequence_up_to_its_cut():
    def clip(seed):
        random = np.random.default_rng(seed)
        start, end = (cv2.resize(random.random((5, 5)), (160, 160)) for _ in range(2))
        for part in np.linspace(0, 1, 8):
            grey = 180 * (part * end + (1 - part) * start) + 70 * cv2.resize(random.random((50, 50)), (160, 160))
            yield np.dstack([grey.astype(np.uint8)] * 3)

    frames = {f"drive_{n}.png": frame for n, frame in enumerate([*clip(0), *clip(1)])}
    assert list(grouped(frames).values()) == [tuple(range(8)), tuple(range(8, 16))]
    assert len(grouped(frames, "picture")) == 16


def test_dotas_tiles_of_one_photo_are_grouped_though_they_share_no_pixel():
    names = ("P1__1024__0___0.png", "P2__1024__0___0.png", "P1__1024__2048___824.png")
    assert list(grouped({name: landscape(n) for n, name in enumerate(names)}).values()) == [(0, 2), (1,)]


def test_roboflows_copies_of_one_picture_are_grouped_however_they_were_changed():
    pictures = {"a_jpg.rf.1f.jpg": landscape(0), "b_jpg.rf.2e.jpg": landscape(1), "a_jpg.rf.3d.jpg": landscape(0)[::-1]}
    assert list(grouped(pictures).values()) == [(0, 2), (1,)]


@pytest.mark.parametrize("shape", [(1, 1), (8, 3000), (3000, 17), (64, 64)])
def test_blank_and_oddly_shaped_pictures_are_not_grouped(shape):
    noise = np.random.default_rng(0).integers(256, size=(2, *shape, 3), dtype=np.uint8)
    assert len(grouped(unnumbered([*noise, 0 * noise[0], 0 * noise[0] + 255]))) == 4
