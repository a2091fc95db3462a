"""`images`, `substitute` and `values_from` with no cluster, against the real kustomize, flux and helm."""

import base64
import json
import random
import subprocess

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._kube.errors import InputError
from ansible_collections.hubspoke.k8s.plugins.module_utils._options import WORK
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._input.validation import validated
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.edits.pipeline import Edits
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.helm.values_from import with_references
from ansible_collections.hubspoke.k8s.plugins.plugin_utils._sources.references import references_in
from support import helms
from support.charts import write_chart
from support.flux import built_by_flux, kustomized
from support.sources import SECRET, Run, config_map, write

SEED = 1
DIGEST = "sha256:" + "ab" * 32
SWITCH = {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}
VARIABLES = {
    "host": "shop.Example.com",
    "path": "/a/b/c.tar.gz",
    "count": "3",
    "flag": "true",
    "empty": "",
    "words": "größe one  two\n",
    "money": "$$ ${host}",
    "list": "[a, 1]",
    "quoted": "'1.10'",
}


@pytest.fixture
def run(tmp_path):
    made = Run(tmp_path)
    made.environ["PATH"] = str(helms.directory(4))
    return made


def manifest(name, kind="Widget", **fields):
    api_version = "example.com/v1" if kind == "Widget" else "v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def test_images_give_what_kustomize_gives(run, tmp_path):
    rng = random.Random(SEED)
    names = ["nginx", "library/nginx", "nginx-extra", "host:5000/nginx", "a.b/web", "aXb/web", "${registry}/web"]
    endings = ["", ":1.2", ":{tag}", f"@{DIGEST}", f":1@{DIGEST}", ":${tag}", ":"]

    def spec(depth):
        def image():
            return rng.choice(names) + rng.choice(endings)

        lists = rng.sample(["containers", "initContainers", "ephemeralContainers"], 2)
        own = {key: [{"name": "a", "image": image()}, {"name": "b"}] for key in lists}
        own |= {"image": image(), "volumes": [{"name": "v", "image": {"reference": image()}}, {"name": "w"}]}
        return own | ({"template": {"spec": spec(depth - 1)}, "steps": [spec(0)]} if depth else {})

    manifests = [manifest(f"o{number}", spec=spec(2)) for number in range(8)]
    manifests.append(manifest("crd", "CustomResourceDefinition", spec=spec(1)))
    for number in range(6):
        changes = {"new_name": [*names, "nginx:9"], "new_tag": ["1.10", "v2"], "digest": [DIGEST[:-1] + "c"]}
        images = [
            {"name": rng.choice([*names[:6], ".*/web", "nginx|web"])}
            | {key: rng.choice(changes[key]) for key in rng.sample(sorted(changes), rng.randint(1, 3))}
            for _ in range(4)
        ]
        theirs = json.loads(json.dumps(images).replace("new_name", "newName").replace("new_tag", "newTag"))
        expected = kustomized(tmp_path / str(number), manifests, images=theirs)
        assert run.objects(manifests=manifests, images=images) == expected != run.objects(manifests=manifests)


def expression(rng, depth=1):
    def argument(*choices):
        return expression(rng, depth - 1) if depth and rng.random() < 0.2 else rng.choice(choices)

    name = rng.choice(sorted(VARIABLES))
    default = rng.choice([":=", ":-", "=", ":+", ":?"]) + "".join(argument("", "a b", "1", "$$", "x:y") for _ in "12")
    glob = argument("*/", "*.", ".*", "/*", "?", "*", "[a-s]*", "[^/]", "[", "\\/a", "*.*.", "sh")
    sought, replacement = argument("a", ".", "\\/", "shop", "com", "$$", "e o"), argument("", "-", "a/b", "$$", "x y")
    forms = [name] * 4 + [
        f"#{name}",
        name + default,
        f"unset{default}",
        name + rng.choice(["^", "^^", ",", ",,", "^,"]),
    ]
    forms += [f"host:{rng.choice(['0', '2', '-3', '99', 'x'])}".replace(":-", ":+") + rng.choice(["", ":2", ":40"])]
    forms += [name + rng.choice(["#", "##", "%", "%%"]) + glob]
    forms += [f"{name}/{rng.choice(['', '/', '#', '%'])}{sought}/{replacement}"]
    return f"${{{rng.choice(forms)}}}"


