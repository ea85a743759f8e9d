"""Nothing is read or done without the secret, and the list follows what is stored."""

import os
import shutil
import socket
from unittest import mock
from urllib.parse import urlsplit

import pytest
from live.served import Served
from views.histories import History, Page, guard, verdict

from shearpin.core.errors import UsageError
from shearpin.core.events import Judged
from shearpin.core.exam.result import ExamResult, ShownTest
from shearpin.loop.run_folder import RunFolder
from shearpin.web import actions, overview, reports
from shearpin.web.access import Access, find_foreign_header
from shearpin.web.catalogue import Catalogue
from shearpin.web.server import PageServer


@pytest.fixture
def stored(project):
    with mock.patch.dict(os.environ, project.env, clear=True):
        yield project


def passed_run():
    return History().turn({"n": "0\n"}, 0).end()


@pytest.mark.slow
def test_every_route_needs_the_secret_and_the_pages_own_host_and_origin(stored):
    run, bot, server = passed_run(), guard([]), Served(stored)
    opening = "/?" + urlsplit(server.address).query
    reads = ["overview", f"{run}/report", f"{run}/present", f"{run}/diffs/turn-1", f"{bot}/report"]
    requests = [(f"/api/{path}", None) for path in reads]
    requests += [("/api/keys", {"any": 1}), (f"/api/{run}/actions", {"action": "stop"})]
    for path, body in [*requests, ("/", None)]:
        for header in ("", "Bearer ", f"Bearer {opening[6:]}", "Bearer é"):
            status, text = server.request(path, body, Authorization=header)
            assert (status, run in text) == (401, False)

    # None of these may use the address up.
    foreign = [{"Host": f"shop.example:{server.port}"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
    assert [server.request(opening, **headers)[0] for headers in foreign] == [403] * 3
    assert server.request(opening, **{"Sec-Purpose": "prefetch;prerender"})[0] == 503
    first, second = server.request(opening), server.request(opening)
    assert (first[0], run in first[1], second[0], run in second[1]) == (200, True, 403, False)

    server.log_in()
    for path, body in requests:
        assert [server.request(path, body, **headers)[0] for headers in foreign] == [403] * 3
        assert server.request(path, body, Host="localhost:9", Origin="http://localhost:9")[0] == 200
    assert server.request("/api/..%2F..%2Fout/report")[0] == 409
    assert server.act(run, "release")[0] == 400
    assert "over 16,000 characters" in server.act(run, "steer", text="x" * 200_000)[1]
    taken = stored.shearpin("serve", "--port", server.port)
    assert (taken.code, "give another --port" in taken.err) == (2, True)


def test_no_job_can_stand_in_for_the_page_on_the_other_loopback_address(stored):
    try:
        job = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no ::1")
    with job, pytest.raises(UsageError, match="give another --port"):
        PageServer(job.getsockname()[1])
    server = Served(stored)
    with socket.create_connection(("::1", server.port)) as client:
        client.sendall(b"GET /api/overview HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert b" 401 " in client.makefile("rb").readline()


def test_serve_is_refused_from_inside_a_run(project):
    result = project.shearpin("serve", env={"SHEARPIN_RUN": "0101-0000-aaaa"})
    assert (result.code, result.out, "refused from inside a run" in result.err) == (2, "", True)


@pytest.mark.parametrize(
    "host", ["", "localhost.example", "127.0.0.1.example:80", "a@localhost", "localhost:80\n"]
)
def test_a_host_that_only_resembles_loopback_is_foreign(host):
    assert find_foreign_header(host, None) and not find_foreign_header("[::1]:80", "http://[::1]:80")


def test_a_key_expires():
    access = Access()
    assert access.exchange_key(access.make_key(-1)) is None
    assert access.is_authorised(f"Bearer {access.exchange_key(access.make_key(600))}")


def test_the_list_puts_what_waits_first_and_follows_runs_that_are_damaged_or_removed(stored):
    question = History().turn({}, 5, "unchanged", question="Which?").end("escalated", "it asks")
    passed, stopped, damaged = passed_run(), History().end("stopped", "stopped"), passed_run()
    RunFolder(damaged).journal.write_text("nonsense\n")
    catalogue = Catalogue()
    while catalogue.refresh()[1]:
        pass
    markup = overview.load_overview(catalogue, 10).render()
    assert (
        markup.index(question) < markup.index(passed) < markup.index("Earlier runs") < markup.index(stopped)
    )
    assert "the journal is damaged" in markup

    with mock.patch("shearpin.web.catalogue._CLOCK_TICK_NS", 0), mock.patch("os.stat", wraps=os.stat) as stat:
        catalogue.refresh()
    assert stat.call_count == 1
    shutil.rmtree(RunFolder(passed).path)
    assert passed not in overview.load_overview(catalogue, 10).render()


def test_a_failing_test_of_the_exam_is_shown_with_the_form_that_drops_it(stored):
    shown = ShownTest(id="test_exam.py::test_zero", message="assert 1 == 0", source="def test_zero(): <b>")
    failed = verdict(0).model_copy(update={"exam": ExamResult(failing=1, shown=shown)})
    run = History().turn({"n": "0\n"}, 0).add(Judged(turn=1, verdict=failed)).end("escalated", "no progress")
    form = Page(reports.render_run(run).partition('id="offers">')[2].partition("</section>")[0]).elements
    assert any("def test_zero(): <b>" in each["parts"] for each in form)
    (fields,) = [each for each in form if each["tag"] == "form"]
    request = actions.ActionRequest(action="consent", shown=fields["data-shown"], turn=fields["data-turn"])
    assert actions._build_arguments(run, request) == ["consent", run, "--turn=1", "--yes", "--detach"]


def test_a_comment_names_its_file_its_line_and_its_diff():
    comment = actions.LineComment(path="a.py", line=3, text="Why?\0", code="  x = 1", is_removed=True, turn=2)
    request = actions.ActionRequest(action="steer", text="--help", comments=(comment,))
    assert actions._build_arguments("r", request)[2:] == [
        "--message=--help\n\nOn a.py:3 (`x = 1`, a removed line, by its old number, in the diff of turn 2): Why?"
    ]
