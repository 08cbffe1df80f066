"""`weft classify` on a SigLIP of one patch whose block adds nothing, beside the same in NumPy."""

import json

import numpy as np
import pytest
from command import run, weft
from pictures import picture
from PIL import Image
from safetensors.numpy import save_file
from scipy.special import softmax

SIDE, WIDTH, LABELS = 4, 8, ["cat", "dog", "owl\x1b[2J"]
draw = np.random.default_rng(0).standard_normal
FILTERS, CLASSIFIER = draw((WIDTH, 3, SIDE, SIDE)), draw((len(LABELS), WIDTH)) / 4
PIXELS = picture(SIDE, SIDE)


@pytest.fixture
def model(tmp_path):
    linear = [f"self_attn.{name}_proj" for name in ["q", "k", "v", "out"]] + ["mlp.fc1", "mlp.fc2"]
    layers = {f"encoder.layers.0.{name}": np.zeros((WIDTH, WIDTH)) for name in linear}
    for name in ["encoder.layers.0.layer_norm1", "encoder.layers.0.layer_norm2", "post_layernorm"]:
        layers[name] = np.ones(WIDTH)
    layers |= {"embeddings.patch_embedding": FILTERS, "classifier": CLASSIFIER}
    weights = {f"{name}.weight": weight for name, weight in layers.items()}
    weights |= {f"{name}.bias": np.zeros(len(weight)) for name, weight in layers.items()}
    weights["embeddings.position_embedding.weight"] = np.zeros((1, WIDTH))
    save_file({k: np.float32(v) for k, v in weights.items()}, tmp_path / "model.safetensors")
    config = {"model_type": "siglip", "vision_use_head": False, "id2label": dict(enumerate(LABELS))}
    config |= {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 1}
    config |= {"num_hidden_layers": 1, "image_size": SIDE, "patch_size": SIDE}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessor_config.json").write_text('{"do_resize": false}')
    return tmp_path


@pytest.fixture
def image(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "misnamed.jpg", "PNG")
    return tmp_path / "misnamed.jpg"


def probabilities():
    x = np.einsum("ocyx,yxc->o", FILTERS, PIXELS / 127.5 - 1)
    return softmax(CLASSIFIER @ ((x - x.mean()) / x.std()))


def test_an_image_comes_from_a_file_or_a_pipe(model, image):
    words = ["classify", "--model", model, "--json", image, "-"]
    answers = json.loads(weft(*words, stdin=image.read_bytes()))["images"]
    assert [answer["file"] for answer in answers] == [str(image), "-"]
    order = np.argsort(-probabilities())
    for answer in answers:
        assert [best["label"] for best in answer["classes"]] == [LABELS[i] for i in order]
        got = [best["probability"] for best in answer["classes"]]
        np.testing.assert_allclose(got, probabilities()[order], rtol=1e-4)


def test_a_label_cannot_steer_the_terminal(model, image):
    printed = weft("classify", "--model", model, image)
    assert f"{100 * probabilities()[2]:.2f}%  owl" in printed
    assert "\x1b" not in printed


def test_each_bad_file_is_reported(model, image, tmp_path):
    files = {"empty": b"", "cut short": image.read_bytes()[:20], "not a JPEG or PNG": b"hello"}
    paths = [tmp_path / f"{number}.png" for number in range(len(files))]
    for path, content in zip(paths, files.values(), strict=True):
        path.write_bytes(content)
    words = ["classify", "--model", model, *paths, image, "--max-image-pixels", "15"]
    lines = weft(*words, status=1).splitlines()
    for line, path, cause in zip(lines, [*paths, image], [*files, "limit of 15"], strict=True):
        assert str(path) in line
        assert cause in line


def test_the_example_gives_the_likeliest_first(model, image):
    wanted = sorted(zip(probabilities(), LABELS, strict=True), reverse=True)
    assert run("classify", image, model).splitlines() == [f"{p:.3f} {name}" for p, name in wanted]


def test_the_example_learns_a_folder_of_images(model, tmp_path):
    colours = {"blue": (40, 40, 200), "green": (40, 200, 40), "red": (200, 40, 40)}

    def paint(path, colour):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(colour + 10 * draw((SIDE, SIDE, 3)).clip(-3, 3))).save(path)
        return path

    photos, saved = tmp_path / "photos", tmp_path / "colours.safetensors"
    for name, colour in colours.items():
        for number in range(10):
            paint(photos / name / f"{number}.png", colour)
    (photos / "red" / "notes.txt").write_text("no image")
    (photos / "empty").mkdir()
    assert "on 6 held-out images: 100.0%" in run("image_folder", "train", model, photos, saved)
    new = [paint(tmp_path / f"{i}.png", colour) for i, colour in enumerate(colours.values())]
    lines = run("image_folder", "label", saved, *new).splitlines()
    assert [line.split()[-2] for line in lines] == list(colours)
    assert "absent.png" in run("image_folder", "label", saved, "absent.png", status=1)
    assert "two sub-folders" in run("image_folder", "train", model, photos / "red", saved, status=1)


def test_a_folder_from_timm_is_named(tmp_path, image):
    (tmp_path / "config.json").write_text('{"architecture": "resnet18", "pretrained_cfg": {}}')
    assert "timm's format" in weft("classify", "--model", tmp_path, image, status=1)