def test_substitution_gives_what_flux_builds(run, tmp_path):
    rng = random.Random(SEED)
    around = [
        "",
        "",
        "",
        "a",
        " ",
        "$",
        "$$",
        "$host",
        "$${host}",
        ": ",
        " #",
        "'",
        '"',
        "\n",
        "é",
        "😀",
        "long " * 15,
        "}",
    ]
    manifests, ours = [], {}
    for number in range(250):
        text = "".join(rng.choice(around) + expression(rng) for _ in range(rng.randint(1, 2))) + rng.choice(around)
        others = {"key-${count}": [1.5, None, True, "y", "089", "", "a\n b\n", {}]}
        one = manifest(f"o{number}", spec={"text": text, "nested": [{"text": text}], **others})
        if not run.fault(manifests=[one], substitute=VARIABLES):  # one such object would fail Flux's whole build
            manifests.append(one)
    for field in ("labels", "annotations"):
        manifests.append(manifest("", spec="${unset} $$") | {"metadata": {"name": field, field: SWITCH}})
    ours = run.objects(manifests=manifests, substitute=VARIABLES)
    assert len(ours) > 200
    assert ours == built_by_flux(tmp_path, manifests, postBuild={"substitute": VARIABLES})


def test_patches_then_images_then_variables_apply_to_files_and_charts(run, tmp_path):
    pod = manifest("plain", "Pod", spec={"containers": [{"name": "a", "image": "old"}]})
    chart = write_chart(tmp_path / "chart", pod | {"metadata": {"name": "charted"}})
    patch = [{"op": "replace", "path": "/spec/containers/0/image", "value": "web:1"}]
    objects = run.objects(
        manifests=[pod],
        helm=chart,
        patches=[{"target": {"kind": "Pod"}, "patch": patch}],
        images=[{"name": "web", "new_name": "${registry}/web"}],
        substitute={"registry": "mirror"},
    )
    images = {name: one["spec"]["containers"][0]["image"] for name, one in objects.items()}
    assert images == {"plain": "mirror/web:1", "charted": "mirror/web:1"}


def test_a_work_without_the_options_keeps_its_text_and_its_digest(run):
    for options in ({}, {"substitute": {}, "substitute_from": [], "images": []}):
        assert run.objects(manifests=[manifest("a", spec="${a:=b} $$")], **options)["a"]["spec"] == "${a:=b} $$"
        edits = [Edits(validated(WORK, options | more), "shop", {}) for more in ({}, {"patches": [{"patch": {}}]})]
        assert [one.digest for one in edits] == ["", edits[1].patches.digest]


def test_an_undefined_variable_is_named_with_its_object_and_file(run, tmp_path):
    write(tmp_path, {"web/a.yaml": config_map("settings", "{a: '${region} ${zone^^} ${size:=1}'}")})
    fault = run.fault(src="web", substitute={"other": SECRET})
    assert all(part in fault for part in ("a.yaml", "ConfigMap settings", "default for region, zone."))


