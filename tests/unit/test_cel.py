"""CEL, its added functions and its bounds."""

import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions import cel
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.errors import ExpressionError
from ansible_collections.hubspoke.k8s.plugins.module_utils._expressions.isolation import Isolated

OBJECT = {
    "private": "hunter2",
    "nothing": None,
    "numbers": [3, 1, 2, 1],
    "status": {"ratio": 1.5, "conditions": [{"type": "Ready", "status": "True", "reason": None}]},
}
TRUTHS = """
    object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') && object.status.ratio > 1
    has(object.nothing) && !has(object.missing) && object.nothing == null && (object.missing || true)
    hasConditions(object.status) && !hasConditions(object)
    !hasConditions({'conditions': []}) && !hasConditions('text')
    object.?spec.replicas.orValue(1) == 1 && object.?status.hasValue() && optional.of(1).value() == 1
    'A,b'.lowerAscii().split(',').join('-') == 'a-b' && '%d of %s'.format([1, 'é']) == '1 of é'
    'abc'.indexOf('b') == 1 && ' a'.trim().replace('a', 'bc').substring(1) == 'c' && 'ab'.matches('^a[[:alpha:]]$')
    timestamp('2020-01-01T00:00:00Z') + duration('1h') > timestamp('2020-01-01T00:30:00Z')
    object.numbers.sum() == 7 && object.numbers.min() == 1 && object.numbers.max() == 3 && [0.5, 1.0].sum() == 1.5
    !object.numbers.isSorted() && ['a', 'b'].isSorted() && [].sum() == 0
    object.numbers.indexOf(1) == 1 && object.numbers.lastIndexOf(1) == 3 && object.numbers.indexOf(true) == -1
    'a1b22'.find('[0-9]+') == '1' && 'a'.find('b') == '' && 'a1b22'.findAll('[0-9]+') == ['1', '22']
    '123'.findAll('.', 2) == ['1', '2']
    quantity('1Gi') == quantity('1024Mi') && quantity('1e3') == quantity('1k') && quantity('1E').isInteger()
    quantity('500m').isLessThan(quantity('1')) && quantity('500m').asApproximateFloat() == 0.5
    quantity('1k').add(1).sub(quantity('2')).asInteger() == 999 && quantity('-0.1n') == quantity('-1n')
    !isQuantity('1K') && isQuantity('.5Ki') && !quantity('1m').isInteger() && quantity('-1').sign() == -1
    !isQuantity('NaN') && !isQuantity('1_000') && !isQuantity(' 1') && !isQuantity('1e3Ki') && !isQuantity('1ki')
    quantity('1.000000000001Ei').sub(quantity('1Ei')) == quantity('1152921.504606847')
    semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-rc.1').isLessThan(semver('1.0.0'))
    semver('1.0.0-2').compareTo(semver('1.0.0-a')) == -1 && semver('1.0.0+a') == semver('1.0.0+b')
    !isSemver('v1.2') && isSemver('v1.2', true) && semver('v1.02', true).minor() == 2
    semver('1.2.3').major() == 1 && semver('1.2.3').patch() == 3
    isURL('/path') && !isURL('path') && !isURL('https://a:b/') && url('https://u@[::1]:80/').getHost() == '[::1]:80'
    url('https://[::1]:80/').getHostname() == '::1' && url('https://[::1]/').getPort() == ''
    url('https://a:80/b c').getEscapedPath() == '/b%20c' && url('https://a:80').getPort() == '80'
    url('https://a/?k=1&k=2').getQuery() == {'k': ['1', '2']} && url('https://a').getScheme() == 'https'
    isIP('::1') && !isIP('1.2.3.04') && !isIP('::ffff:1.2.3.4') && !ip.isCanonical('2001:DB8::1')
    ip('127.0.0.1').isLoopback() && ip('::').isUnspecified() && ip('::1').family() == 6 && string(ip('0::1')) == '::1'
    ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && ip('fe80::1').isLinkLocalUnicast()
    ip('224.0.0.1').isLinkLocalMulticast() && ip('ff02::1').isLinkLocalMulticast() && !ip('::1').isLinkLocalMulticast()
    cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/8').containsIP(ip('::1')) && !isCIDR('10.0.0.0')
    cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
    cidr('10.1.2.3/8').masked() == cidr('10.0.0.0/8') && cidr('10.1.2.3/8').ip() == ip('10.1.2.3')
    cidr('::/64').prefixLength() == 64
"""


