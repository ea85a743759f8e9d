"""How the entries of `network` are read and matched, and what they stand for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from network.online import list_lines
from toolbox import write

import shearpin
from shearpin.core.errors import UsageError
from shearpin.core.findings import Finding
from shearpin.core.network_entries import normalise_host, parse_entry
from shearpin.core.spec import Spec
from shearpin.core.verdict import CheckResult, ToolResult
from shearpin.hook.objections import explain_refused_hosts
from shearpin.judging.checks.workspace_problems import is_network_failure
from shearpin.specfile.load import override_spec
from shearpin.system.network import dns
from shearpin.system.network.allow_list import AllowList
from shearpin.system.network.refusal_log import RefusalLog, take_refusals
from shearpin.system.network.refusals import CHECK, describe_refusals, record_refusals
from shearpin.system.network.registries import PUBLIC_HOSTS, list_registry_entries
from shearpin.system.network.user_proxy import choose_proxy
from shearpin.system.redactor import Redactor


@pytest.mark.parametrize(
    ("entry", "allowed", "refused"),
    [
        (
            "Example.com.",
            ["EXAMPLE.com", "example.com."],
            ["a.example.com", "badexample.com", "example.com.evil.org"],
        ),
        ("*.example.com", ["a.example.com", "a.b.example.com"], ["example.com", "badexample.com"]),
        ("bücher.example", ["xn--bcher-kva.example"], ["bucher.example"]),
        ("127.0.0.1:80", ["localhost", "::1", "::ffff:127.0.0.1", "app.localhost"], ["127.0.0.2"]),
        ("localhost:81", [], ["localhost"]),
        ("fd00:0::1", ["FD00::1"], ["fd00::2"]),
        ("[fd00::1]:80", ["fd00::1"], ["localhost"]),
    ],
)
def test_an_entry_allows_its_hosts_and_no_others(entry, allowed, refused):
    allow_list = AllowList([parse_entry(entry)])
    assert [host for host in allowed + refused if allow_list.allows(normalise_host(host), 80)] == allowed


@pytest.mark.parametrize(
    "host", ["2130706433", "0x7f.1", "127.1", "a b", "a\n", "a..b", "a\0.b", "fe80::1%lo", "\u212a.io"]
)
def test_an_odd_spelling_is_no_host(host):
    assert normalise_host(host) is None


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ('["https://me:hunter2@pypi.org/simple"]', 'write only its host, as in "pypi.org"'),
        ('["http://localhost:3000"]', 'as in "localhost:3000"'),
        ('["10.0.0.0/8"]', "no path or range"),
        ('["*"]', "remove `network`"),
        ('["a.*.com"]', '"*.example.com"'),
        ('[".example.com"]', '"*.example.com"'),
        ('["a.com:0"]', "from 1 to 65535"),
        ('["a.com:https"]', "from 1 to 65535"),
        ('["a.com, b.com"]', "is not a host"),
        ('["5432"]', '"localhost:5432"'),
        ('[""]', "is not a host"),
        ("false", "list"),
        pytest.param(json.dumps(["a.com"] * 401), "over 400 entries", id="too many"),
        ('[]\nsandbox = "off"', "needs the sandbox"),
    ],
)
def test_a_bad_entry_gets_a_clear_error(tmp_path, value, words):
    write(tmp_path, {"loop.toml": f'goal = "g"\ndone = "d"\nnetwork = {value}\n'})
    with pytest.raises(UsageError) as error:
        shearpin.load(tmp_path / "loop.toml")
    assert (
        words in str(error.value) and "loop.toml:3" in str(error.value) and "hunter2" not in str(error.value)
    )


def test_only_a_spec_with_network_stores_it():
    assert "network" not in Spec(goal="g", done="d").model_dump()
    closed = Spec(goal="g", done="d", network=[])
    assert (
        Spec.model_validate_json(closed.model_dump_json()).network == override_spec(closed, {}).network == ()
    )


@given(st.binary(max_size=60))
def test_any_packet_is_answered_or_ignored(packet):
    if question := dns.parse_question(packet):
        assert dns.format_answer(question, "198.18.0.1")[:2] == packet[:2]


def test_registries_follow_the_users_mirrors_and_never_their_proxies(tmp_path):
    files = {
        ".config/pip/pip.conf": "\ufeff[global]\r\nproxy = http://no.test:3128\r\n# index-url = https://no.test\r\n"
        "extra-index-url =\r\n    https://me:pw@pip1.test/simple\r\n    http://pip2.test:81/simple\r\n",
        ".npmrc": "https-proxy=http://no.test\n@my:registry=https://npm.test/\n//no.test/:_authToken=x\n",
        ".config/uv/uv.toml": 'publish-url = "https://no.test"\n[[index]]\nurl = "https://uv.test/simple"\n',
        ".cargo/config.toml": '[http]\nproxy = "http://no.test"\n[source.m]\nregistry = "sparse+https://cargo.test/"\n',
        ".m2/settings.xml": '<settings xmlns="http://no.test"><!--\n<url>https://no.test</url>--><url>https://maven.test</url>',
        ".condarc": "channels:\n  - https://conda.test/main\nproxy_servers:\n  http: http://no.test\n",
        ".nuget/NuGet/NuGet.Config": '<add key="http_proxy" value="http://no.test"/><add key="m" value="https://nuget.test"/>',
    }
    write(tmp_path, files)
    env = {
        "GOPROXY": "https://go1.test,https://go2.test|direct",
        "UV_INDEX": "m=https://uv2.test",
        "HTTP_PROXY": "http://no.test",
    }
    entries = set(map(str, list_registry_entries(env, tmp_path)))
    names = ("pip1", "npm", "uv", "uv2", "cargo", "maven", "conda", "nuget", "go1", "go2")
    assert {entry for entry in entries if ".test" in entry} == {
        "pip2.test:81",
        *(f"{name}.test:443" for name in names),
    }
    assert entries >= set(PUBLIC_HOSTS)


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("corp.test", "a.corp.test", True),
        ("x, .corp.test", "corp.test", True),
        ("corp.test", "notcorp.test", False),
        ("corp.test:80", "corp.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("*", "a.test", True),
        ("", "localhost", True),
    ],
)
def test_no_proxy_says_which_hosts_skip_the_users_proxy(no_proxy, host, is_direct):
    assert (
        choose_proxy({"HTTPS_PROXY": "proxy.test:3128", "no_proxy": no_proxy}, "https", host, 443) is None
    ) == is_direct


def refuse(folder, asker, *hosts):
    """Refuse one job these hosts, and return the run's messages."""
    log = RefusalLog(folder / "job")
    for host in hosts:
        log.add(host, 443)
    redactor = Redactor({"MY_API_KEY": "SecretValue123", "HOME": str(folder)}, folder)
    record_refusals(folder, asker, take_refusals(folder / "job"), AllowList([]), redactor)
    return describe_refusals(folder, Spec(goal="g", done="d", network=["a.test"]))