@pytest.mark.parametrize(
    ("options", "text", "fault"),
    [
        ({"images": [{"name": "web", "new_tag": 1.10}]}, "", "put `new_tag` in quotes"),
        ({"images": [{"name": "web"}]}, "", "changes nothing"),
        ({"images": [{"name": "web(", "new_tag": "1"}]}, "", "not a regular expression"),
        ({"substitute": {"a": 1.10}}, "", "a must be text"),
        ({"substitute": {f"a:{SECRET}": None}}, "", "a variable's name"),
        ({"substitute": {"a": f"*{SECRET}"}}, "${a}", "no longer valid YAML"),
        ({"substitute": {"a": "é"}}, "${a:1}", "no longer valid YAML in UTF-8"),
        ({"substitute": {"a": "b"}}, f"${{{SECRET}}}", "no valid expression"),
        ({"substitute": {"a": "b"}}, "${a:=" * 500, "nested more than"),
        ({"substitute": {"a": "a" * 500}}, "${a//a/${a//a/${a}}}", "limit of 32 MiB"),
        ({"substitute_from": [{"kind": "Secret", "name": "../a"}]}, "", "must be lower-case"),
        ({"template": {"git": "https://git.example.com/a.git", "path": "a"}}, "", "takes no location"),
        ({"template": {"path": {"oci": "oci://registry.example.com/a"}}}, "", "takes no location"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_slip_is_refused_without_a_value(run, options, text, fault):
    assert fault in run.fault(manifests=[manifest("a", spec=text)], **options)


def test_a_secrets_value_may_stand_only_in_a_secret(run):
    source = manifest("vault", "Secret", data={"token": base64.b64encode(SECRET.encode()).decode()})
    reference = {"kind": "Secret", "name": "vault"}
    copy = manifest("copy", "Secret", stringData={"url": "db://${token}"})
    objects = run.objects(manifests=[source, copy], substitute_from=[reference])
    assert objects["copy"]["stringData"] == {"url": f"db://{SECRET}"}
    exposed = manifest("open", "ConfigMap", data={"a": "${unset:=${token:1}}"})
    for one in (exposed, manifest("${token}", "Secret"), manifest("key", "Secret", stringData={"${token}": "a"})):
        assert "token comes from Secret store/vault" in run.fault(manifests=[source, one], substitute_from=[reference])
    for options in ({"substitute_from": [reference | {"public": True}]}, {"substitute": {"token": SECRET}}):
        objects = run.objects(manifests=[source, exposed], **{"substitute_from": [reference], **options})
        assert objects["open"]["data"] == {"a": SECRET[1:]}


def test_later_objects_win_and_inline_variables_win_over_all(run):
    first, second = (
        manifest(name, "ConfigMap", data=dict.fromkeys(keys, name)) for name, keys in (("p", "abc"), ("q", "bc"))
    )
    objects = run.objects(
        manifests=[first, second, manifest("app", spec="${a} ${b} ${c}")],
        substitute={"c": 7},
        substitute_from=[{"kind": "ConfigMap", "name": name} for name in "pq"],
    )
    assert (objects["app"]["spec"], run.warnings) == ("p q 7", "")


def test_without_a_cluster_what_only_a_spoke_has_is_missing_and_said_to_be(run, tmp_path):
    references = [{"kind": "ConfigMap", "name": "vars"}]
    objects = run.objects(
        manifests=[manifest("a", spec="${a} ${b}")], substitute={"b": "c"}, substitute_from=references
    )
    assert objects["a"]["spec"] == "${a} c"
    assert "ConfigMap store/vars is not read without a cluster" in run.warnings
    chart = write_chart(tmp_path / "chart", manifest("a", spec='{{ required "give a size" .Values.size }}'))
    for options in (
        {"manifests": [manifest("${a}")], "substitute_from": references},
        {"helm": {"chart": chart, "values_from": references}},
    ):
        assert run.objects(**options) == {}
        assert "Work shop is left out" in run.warnings


def merged(own, *entries):
    """Each entry is a key's content, with its target path if it has one."""
    named = {"kind": "Secret", "name": "a", "namespace": "b", "optional": False, "key": "k"}
    references = references_in([named | {"target_path": path} for _, path in entries], "`values_from`", "")
    return with_references(own, [(one, {"k": text}) for one, (text, _) in zip(references, entries, strict=True)])


def test_values_merge_as_in_flux():
    own = {"top": "inline", "own": {"a": "inline"}, "both": {"a": "inline"}}
    files = [("both: {b: 1, c: [1, 2]}\nd: 1", ""), ("\ufeffboth:\r\n  c: [3]\r\n", "")]
    paths = [("set", path) for path in ("own.a", "top", "both.a", "d")]
    expected = {"top": "inline", "own": {"a": "set"}, "both": {"a": "inline", "b": 1, "c": [3]}, "d": "set"}
    assert merged(own, *files, *paths) == expected
    assert own["own"] == {"a": "inline"}
    assert merged({}, ("'1'", "a"), ("12345678", "b")) == {"a": "1", "b": "12345678"}


def test_a_target_path_sets_what_helm_set_does(tmp_path):
    texts = [
        "a",
        "",
        "1",
        "-01",
        "007",
        "0",
        "1.10",
        "True",
        "null",
        "a\\,b",
        "a,",
        "{a,1,}",
        "{}",
        "a=b",
        "a\n",
        "a}\\",
    ]
    paths = ["", ".b", "\\.b", "[1]", "[0].b", "[0][1]"]
    entries = [(text, f"k{number}{paths[number % len(paths)]}") for number, text in enumerate(texts)]
    chart = write_chart(tmp_path / "chart", "kind: {{ toJson .Values | quote }}")
    command = [helms.directory(4) / "helm", "template", chart, *(f"--set={path}={text}" for text, path in entries)]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    assert merged({}, *entries) == json.loads(json.loads(output.partition("kind: ")[2]))


@pytest.mark.parametrize(
    "entry",
    [(f"{SECRET},b=c", "a"), (SECRET, ""), (f"a: [{SECRET}", ""), (SECRET, "own.b"), (SECRET, "a..b"), ("\udcff", "a")],
)
def test_bad_values_are_refused_without_showing_them(entry):
    with pytest.raises(InputError, match="key k of Secret b/a") as raised:
        merged({"own": 1}, entry)
    assert SECRET not in str(raised.value)
