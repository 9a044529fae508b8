"""Learning from unlabelled photos, by steps and with a frozen backbone."""

from dataclasses import replace

import pytest
import torch
from support.prior_scenes import ROAD, SKY, block_scene, write_dataset, write_picture
from support.shallow_dino import shallow_dino  # noqa: F401
from support.training import FROZEN, TINY

from astad_core.cli import train as command
from astad_core.cli.main import main
from astad_core.errors import AstadError
from astad_core.labels.classes import CITYSCAPES, UNLABELLED
from astad_core.labels.dataset import open_dataset
from astad_core.prior.bank import BankSums, build_bank
from astad_core.prior.encoder import Encoder
from astad_core.prior.infer import infer_prior
from astad_core.segment.fitting import adapted
from astad_core.segment.lessons import Lessons
from astad_core.segment.networks import build_network
from astad_core.segment.recipe import PRESETS, WITHOUT_SHADE
from astad_core.segment.segmenter import Segmenter, load_segmenter
from astad_core.segment.stages import Reporter
from astad_core.segment.training import train

pytestmark = pytest.mark.usefixtures("shallow_dino")
CPU = torch.device("cpu")
PLAIN = replace(TINY, steps=2, **WITHOUT_SHADE)


class Cancelled(BaseException):
    pass


@pytest.fixture
def frames(tmp_path):
    return open_dataset(write_dataset(tmp_path / "frames", 2), "trainids")


@pytest.fixture
def photos(tmp_path):
    paths = [tmp_path / "photos" / f"{seed}.png" for seed in (5, 6, 7)]
    for path in paths:
        write_picture(path, block_scene(int(path.stem))[0] * 0.9)
    return paths


def labelled_count(run):
    seen = []
    run(seen.append)
    return sum(progress.stage == "labelling the photos" for progress in seen)


def test_photos_are_labelled_where_the_prior_is_sure(frames, photos, tmp_path):
    (read,) = Lessons([frames], photos[:1], None, tmp_path / "maps", CPU).labelled_photos(Reporter())
    ids, truth = read()[1], block_scene(5)[1].numpy()
    sure = ids != UNLABELLED
    assert 0.6 < sure.mean() < 1 and (ids == truth)[sure].mean() > 0.99


def test_maps_are_kept_by_content_and_made_again_when_damaged_or_outdated(frames, photos, tmp_path):
    def count(dataset, photos):
        lessons = Lessons([dataset], photos, None, tmp_path / "maps", CPU)
        return labelled_count(lambda note: lessons.labelled_photos(Reporter(note)))

    assert count(frames, photos[:2]) == 2
    assert count(frames, [photos[0].rename(tmp_path / "moved.png"), *photos[1:]]) == 1
    for path in tmp_path.glob("maps/*/*.png"):
        path.write_bytes(path.read_bytes()[:60])
    assert count(frames, photos[1:]) == 2
    assert count(replace(frames, frames=frames.frames[:1]), photos[1:]) == 2


@pytest.mark.parametrize("recipe", [PLAIN, FROZEN], ids=["steps", "frozen"])
def test_photos_change_the_model_and_a_cancelled_run_ends_the_same(recipe, frames, photos, tmp_path):
    def cancel(progress):
        if progress.done == 1 or (progress.stage, progress.pictures) == ("learning from the photos", (1, 3)):
            raise Cancelled

    def trained(name, **options):
        return train([frames], recipe, tmp_path / name, device=CPU, **options).read_bytes()

    with pytest.raises(Cancelled):
        trained("resumed", photos=photos, on_progress=cancel)
    assert (tmp_path / "resumed" / "resume.safetensors").exists()
    with pytest.raises(AstadError, match="the photos or their teacher differ"):
        trained("resumed", photos=photos[1:])
    assert trained("resumed", photos=photos[::-1]) == trained("whole", photos=photos) != trained("plain")


def test_a_frozen_segmenter_labels_photos_and_teaches_a_student(frames, photos, tmp_path, capsys):
    words = [
        "train",
        str(frames.root),
        "--label-format=trainids",
        "--photos",
        str(photos[0].parent),
        "--weights=random",
    ]
    assert main([*words, "-o", str(tmp_path / "teacher"), "--model=frozen-dinov2-small", "--short-side=112"]) == 0
    assert "2 frames and 3 photos labelled by the prior" in capsys.readouterr().out
    picture, truth = block_scene(9)
    assert (load_segmenter(tmp_path / "teacher").segment(picture * 0.9) == truth).float().mean() > 0.95

    student = [*words, "--steps=1", "--batch-size=2", "--crop-size=32", "--teacher", str(tmp_path / "teacher")]
    assert main([*student, "-o", str(tmp_path / "student")]) == 0
    assert "3 photos labelled by " + str(tmp_path / "teacher") in capsys.readouterr().out
    assert len(list(tmp_path.glob("cache/photo-maps/*/*.png"))) == 3


def test_a_bad_photo_or_teacher_stops_a_run_before_it_binds_its_folder(frames, photos, tmp_path):
    other = replace(CITYSCAPES, names=CITYSCAPES.names[::-1])
    Segmenter(build_network(FROZEN, 19), FROZEN, other).save(tmp_path / "teacher.safetensors")
    with pytest.raises(AstadError, match="are not those of"):
        train([frames], FROZEN, tmp_path / "run", photos=photos, teacher=tmp_path / "teacher.safetensors")
    photos[1].write_bytes(b"damaged")
    with pytest.raises(AstadError, match=photos[1].name):
        train([frames], FROZEN, tmp_path / "run", photos=photos, device=CPU)
    assert train([frames], FROZEN, tmp_path / "run", photos=photos[::2], device=CPU).exists()


def test_before_it_meets_photos_a_frozen_network_is_the_prior():
    network = build_network(FROZEN, len(CITYSCAPES)).eval()
    encoder = Encoder("tiny", network.backbone, 128)
    bank, photo = build_bank(encoder, [block_scene(0)], CITYSCAPES), block_scene(7)[0]
    network.take(bank)
    ids = Segmenter(network, FROZEN, CITYSCAPES).segment(photo)
    assert (ids == infer_prior(encoder, bank, photo).best).float().mean() > 0.995


def test_a_class_moves_at_most_half_way_and_only_if_the_photos_show_it():
    def sums_of(value, ids, count):
        sums = BankSums(CITYSCAPES)
        for _ in range(count):
            sums.add(torch.full((8, 16, 2), value), ids)
        return sums

    bank, road = sums_of(0.0, block_scene(0)[1], 1).bank("tiny"), torch.full((112, 224), ROAD, dtype=torch.uint8)
    few, many = (adapted(bank, sums_of(1.0, road, count), count).means for count in (1, 50))
    assert 0.2 < few[ROAD, 0] < many[ROAD, 0] < 0.5
    assert not many[SKY].any()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", PRESETS["accurate"]),
        ("--seed=3", replace(PRESETS["accurate"], seed=3)),
        ("--steps=5", replace(PRESETS["quick"], steps=5)),
        ("--model=segformer-b0", replace(PRESETS["quick"], model="segformer-b0")),
        ("--preset=paper --no-shade", replace(PRESETS["paper"], **WITHOUT_SHADE)),
    ],
)
def test_the_preset_follows_from_the_options(frames, monkeypatch, options, expected):
    def stop(datasets, recipe, *_, **__):
        raise Cancelled(recipe)

    monkeypatch.setattr(command, "train", stop)
    with pytest.raises(Cancelled) as stopped:
        main(["train", str(frames.root), "--label-format=trainids", "-o", "run", *options.split()])
    assert stopped.value.args == (expected,)
