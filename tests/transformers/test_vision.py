"""Image processors, classifiers and vision-language models against transformers."""

import json

import numpy as np
import pytest
import tiny_vision
import torch
import transformers
from command import run, weft
from huggingface_hub import snapshot_download
from pictures import picture
from PIL import Image, ImageDraw
from running import Model, assert_close, owned, wf

SHAPES = [(37, 53), (120, 31), (64, 64), (5, 3), (50, 173), (201, 150), (33, 32), (2, 90)]
QUESTION = "What is in the picture?"


def save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def downloaded(name):
    try:
        return snapshot_download(
            name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="*/*"
        )
    except OSError as error:
        pytest.skip(f"{name}: {error}")


def processed(folder, image, **options):
    """The tiles and then the whole, each with its channels first."""
    processor = owned(wf.image_processor_load(folder, **options), wf.lib.wf_image_processor_free)
    pixels = wf.ffi.new("wf_pixels *", {"size": wf.ffi.sizeof("wf_pixels")})
    wf.image_process(processor, image, pixels)
    parts = [tile for row in wf.numpy(pixels.tiles) for tile in row] if pixels.tiles else []
    parts += [wf.numpy(pixels.whole)] if pixels.whole else []
    return [part.transpose(2, 0, 1) for part in parts]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("ViT", {"size": 24, "image_mean": [0.1, 0.2, 0.3], "image_std": [0.3, 0.2, 0.4]}),
        ("ViT", {"do_resize": False, "do_rescale": False, "do_normalize": False}),
        ("ViT", {"size": {"shortest_edge": 20, "longest_edge": 950}, "resample": 0}),
        ("Siglip", {}),
        ("ConvNext", {"size": 30, "crop_pct": 0.9}),
        ("ConvNext", {}),
        ("DeiT", {"size": 21, "crop_size": {"height": 24, "width": 16}}),
        ("CLIP", {"size": 24, "crop_size": 21}),
        ("Bit", {"size": {"max_height": 90, "max_width": 70}, "do_center_crop": False}),
        ("ViT", {"size": 9, "do_pad": True, "pad_size": {"height": 12, "width": 10}}),
        ("Idefics3", {"size": {"longest_edge": 75}, "max_image_size": {"longest_edge": 16}}),
        ("Idefics3", {"do_resize": False, "max_image_size": {"longest_edge": 64}}),
        ("SmolVLM", {"size": {"longest_edge": 99}, "do_image_splitting": False}),
    ],
)
def test_pixels(tmp_path, family, settings):
    processor = getattr(transformers, f"{family}ImageProcessorPil")(**settings)
    save(tmp_path, processor)
    for shape in SHAPES:
        image = picture(*shape, 4 if processor.do_convert_rgb else 3)
        wanted = np.asarray(processor(Image.fromarray(image))["pixel_values"])
        wanted = wanted.reshape(-1, *wanted.shape[-3:])
        np.testing.assert_allclose(
            processed(tmp_path, image), wanted, atol=2e-6, err_msg=str(shape)
        )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"resample": 3, "use_thumbnail": False, "min_tiles": 1, "max_tiles": 6},
        {"do_image_splitting": False},
    ],
)
def test_lfm2_pixels(tmp_path, settings):
    processor = transformers.Lfm2VlImageProcessor(**tiny_vision.LFM2_TILING, **settings)
    save(tmp_path, processor)
    for shape in SHAPES:
        image = picture(*shape)
        wanted = processor(Image.fromarray(image), return_tensors="np")
        parts = processed(tmp_path, image)
        assert [[side // 4 for side in part.shape[1:]] for part in parts] == wanted[
            "spatial_shapes"
        ].tolist()
        for part, patches in zip(parts, wanted["pixel_values"], strict=True):
            got = wf.numpy(wf.image_patches(part.transpose(1, 2, 0), 4)).reshape(-1, 48)
            np.testing.assert_allclose(got, patches[: len(got)], atol=2e-6, err_msg=str(shape))


def load_image_model(folder):
    return owned(wf.image_model_load(folder), wf.lib.wf_image_model_free)


def check_classifier(folder, model, processor, images, tmp_path):
    pixels = processor([Image.fromarray(image) for image in images], return_tensors="pt")
    with torch.no_grad():
        wanted = model(**pixels).logits
    batch = pixels["pixel_values"].permute(0, 2, 3, 1).numpy()
    assert_close(wf.numpy(wf.image_model_logits(load_image_model(folder), batch)), wanted.numpy())

    files = files_of(images, tmp_path)
    answers = json.loads(weft("classify", "--model", folder, "--json", *files))["images"]
    for answer, shares, ids in zip(answers, *wanted.softmax(-1).topk(5), strict=True):
        assert [best["id"] for best in answer["classes"]] == ids.tolist()
        assert answer["classes"][0]["label"] == model.config.id2label[ids[0].item()]
        got = [best["probability"] for best in answer["classes"]]
        np.testing.assert_allclose(got, shares, rtol=1e-3)


def files_of(images, folder):
    files = [folder / f"{number}.png" for number in range(len(images))]
    for image, file in zip(images, files, strict=True):
        Image.fromarray(image).save(file)
    return files


@pytest.mark.parametrize("name", tiny_vision.CLASSIFIERS)
def test_tiny_classifiers(tmp_path, name):
    model, processor = tiny_vision.classifier(name)
    images = [picture(*shape) for shape in SHAPES[:2]]
    check_classifier(save(tmp_path, model, processor), model, processor, images, tmp_path)


def drawing():
    image = Image.new("RGB", (400, 300), "white")
    ImageDraw.Draw(image).ellipse((110, 60, 290, 240), "red")
    return np.asarray(image)


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "microsoft/resnet-50"])
def test_real_classifiers(tmp_path, name):
    folder = downloaded(name)
    model = transformers.AutoModelForImageClassification.from_pretrained(folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    check_classifier(folder, model, processor, [drawing(), picture(333, 250)], tmp_path)


@pytest.mark.parametrize("name", ["vit", "resnet", "siglip", "siglip-whole"])
def test_features_of_a_model_with_no_classifier(tmp_path, name):
    kind, settings, *_ = tiny_vision.CLASSIFIERS[name.removesuffix("-whole")]
    config = transformers.AutoConfig.for_model(kind, **settings, text_config=tiny_vision.TEXT)
    config = config.vision_config if name == "siglip" else config
    model = tiny_vision.randomized(transformers.AutoModel.from_config(config))
    processor = tiny_vision.classifier(kind)[1]
    pixels = processor(Image.fromarray(picture(40, 50)), return_tensors="pt")["pixel_values"]
    with torch.no_grad():
        output = (model.vision_model if name == "siglip-whole" else model)(pixels)
    wanted = output.last_hidden_state[:, 0] if kind == "vit" else output.pooler_output.flatten(1)
    loaded = load_image_model(save(tmp_path, model, processor))
    got = wf.image_model_features(loaded, pixels.permute(0, 2, 3, 1).numpy())
    assert_close(wf.numpy(got), wanted.numpy())
    assert "no classifier" in weft("classify", "--model", tmp_path, "any.png", status=1)


def inputs_for(processor, images, **options):
    content = [{"type": "image"} for _ in images] + [{"type": "text", "text": QUESTION}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    pictures = [[Image.fromarray(image) for image in images]]
    return processor(text=text, images=pictures, return_tensors="pt", **options)


def ids_and_logits(folder, images, **options):
    vision = owned(wf.vision_load(folder, dtype=np.float32, **options), wf.lib.wf_vision_free)
    prompt = wf.ffi.gc(wf.ffi.new("wf_prompt *"), wf.lib.wf_prompt_free)
    wf.vision_prompt(vision, QUESTION, images, prompt)
    ids = list(prompt.tokens.ids[0 : prompt.tokens.count])
    lm = Model(folder, dtype=np.float32)
    marked, embeddings = np.array(ids), np.zeros((1, len(ids), lm.info.width), np.float32)
    for part in prompt.embedded[0 : prompt.embedded_count]:
        values = wf.numpy(part.values)
        marked[part.start : part.start + len(values)] = -1
        embeddings[0, part.start : part.start + len(values)] = values
    return ids, lm(marked, embeddings=embeddings)


def generated(folder, files, *flags, count=6):
    words = [word for file in files for word in ("--image", file)]
    words += ["--dtype", "float32", "--temp", "0", "--ignore-eos", "-m", str(count), "--json"]
    return json.loads(weft("generate", "--model", folder, "-p", QUESTION, *words, *flags))


def assert_greedy(model, inputs, chosen):
    """One pass over the prompt and the answer. Returns the prompt's logits."""
    length = inputs["input_ids"].shape[1]
    ids = torch.cat([inputs["input_ids"], torch.tensor([chosen[:-1]])], 1)
    images = {key: value for key, value in inputs.items() if key.startswith(("pixel", "spatial"))}
    with torch.no_grad():
        logits = model(ids, **images).logits.numpy()
    assert chosen == logits[0, length - 1 :].argmax(-1).tolist()
    return logits[:, :length]


@pytest.mark.parametrize("name", tiny_vision.SEEING)
def test_tiny_models_that_see(tmp_path, name):
    model, processor = tiny_vision.seeing(name)
    save(tmp_path, model, processor)
    images = [picture(*shape) for shape in [(37, 20), (70, 110)]]
    inputs = inputs_for(processor, images)
    ids, logits = ids_and_logits(tmp_path, images)
    assert ids == inputs["input_ids"][0].tolist()
    answer = generated(tmp_path, files_of(images, tmp_path), "--prefill-step-size", "23")
    assert_close(logits, assert_greedy(model, inputs, answer["ids"]))


def test_smolvlm(tmp_path):
    folder = downloaded("HuggingFaceTB/SmolVLM-256M-Instruct")
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    processor = transformers.AutoProcessor.from_pretrained(folder, backend="pil")
    images = [drawing(), picture(100, 150)]
    tiles = inputs_for(processor, images[:1])["pixel_values"][0]
    np.testing.assert_allclose(processed(folder, images[0]), tiles, atol=2e-6)

    inputs = inputs_for(processor, images, do_image_splitting=False)
    ids, logits = ids_and_logits(folder, images, no_splitting=True)
    assert ids == inputs["input_ids"][0].tolist()
    answer = generated(folder, files_of(images, tmp_path), "--no-image-splitting")
    assert_close(logits, assert_greedy(model, inputs, answer["ids"]), 1e-3)


def test_the_example_describes_an_image(tmp_path):
    folder = downloaded("HuggingFaceTB/SmolVLM-256M-Instruct")
    (file,) = files_of([drawing()], tmp_path)
    assert "red" in run("describe", file, "What colour is the circle?", folder).lower()


@pytest.mark.parametrize("name", ["idefics3", "lfm2_vl"])
def test_a_converted_model_still_sees(tmp_path, name):
    folder = save(tmp_path / "original", *tiny_vision.seeing(name))
    weft("convert", "--model", folder, "-o", tmp_path / "copy")
    weft("convert", "--model", folder, "-o", tmp_path / "small", "-q", "--q-bits", "8")
    images = [picture(30, 40)]
    wanted = ids_and_logits(folder, images)[1]
    assert_close(ids_and_logits(tmp_path / "copy", images)[1], wanted, 1e-6)
    assert_close(ids_and_logits(tmp_path / "small", images)[1], wanted, 0.1)


def test_a_saved_cache_tells_images_apart(tmp_path):
    save(tmp_path, *tiny_vision.seeing("idefics3"))
    image = picture(40, 40)
    first, second = files_of([image, image[::-1]], tmp_path)
    cache = tmp_path / "cache.safetensors"
    saved = generated(tmp_path, [first], "--save-prompt-cache", cache)
    again = generated(tmp_path, [first], "--prompt-cache-file", cache)
    assert again["cached_tokens"] == again["prompt_tokens"] - 1
    assert again["ids"] == saved["ids"]
    other = generated(tmp_path, [second], "--prompt-cache-file", cache)
    assert other["cached_tokens"] == len("user: ") + 3
    assert other["ids"] == generated(tmp_path, [second])["ids"]


def test_chat_shows_an_image_with_the_next_message(tmp_path):
    save(tmp_path, *tiny_vision.seeing("lfm2_vl"))
    first, second = files_of([picture(40, 40), picture(20, 50)], tmp_path)
    flags = ["--model", tmp_path, "--temp", "0", "-m", "12"]
    typed = f"{QUESTION}\n/reset\n/image '{second}' \n{QUESTION}\n"
    answers = [
        weft("generate", *flags, "-p", QUESTION, "--image", file) for file in (first, second)
    ]
    assert answers[0] != answers[1]
    assert weft("chat", *flags, "--image", first, stdin=typed.encode()) == "".join(answers)
