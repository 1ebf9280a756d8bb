"""Makes small data sets in their official layouts."""

import numpy as np
from PIL import Image

from tests.video.norpix_files import sequence
from tests.video.scenes import shaken
from tests.video.video_files import quadrants, write

HEADER = "id,subject,scene,quality,relevance,verified,script,objects,descriptions,actions,length"
PROSE = 'HR43,"Hall, or ""lobby""",6,7,Yes,"A person eats, then sits.",food;chair,"Eats;Sits, too"'


def charades_table(actions):
    return "\n".join(
        [HEADER, *(f"{name},{PROSE},{text},1.00" for name, text in actions.items()), ""]
    )


def charades(folder, splits, ego=False, frames=None):
    """`splits` maps each split to its videos' `actions`. A split's odd videos shake."""
    tables, videos = folder / "Charades", folder / "Charades_v1_480"
    tables.mkdir(parents=True)
    videos.mkdir()
    for split, actions in splits.items():
        table = f"CharadesEgo_v1_{split}_only1st.csv" if ego else f"Charades_v1_{split}.csv"
        (tables / table).write_text(charades_table(actions))
        for index, name in enumerate(actions):
            stem = name.removesuffix("EGO") + "EGO" if ego else name
            pixels = shaken(9, 3 * (index % 2), index)[0] if frames is None else frames
            write(videos / f"{stem}.mp4", pixels, rate=24)
    return folder


def olympic_sports(folder):
    sports = {"diving_platfrom_10m": "platform 10m", "bowling": "bowling"}
    for split in ("train", "test"):
        (folder / "train_test_split" / split).mkdir(parents=True)
        for index, (sport, spelling) in enumerate(sports.items()):
            (folder / sport).mkdir(exist_ok=True)
            name = f"-v.{split}_00{index}_009"
            (folder / sport / f"{name}.seq").write_bytes(sequence(shaken(6, seed=index)[0]))
            (folder / "train_test_split" / split / f"{spelling}.txt").write_text(f"{name}\n")
    return folder


def cub(folder):
    """Photos 1 and 2 are for training. Photo 4 is grey, as a few real ones are."""
    root, classes = folder / "CUB_200_2011", ["001.Black_footed_Albatross", "002.Laysan_Albatross"]
    columns = {
        "classes": classes,
        "images": [f"{classes[n % 2]}/Albatross_{n}.jpg" for n in range(4)],
        "image_class_labels": [1, 2, 1, 2],
        "train_test_split": [1, 1, 0, 0],
        "bounding_boxes": [f"{n}.0 2.0 30.0 20.5" for n in range(4)],
    }
    for index, name in enumerate(columns["images"]):
        (root / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(np.roll(quadrants(), 8 * index, 1))
        photo.convert("L" if index == 3 else "RGB").save(root / "images" / name)
    for name, values in columns.items():
        (root / f"{name}.txt").write_text("".join(f"{n} {v}\n" for n, v in enumerate(values, 1)))
    return folder
