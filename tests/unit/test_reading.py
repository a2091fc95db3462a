"""How YAML, JSON and inline values become documents, and what is refused."""

import datetime
import json
import random

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.limits import MAX_BYTES, MAX_DEPTH
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import inline_documents, read_documents

STREAM = """\
# a header
---
kind: A
text: |
  é {{ 6 * 7 }} {# kept #}
---
# only a comment
--- # a remark
null
---
apiVersion: v1
kind: ConfigMapList
items:
  - metadata: {name: one}
  - {kind: List, items: [{kind: B}]}
---
{kind: List, items: []}
---
"""


def bodies(content):
    return [document.body for document in read_documents(content, "a.yaml")]


def refusal(content):
    with pytest.raises(InputError) as caught:
        read_documents(content, "a.yaml")
    return str(caught.value)


def test_empty_documents_are_skipped_and_lists_unwrapped():
    assert [(document.origin, document.body) for document in read_documents(STREAM, "a.yaml")] == [
        ("a.yaml, document 1", {"kind": "A", "text": "é {{ 6 * 7 }} {# kept #}\n"}),
        ("a.yaml, document 4, item 1", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one"}}),
        ("a.yaml, document 4, item 2, item 1", {"kind": "B"}),
    ]


@pytest.mark.parametrize("content", ["", "\n", "# nothing", "---\n---", "~", "\ufeff"])
def test_a_stream_without_objects_is_empty(content):
    assert bodies(content) == []


@pytest.mark.parametrize("text", [STREAM, '{\n\t"a": 1\n}\n{"b": 2}\n'])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_endings_and_a_bom_change_nothing(text, ending):
    assert bodies(text.replace("\n", ending).encode("utf-8-sig")) == bodies(text) != []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32", "cp1252"])
def test_other_encodings_are_named(encoding):
    assert "as UTF-8" in refusal(STREAM.encode(encoding))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[0440, 0o440, 089, 1e3, 1_000, 0x1F, 1.0, 1.5]", [288, 288, 89, 1000, 1000, 31, 1, 1.5]),
        ("[y, n, off, NO, yEs, ~]", [True, False, False, False, "yEs", None]),
        ("[=, 22:30, 2001-01-01, 1e999, '1']", ["=", "22:30", "2001-01-01", "1e999", "1"]),
        ("[!!binary aGk=, !!str 1, !!int '1', !other 1]", ["hi", "1", 1, "1"]),
        ("{on: a, 8080: b, 1e6: c}", {"true": "a", "8080": "b", "1e+06": "c"}),
        ("{a: 1, <<: [{a: 2, b: 2}, {a: 3, c: 3}], b: 4}", {"a": 2, "c": 3, "b": 4}),
        ("{a: [1], a: [1]}", {"a": [1]}),
        ("9" * 5000, "9" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_values_follow_go_yaml(text, expected):
    assert json.dumps(bodies(f"v: {text}")) == json.dumps([{"v": expected}])


def test_aliases_share_nothing():
    (body,) = bodies("a: &x {k: [1]}\nb: *x\nc: {<<: *x}")
    body["a"]["k"].append(2)
    assert body["b"] == body["c"] == {"k": [1]}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("hunter2: 1\nhunter2: true", 2, "given twice"),
        ("1: hunter2\n'1': b", 2, "given twice"),
        ('\n{"hunter2": 1,\n"hunter2": 2}', 3, "given twice"),
        ('a: "hunter2\nb: c\nd: e', 1, "not valid YAML"),
        ("a:\n\tb: hunter2", 2, "not valid YAML"),
        ("a: b\nc: *hunter2", 2, "no anchor"),
        ("a: &hunter2 [*hunter2]", 1, "contains it"),
        ("a: !!int hunter2", 1, "does not fit"),
        ("a: !!binary hunter2", 1, "base64"),
        ("a: !!binary /w==", 1, "UTF-8"),
        ("a: !vault hunter2", 1, "encrypted"),
        ("a: {{ hunter2 }}", 1, "`template`"),
        ("~: hunter2", 1, "null"),
        ("a: .inf", 1, "infinite"),
        ("a: .nan", 1, "not a number"),
        ('{"a": ' + "9" * 5000 + "}", 1, "infinite"),
        ('{"a": "hunter2\\ud800"}', 1, "surrogate"),
        ("<<: hunter2", 1, "merge key"),
        ("a: b\nc: hunter2\x00", 2, "control character"),
        ("a: b\n--- hunter2", 2, "only a comment"),
        ("a: b\x85---\x85c: hunter2", 2, "second document"),
        ("a: b\n...\nc: hunter2", 3, "not valid YAML"),
        ("# note\nhunter2", 2, "not a Kubernetes object"),
        ("- kind: hunter2", 1, "wrap them in a List"),
        ("kind: hunter2\nitems: []", 1, "`items`"),
        ("kind: List\nitem: [hunter2]", 1, "needs `items`"),
        ("kind: List\nitems: [null]", 1, "not a Kubernetes object"),
        ('{}\n{}\n{"a": hunter2}', 3, "not valid JSON"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_gives_line_and_cause_but_no_content(text, line, cause):
    message = refusal(text)
    assert message.startswith("a.yaml, document ")
    assert f", line {line}: " in message
    assert cause in message
    assert "hunter2" not in message


def test_all_bad_documents_are_reported_at_once():
    lines = refusal("a: b: c\n---\nfine: 1\n---\n\na: *x\n").splitlines()
    assert [line.split(":")[0] for line in lines] == ["a.yaml, document 1, line 1", "a.yaml, document 3, line 6"]


def test_a_flood_of_faults_is_cut_short():
    assert len(refusal("a\n---\n" * 10_000).splitlines()) == 21


@pytest.mark.parametrize("start", ["a: ", '{"a": '])
def test_nesting_is_limited(start):
    def nested(levels):
        return start + "[" * (levels - 1) + "]" * (levels - 1) + "}" * start.count("{")

    assert len(bodies(nested(MAX_DEPTH))) == 1
    assert "levels deep" in refusal(nested(MAX_DEPTH + 1))
    assert "levels deep" in refusal(nested(200_000))


def test_nesting_built_from_aliases_is_limited():
    assert "levels deep" in refusal("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)))


@pytest.mark.parametrize("seed", ["x", "x" * 100_000], ids=["many values", "long text"])
def test_alias_expansion_is_limited_across_documents(seed):
    bomb = f"a0: &a0 {seed}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(5))
    (message,) = refusal("---\n".join([bomb] * 20)).splitlines()
    assert "expands to more than" in message


def test_size_is_limited():
    assert "32 MiB" in refusal(b"#" * (MAX_BYTES + 1))


def test_damaged_input_gives_json_or_an_input_error():
    rng = random.Random(1)
    pieces = [*"{}[]:,&*!|>'\"#%?-\n\r\t \\\x85", "<<: ", "&a ", "*a", "!!float ", "!%ff ", "...", "---", "1e9", ".nan"]
    for _ in range(3000):
        text = rng.choice([STREAM, '{"a": [1, {"b": "c"}]}\n{"d": 1.5}'])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(pieces) + text[at + rng.randrange(3) :]
        try:
            result = bodies(text)
        except InputError:
            continue
        assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_inline_values_become_exact_json_types():
    text, number, mapping = (type("Tagged", (base,), {}) for base in (str, int, dict))
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)
    value = mapping({text("a"): (text("b"), number(1), 2.0), 80: moment, True: moment.date()})
    (document,) = inline_documents([value], "manifests")
    assert document.body == {"a": ["b", 1, 2], "80": "2024-01-02T03:04:05Z", "true": "2024-01-02"}
    values = [document.body, next(iter(document.body)), *document.body["a"]]
    assert [type(value) for value in values] == [dict, str, str, int, int]


def test_inline_strings_and_lists_are_unwrapped_without_touching_the_input():
    typed = {"apiVersion": "v1", "kind": "SecretList", "items": [{}]}
    assert [(document.origin, document.body) for document in inline_documents([None, "a: y", typed], "manifests")] == [
        ("manifests, item 2, document 1", {"a": True}),
        ("manifests, item 3, item 1", {"apiVersion": "v1", "kind": "Secret"}),
    ]
    assert typed["items"] == [{}]


def test_all_bad_inline_values_are_reported_at_once():
    loop = {}
    loop["self"] = loop
    with pytest.raises(InputError, match=r"(?s)item 1: .*deep.*item 2: .*type set.*item 3: .*twice.*item 4: not a"):
        inline_documents([loop, {"a": {1}}, {1: "a", "1": "b"}, 7], "manifests")
