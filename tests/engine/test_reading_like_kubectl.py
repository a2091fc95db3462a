"""The reader against the real kubectl, which needs no server for this."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.files import manifest_files, read_file
from ansible_collections.hubspoke.k8s.plugins.module_utils._manifest.parse import read_documents
from ansible_collections.hubspoke.k8s.plugins.module_utils._sandbox import binaries

SHARED = Path(__file__).resolve().parents[3] / "shared"
HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n"
JSON = '{"apiVersion": "example.com/v1",\n\t"kind": "Sample", "metadata": {"name": "a"}, "spec": %s}'
SCALARS = """
    0440 0o440 0O7 089 08.5 1e3 1E+3 1e-7 1e20 1e21 1e999 1_000 1__0 _1 0x_1F -0x1f 0x1p2 0b11 -0b11 0b-1 0o-1 +1 -0
    -0.0 1. .5 +.5 .5_0 ._5 1_.5 1.10 1.2.3 100000.0 1e6 1e39 0.00001 16777217.0 1234567890123456789.0 22:30 1:2:3.5
    9223372036854775807 -9223372036854775808 -9223372036854775809 18446744073709551616 0777777777777777777777777
    y Y n N yes Yes YES yEs no NO on On off OFF true True tRUE false nULL = =~ .iNf inf NaN 500m 1Gi ١٢ é
    2001-01-01 2001-1-1T01:02:03Z 2001-12-14t21:59:43.10-05:00
