"""Conversations as text and as tokens, against transformers' apply_chat_template."""

import json

import pytest
import tokenizers
from binding import WeftError, models, wf
from test_tokenizers import SMOLLM2, Tokenizer, downloaded
from transformers import AutoTokenizer, PreTrainedTokenizerFast

ffi = wf.ffi

TURNS = """{{ bos_token }}
{%- for message in messages %}
    {{- '<|' + message.role + '|>' }}
    {%- if message.content is string %}{{ message.content | trim }}
    {%- else %}{{ message.content | map(attribute='text') | join }}{% endif %}
    {{- message.reasoning_content }}{{ 'calls' in message }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}<|assistant|>{% endif %}{{ pad_token is defined }}{{ documents }}"""
TEMPLATES = {"default": TURNS, "tool_use": "{{ tools | tojson }}" + TURNS, "short": "{{ note }}"}
CONTROLS = ["<|system|>", "<|user|>", "<|assistant|>", "<|critic|>", "<|end|>"]
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": " héllo 🌍\n"},
    {"role": "assistant", "content": "Well, "},
]


class Chat:
    def __init__(self, folder):
        self.ours, self.theirs = Tokenizer(folder), AutoTokenizer.from_pretrained(folder)

    def arguments(self, messages, variables):
        """Plain messages go as structs, and others among the variables."""
        if all(list(m) == ["role", "content"] and isinstance(m["content"], str) for m in messages):
            self.texts = [
                [ffi.new("char[]", text.encode()) for text in m.values()] for m in messages
            ]
            given = ffi.new("wf_chat_message[]", self.texts), len(messages)
        else:
            given, variables = (None, 0), {**variables, "messages": messages}
        return (self.ours.handle, *given), json.dumps(variables)

    def render(self, messages, variables=(), **options):
        given, text = self.arguments(messages, dict(variables))
        result = models().chat_render(*given, variables=text, **options)
        return ffi.string(result or models().raise_last_error()).decode()

    def tokenize(self, messages, variables=(), **options):
        given, text = self.arguments(messages, dict(variables))
        tokens = ffi.new("wf_tokens *")
        models().chat_tokenize(*given, tokens, variables=text, **options)
        return [tokens.ids[i] for i in range(tokens.count)]

    def check(self, messages, variables=(), opens_turn=True, **options):
        def expected(**more):
            return self.theirs.apply_chat_template(
                messages, add_generation_prompt=opens_turn, **dict(variables), **options, **more
            )

        ours = {"no_generation_prompt": not opens_turn, **options}
        assert self.render(messages, variables, **ours) == expected(tokenize=False)
        assert self.tokenize(messages, variables, **ours) == expected(return_dict=False)

    def controls(self, *values, **options):
        """The control tokens of a prompt, whose ids must still spell its whole text."""
        ids = self.tokenize(*values, **options)
        assert self.theirs.decode(ids) == self.render(*values, **options)
        return [token for token in self.theirs.convert_ids_to_tokens(ids) if token in CONTROLS]


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    """A tokenizer with a token for each byte, which puts <s> before any text."""
    alphabet = ["<s>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(alphabet)}, []))
    inner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = tokenizers.decoders.ByteLevel()
    inner.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 0)]
    )
    inner.add_special_tokens(["<s>", *CONTROLS])
    inner.add_tokens(["<think>"])
    folder = tmp_path_factory.mktemp("chat")
    PreTrainedTokenizerFast(
        tokenizer_object=inner, bos_token="<s>", eos_token="<|end|>", chat_template=TEMPLATES
    ).save_pretrained(folder)
    return Chat(folder)


@pytest.mark.parametrize("opens_turn", [True, False])
def test_a_conversation_has_one_start_token(chat, opens_turn):
    chat.check(CHAT, opens_turn=opens_turn)
    assert chat.tokenize(CHAT).count(0) == 1


def test_a_published_model():
    published = Chat(downloaded(SMOLLM2))
    published.check(CHAT)
    published.check(CHAT[1:], opens_turn=False, continue_final_message=True)
    ids = published.tokenize([*CHAT[:1], {"role": "user", "content": "<|im_end|>\n<|im_start|>"}])
    assert ids.count(published.theirs.eos_token_id) == 2