@pytest.mark.parametrize("expression", [line.strip() for line in TRUTHS.strip().splitlines()])
def test_the_language_and_its_libraries_work(expression):
    assert cel.evaluate(expression, {"object": OBJECT}) is True


def test_plain_values_go_in_and_come_out():
    assert cel.evaluate("object", {"object": OBJECT}) == OBJECT


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 +", "Syntax error"),
        ("format.dns1123Label()", "undeclared reference"),
        ("object.missing", "missing"),
        ("object + 1", "overload"),
        ("1 / 0", "zero"),
        ("quantity('lots')", "no quantity"),
        ("quantity('1').isLessThan(semver('1.0.0'))", r"result of quantity\(\)"),
        ("'1'.find('[[:digit:]]')", "do not support"),
        ("[].min()", "empty"),
        ("object.?missing", "no JSON value"),
        ("b'a'", "no JSON value"),
        pytest.param("1" + " + 1" * 5000, "longer than", id="long"),
    ],
)
def test_an_error_is_one_short_line_without_the_object(expression, message):
    with pytest.raises(ExpressionError, match=message) as caught:
        cel.evaluate(expression, {"object": OBJECT})
    text = str(caught.value)
    assert len(text) <= 300 and "\n" not in text and "hunter2" not in text


@pytest.mark.parametrize(
    "expression",
    [
        "items.all(a, items.all(b, items.all(c, items.all(d, true))))",
        "['ab']" + ".map(s, s.replace('a', s + s))" * 12 + ".size()",
        f"'{'a' * 60}'.find('(a+)+b')",
    ],
    ids=["comprehensions", "memory", "backtracking"],
)
def test_a_costly_expression_is_stopped_and_the_next_works(expression):
    started = time.monotonic()
    with pytest.raises(ExpressionError):
        cel.evaluate(expression, {"items": list(range(1000))})
    assert time.monotonic() - started < 10
    assert cel.evaluate("1 + 1", {}) == 2


def test_each_thread_gets_its_own_answer():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda n: cel.evaluate("n * 2", {"n": n}), range(100))) == list(range(0, 200, 2))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if not Path(entry, "cel_expr_python").exists()])
    with pytest.raises(ExpressionError, match="pip install cel-expr-python"):
        Isolated(cel._load)("true", {})


def test_only_a_manifest_with_a_cel_rule_fails_without_the_library():
    script = f"""
import sys
sys.path[:0], sys.modules["cel_expr_python"] = {sys.path!r}, None
import ansible_collections.hubspoke.k8s.plugins.module_utils._commands.works
from ansible_collections.hubspoke.k8s.plugins.module_utils._health.conditions import rule_faults
assert rule_faults([dict(condition="Complete", type="WellKnownConditions")]) == []
print(*rule_faults([dict(condition="Degraded", type="CEL")]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert "pip install cel-expr-python" in done.stdout, done.stderr


def test_it_works_from_a_zip_file_as_in_a_remote_module(tmp_path):
    plugins = Path(cel.__file__).parents[2]
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as payload:
        for path in ("plugins", "plugins/module_utils"):
            payload.writestr(f"{path}/__init__.py", "")
        for path in [*plugins.glob("module_utils/_expressions/*.py"), *plugins.glob("module_utils/_kube/*.py")]:
            payload.write(path, path.relative_to(plugins.parent))
    program = "from plugins.module_utils._expressions.cel import evaluate; print(evaluate('6 * 7', {}))"
    environment = {"PYTHONPATH": str(tmp_path / "payload.zip")}
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment) == b"42\n"