"""
STRUCTURES = [
    "[~, null, Null, NULL, 9223372036854775808, +9223372036854775808, 0xffffffffffffffff, <<, '1', \"y\"]",
    "[! 12, !x 12, !!float 1, !!int '0x10', !!str 1, !!bool y, !!null '', !!timestamp 2001-01-01, !!set {a}]",
    "!!binary |\n  aGVs\n  bG8=",
    "{.inf: a, -.inf: b, .nan: c, !!binary aGk=: d, !!float 1000000: e}",
    "[&n 1e6, {*n : a}, &n [&n 2], *n]",
    "{a: 1, <<: {a: 2}, '<<': 3, ! <<: {b: 1}, !!merge <<: {c: 1}}",
    "{a: 1, a: 1}",
    '"\\e\\0\\x41\\u00e9\\U0001F600\\N\\_ a\n  b\\\n  c"',
    *(f"{style}\n  a\n   b\n\n  --- c\n\n" for style in ("|", "|-", "|+", ">", ">-", ">+", "|1")),
    "|\n  no final newline",
    "",
]
STREAMS = [
    *(f"{HEAD}spec: {structure}" for structure in STRUCTURES),
    "---\n".join(f"{HEAD}spec: {structure}\n" for structure in STRUCTURES).replace("\n", "\r\n"),
    f"\ufeff# note\n---\n{HEAD}...\n--- # note\n---\nnull\n---#note\n{HEAD}---",
    "apiVersion: example.com/v1\nkind: SampleList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]",
    f"{HEAD}---\napiVersion: v1\nkind: List\nitems:\n",
    JSON % '[1.0, 1e3, -0, 0.1, 9223372036854775808, 1e21, "\\/\\ud83d\\ude00"]' + JSON % 2 + "\nnull",
    JSON % 1 + f"\n---\n{HEAD}",
    JSON % "[NaN, y, 010,]",
]
REFUSED = [
    *(f"{HEAD}spec: {value}" for value in (".inf", ".nan", "{~: a}", "{[a]: b}", "!!int 1.0", "&a [*a]", "{<<: 1}")),
    f"{HEAD}spec: {{18446744073709551615: a}}",
    f"{HEAD}a: &a [{{b: 1}}]\nspec: {{<<: *a}}",
    f"{HEAD}a: &a 1\n---\n{HEAD}b: *a",
    f"{HEAD}--- {{}}",
    f"%YAML 1.1\n---\n{HEAD}",
    f"[{JSON % 1}]",
    JSON % "1e999",
]


@pytest.fixture(scope="module")
def read_with_kubectl():
    program = binaries.provide(binaries.DEFAULT_VERSION, ["kubectl"])["kubectl"]

    def read(path):
        command = [program, "patch", "--local", "--type=json", "-p", "[]", "-o", "json", "-R", "-f", str(path)]
        environment = {**os.environ, "KUBECONFIG": os.devnull}
        output = subprocess.run(command, capture_output=True, check=True, env=environment, timeout=60).stdout
        return json.loads(b"[" + output.replace(b"\n}\n{", b"\n},{") + b"]")

    return read


@pytest.fixture
def sample(tmp_path):
    def write(text):
        path = tmp_path / "sample.yaml"
        path.write_bytes(text.encode())
        return path

    return write


def read(path):
    return [document.body for file in manifest_files(str(path)) for document in read_documents(read_file(file), file)]


def exact(objects):
    """As lines of JSON, which tell 1 from 1.0 and true."""
    return json.dumps(objects, sort_keys=True, indent=0).splitlines()


def generated_scalar(rng):
    if rng.random() < 0.2:
        return f"{rng.uniform(-10, 10):.{rng.randrange(18)}f}e{rng.randint(-45, 40)}"
    start = rng.choice(["", "", "-", "+"]) + rng.choice(["0", "1", "9", ".", "0x", "0o", "0b"])
    alphabet = rng.choice(["01", "01234567", "0123456789", "0019._", "0189._eE+-abxo"])
    return start + "".join(rng.choices(alphabet, k=rng.choice([1, 2, 3, 5, 12, 17])))


def generated_mapping(rng, anchors, depth=0):
    entries = []
    for key in rng.sample(["a", "b", "c", "on", "8", "<<", "<<"], rng.randrange(5)):
        if key == "<<":
            sources = [f"*{name} " for name in rng.choices(anchors, k=rng.randint(1, 3))]
            value = sources[0] if len(sources) == 1 else f"[{', '.join(sources)}]"
        elif depth < 2 and rng.random() < 0.4:
            value = generated_mapping(rng, anchors, depth + 1)
        else:
            value = rng.choice([generated_scalar(rng), f"[*{rng.choice(anchors)} ]"])
        entries.append(f"{key}: {value}")
    anchors.append(f"m{len(anchors)}")
    return f"&{anchors[-1]} {{{', '.join(entries)}}}"


def test_scalars_match_as_values_and_as_keys(read_with_kubectl, sample):
    rng = random.Random(1)
    scalars = SCALARS.split() + [generated_scalar(rng) for _ in range(5000)]
    # kubectl refuses keys between 2**63 and 2**64, which only long hexadecimal numbers here can reach.
    lines = [f"- k: {text}\n" if "0x" in text and len(text) > 16 else f"- {text}: {text}\n" for text in scalars]
    path = sample(f"{HEAD}spec:\n{''.join(lines)}")
    assert exact(read(path)) == exact(read_with_kubectl(path))


def test_generated_anchors_and_merges_match(read_with_kubectl, sample):
    rng = random.Random(2)
    documents = []
    for _ in range(200):
        anchors = ["m0"]
        mappings = "".join(f"- {generated_mapping(rng, anchors)}\n" for _ in range(5))
        documents.append(f"{HEAD}spec:\n- &m0 {{a: first, b: first}}\n{mappings}")
    path = sample("---\n".join(documents))
    assert exact(read(path)) == exact(read_with_kubectl(path))


@pytest.mark.parametrize("text", STREAMS, ids=range(len(STREAMS)))
def test_streams_match(read_with_kubectl, sample, text):
    path = sample(text)
    assert exact(read(path)) == exact(read_with_kubectl(path))


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_what_kubectl_refuses_is_refused(read_with_kubectl, sample, text):
    path = sample(text)
    with pytest.raises(subprocess.CalledProcessError):
        read_with_kubectl(path)
    with pytest.raises(InputError):
        read(path)


def test_a_directory_is_read_in_the_same_order(read_with_kubectl, tmp_path):
    for name in ("b.yaml", "a.yml", "a/z.yaml", "a-b.yaml", "Z.yaml", "10.yaml", "9.yaml", ".dot.yaml", "skip.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{HEAD}spec: {name}")
    assert read(tmp_path) == read_with_kubectl(tmp_path)


@pytest.mark.parametrize("name", ["cases", "workloads"])
def test_real_manifests_match(read_with_kubectl, name, tmp_path):
    if not (SHARED / name).is_dir():
        pytest.skip(f"../shared/{name} is absent")
    not_manifests = shutil.ignore_patterns("*-inventory.yaml", "42-chart-*")  # only a chart may repeat a key
    manifests = shutil.copytree(SHARED / name, tmp_path / name, ignore=not_manifests)
    assert exact(read(manifests)) == exact(read_with_kubectl(manifests))
