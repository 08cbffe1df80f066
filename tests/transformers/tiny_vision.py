"""Tiny models of images, and of images with text, with random weights."""

import tokenizers
import torch
import transformers

TOWER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
TEXT = TOWER | {"hidden_size": 64, "num_key_value_heads": 1, "vocab_size": 400}
RESNET = {"embedding_size": 8, "hidden_sizes": [16, 16, 32], "depths": [2, 1, 2]}
SIGLIP = TOWER | {"image_size": 30, "patch_size": 7}

# Each is a model_type, its settings, and its processor with that one's settings.
CLASSIFIERS = {
    "vit": ("vit", TOWER | {"image_size": 32, "patch_size": 8}, "ViT", {"size": 32}),
    "vit-oblong": (
        "vit",
        TOWER | {"image_size": [16, 24], "patch_size": 8, "qkv_bias": False},
        "ViT",
        {"size": {"height": 16, "width": 24}},
    ),
    "resnet": ("resnet", RESNET, "ConvNext", {"size": 40}),
    "resnet-basic": (
        "resnet",
        RESNET | {"layer_type": "basic", "downsample_in_first_stage": True, "hidden_act": "gelu"},
        "ConvNext",
        {"size": 40},
    ),
    "resnet-early": (
        "resnet",
        RESNET | {"downsample_in_bottleneck": True},
        "ConvNext",
        {"size": 33},
    ),
    "siglip": (
        "siglip",
        {"vision_config": SIGLIP},
        "Siglip",
        {"size": {"height": 30, "width": 30}},
    ),
}

TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message.role }}: "
    "{% for part in message.content %}"
    "{{ '<image>' if part.type == 'image' else part.text }}"
    "{% endfor %}</s>\n{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}"
)
LFM2_TILING = {
    "tile_size": 32,
    "encoder_patch_size": 4,
    "min_image_tokens": 4,
    "max_image_tokens": 16,
}


def randomized(model):
    torch.manual_seed(0)
    for key, weight in model.state_dict().items():
        if key.endswith("running_var"):
            weight.uniform_(0.5, 2)
        elif weight.ndim > 1:
            weight.normal_(0, 1.2 / weight[0].numel() ** 0.5)
        elif weight.ndim == 1:
            weight += torch.randn_like(weight) * 0.3
    return model.eval()


def classifier(name):
    kind, settings, family, processing = CLASSIFIERS[name]
    config = transformers.AutoConfig.for_model(kind, num_labels=7, **settings)
    model = transformers.AutoModelForImageClassification.from_config(config)
    return randomized(model), getattr(transformers, f"{family}ImageProcessorPil")(**processing)


def tokenizer(specials):
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.add_special_tokens(["<image>", "<s>", "</s>", *specials])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="</s>"
    )


def idefics3(side):
    """It has `side` patches along a tile."""
    places = [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2, 3)]
    words = tokenizer(["<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *places])
    merged = 3 if side % 2 else 2
    images = transformers.Idefics3ImageProcessorPil(
        size={"longest_edge": side * 11}, max_image_size={"longest_edge": side * 4}
    )
    processor = transformers.Idefics3Processor(images, words, (side // merged) ** 2, TEMPLATE)
    config = transformers.Idefics3Config(
        text_config=TEXT | {"model_type": "llama", "max_position_embeddings": 4096},
        vision_config=TOWER | {"image_size": side * 4, "patch_size": 4},
        scale_factor=merged,
        image_token_id=256,
        pad_token_id=0,
    )
    return config, processor


def lfm2_vl(is_plain):
    places = [f"<|img_row_{row}_col_{column}|>" for row in range(1, 5) for column in range(1, 5)]
    words = tokenizer(["<|image_start|>", "<|image_end|>", "<|img_thumbnail|>", *places])
    images = transformers.Lfm2VlImageProcessor(**LFM2_TILING, use_thumbnail=not is_plain)
    config = transformers.Lfm2VlConfig(
        text_config=TEXT | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 32},
        vision_config=TOWER | {"patch_size": 4, "num_patches": 36, "vision_use_head": is_plain},
        projector_hidden_size=40,
        projector_bias=not is_plain,
        projector_use_layernorm=not is_plain,
        image_token_id=256,
    )
    return config, transformers.Lfm2VlProcessor(images, words, TEMPLATE)


SEEING = {
    "idefics3": lambda: idefics3(8),
    "idefics3-26": lambda: idefics3(26),
    "idefics3-27": lambda: idefics3(27),
    "lfm2_vl": lambda: lfm2_vl(False),
    "lfm2_vl-plain": lambda: lfm2_vl(True),
}


def seeing(name):
    config, processor = SEEING[name]()
    config.text_config.eos_token_id = processor.tokenizer.eos_token_id
    return randomized(transformers.AutoModelForImageTextToText.from_config(config)), processor