def test_a_flood_of_refusals_does_not_hide_a_checks_host(tmp_path):
    refuse(tmp_path, "the agent", *(f"n{number}.evil.test" for number in range(10_000)))
    messages = refuse(tmp_path, CHECK, "PyPI.org")
    assert len(messages) < 20 and list_lines(messages)[-1] == ["a.test", "pypi.org"]
    assert '"registries"' in messages[-1] and "`--network a.test --network pypi.org`" in messages[-1]


@pytest.mark.parametrize("secret", ["SecretValue123", "secretvalue123", "AKIAABCDEFGHIJKLMNOP"])
def test_a_secret_in_a_refused_name_is_neither_shown_nor_stored(tmp_path, secret):
    (message,) = refuse(tmp_path, "the agent", f"{secret}.evil.test")
    assert "evil.test" in message and not list_lines([message])
    stored = "".join(file.read_text() for file in tmp_path.iterdir())
    assert secret.lower() not in (message + stored).lower()


def test_a_refusal_on_port_zero_can_be_read(tmp_path):
    RefusalLog(tmp_path / "job").add("10.0.0.5", 0)
    assert take_refusals(tmp_path / "job") == [("10.0.0.5", None)]


def test_telemetry_is_reported_only_for_a_check(tmp_path):
    assert not refuse(tmp_path, "the agent", "play.googleapis.com", "x.rum.aliyuncs.com")
    assert list_lines(refuse(tmp_path, CHECK, "play.googleapis.com")) == [["a.test", "play.googleapis.com"]]


def test_the_hook_names_the_hosts_for_which_a_check_fails():
    results = [
        CheckResult(command=name, passed=False, refused_hosts=hosts)
        for name, hosts in (("a", ()), ("b", ("b.test",)))
    ]
    (finding,) = explain_refused_hosts(results)
    assert "`b` may not reach b.test" in finding.message


NO_NAME = "urllib.error.URLError: <urlopen error [Errno -2] Name or service not known>"


@pytest.mark.parametrize(
    ("status", "output", "failures", "expected"),
    [
        (22, "curl: (22) The requested URL returned error: 403", [], True),
        (1, f"Traceback (most recent call last):\n{NO_NAME}", [], True),
        (128, "fatal: unable to access 'https://a.test/': CONNECT tunnel failed, response 403", [], True),
        (1, "", [NO_NAME, "TypeError: fetch failed"], True),
        (1, "curl: (22) The requested URL returned error: 403", [], False),
        (1, "no update: Connection refused", [], False),
        (1, f"{NO_NAME}\nValueError: bad total", [], False),
        (1, NO_NAME, [NO_NAME, "assert -1 == 3"], False),
    ],
)
def test_only_a_check_with_no_other_fault_fails_for_the_network(status, output, failures, expected):
    findings = tuple(Finding(rule="test-failed", message=message) for message in failures)
    readings = (ToolResult(tool="pytest", count=len(findings), failures=findings),) if findings else ()
    result = CheckResult(command="c", passed=False, status=status, tail=output, readings=readings)
    assert is_network_failure(result) == expected