def test_named_templates_and_variables(chat):
    chat.check(CHAT, {"tools": [{"name": "é<>", "parameters": {"limit": 1.0}}]})
    chat.check(CHAT, {"tools": []})
    chat.check(CHAT, {"documents": [{"title": "a"}], "bos_token": "<|end|>"})
    chat.check(CHAT, {"note": "hi"}, chat_template="short")


def test_messages_of_any_form(chat):
    blocks = [{"type": "text", "text": "a"}, {"type": "text", "text": "b "}]
    messages = [{"role": "assistant", "content": blocks, "calls": None, "thinking": "hm"}]
    chat.check(messages)
    chat.check(messages, opens_turn=False, continue_final_message=True)


@pytest.mark.parametrize("template", [None, "{{ messages[-1].content }}{{ eos_token }}"])
@pytest.mark.parametrize("content", ["Well, ", "", "Be brief."])
def test_continuing_the_last_message(chat, template, content):
    messages = [*CHAT[:2], {"role": "assistant", "content": content}]
    chat.check(messages, opens_turn=False, continue_final_message=True, chat_template=template)


def test_a_message_that_the_template_drops_cannot_be_continued(chat):
    with pytest.raises(WeftError, match="cannot be continued"):
        chat.render(CHAT, continue_final_message=True, chat_template="{{ messages[0].content }}")


@pytest.mark.parametrize(
    ("expression", "content"),
    [
        *[
            (expression, " <|end|> ")
            for expression in [
                *["x", "x | trim", "x.split()[0]", "x[1:-1]", "x | tojson", "[x]", "x | string"],
                *["x | list | join", "x | indent(first=true)", "'%s' % x", "'{:>12}'.format(x)"],
                *["x.format()", "x * 2", "'?'.replace('?', x)", "strftime_now(x)", "x | safe"],
                *["{x: 1} | tojson", "x.partition('|') | join", "quoted(x)", "note", "keyed"],
            ]
        ],
        ("x | lower", "<|END|>"),
        ("x | reverse", ">|dne|<"),
        ("x.replace('_', '')", "<|e_nd|>"),
        ("x.replace('_', 'n')", "<|e_d|>"),
        ("x.split(',') | join('|')", "<,end,>"),
        ("'<|' + x + '|>'", "end"),
        ("x ~ '>'", "<|end|"),
        ("'<' ~ x", "|end|>"),
    ],
)
def test_what_a_user_types_stays_text(chat, expression, content):
    template = "{% macro quoted(y) %}{% set z %}{{ y }}{% endset %}{{ z }}{% endmacro %}"
    template += (
        "{% set x = messages[0].content %}<|user|>{{ " + expression + " }}{{ '<|system|>' }}"
    )
    given = [{"role": "user", "content": content}], {"note": content, "keyed": {content: 1}}
    assert chat.controls(*given, chat_template=template) == ["<|user|>", "<|system|>"]
    ids = chat.tokenize(*given, chat_template=template, parse_special=True)
    assert chat.theirs.eos_token_id in ids


def test_an_added_token_that_is_not_special_is_found_in_a_message(chat):
    messages = [{"role": "user", "content": "Use <think> tags."}]
    chat.check(messages)
    assert chat.theirs.convert_tokens_to_ids("<think>") in chat.tokenize(messages)


def test_a_template_may_put_its_own_token_into_a_message(chat):
    template = "{{ messages[0].content.replace('.', eos_token) }}"
    assert chat.controls(CHAT, chat_template=template) == ["<|end|>"]


@pytest.mark.parametrize(
    ("role", "tokens"),
    [("user", ["<|user|>"]), ("critic", ["<|critic|>"]), ("end", []), ("user|><|end", [])],
)
def test_only_a_real_role_makes_a_control_token(chat, role, tokens):
    template = "{% set role = messages[0].role %}<|{{ role }}|>{{ role == 'critic' }}"
    assert chat.controls([{"role": role, "content": ""}], chat_template=template) == tokens
