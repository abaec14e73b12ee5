"""`versions`, against an index on loopback."""

import gzip
import json

import pytest

from e2e_harness.cli.main import main

FILES = {
    "rocm-6.4.4.tar.gz": False,
    "rocm-7.9.0.tar.gz": False,
    "rocm-7.10.0-py3-none-any.whl": False,
    "rocm-7.10.1+build.2-py3-none-any.whl": False,
    "rocm-7.10.2.tar.gz": True,
    "rocm-7.11.0rc1.tar.gz": False,
    "rocm_sdk_core-9.0.0-py3-none-linux_x86_64.whl": False,
    "rocm-sdk-9.0.0.tar.gz": False,
    "rocm-latest.tar.gz": False,
}
HTML = "".join(
    f"<A {'data-yanked ' * yanked}HREF='/files/{name.replace('+', '%2B')}#sha256=1'>x</A><br>"
    for name, yanked in FILES.items()
)
JSON = json.dumps({"files": [{"filename": name, "yanked": y} for name, y in FILES.items()]})


@pytest.fixture
def versions(index, capsys):
    def run(*args, url=index.url):
        status = main(["versions", "--index", url, *args])
        return status, "".join(capsys.readouterr())

    return run


def test_one_release_back_is_the_newest_patch_of_the_series_before(cli, index):
    done = cli("versions", "--index", index.url)
    assert done.stdout == "current 7.13.0\nn-1     7.12.2\nn-2     7.11.0\n"
    ((path, accept),) = index.requests
    assert path == "/whl/rocm/"
    assert accept.startswith("application/vnd.pypi.simple.v1+json, text/html")


@pytest.mark.parametrize("page", [HTML, JSON], ids=["html", "json"])
def test_both_forms_agree(versions, index, page):
    index.page = page
    resolved = {"current": "7.10.1+build.2", "n-1": "7.9.0", "n-2": "6.4.4"}
    assert json.loads(versions("--json")[1]) == resolved
    assert versions("--channel", "nightly", "current") == (0, "7.11.0rc1\n")


def test_a_release_that_is_not_there_is_not_replaced_by_another(versions):
    assert versions("n-3") == (
        1,
        "there is no release n-3: the index holds only 7.13.0, 7.12.2, 7.11.0\n",
    )


def hang(request):
    request.server.closing.wait()


def trickle(request):
    request.send_response(200)
    request.end_headers()
    while not request.server.closing.wait(0.02):
        request.wfile.write(b" ")


def cut_off(request):
    request.send_response(200)
    request.send_header("Content-Length", "999")
    request.end_headers()
    request.wfile.write(b'<a href="rocm-1.0.tar.gz">')


@pytest.mark.parametrize("fault", [503, 429, hang, trickle, cut_off])
def test_a_passing_fault_is_retried(versions, index, fault):
    index.replies = [fault]
    assert versions("n-1", "--timeout", "0.5") == (0, "7.12.2\n")


def test_a_compressed_page_is_read(versions, index):
    def compressed(request):
        request.send_response(200)
        request.send_header("Content-Encoding", "gzip")
        request.end_headers()
        request.wfile.write(gzip.compress((" " * 2**20 + HTML).encode()))

    index.replies = [compressed]
    assert versions("n-1") == (0, "7.9.0\n")


def test_retries_are_bounded_and_no_password_is_shown(versions, index):
    index.replies = [500] * 9
    status, said = versions("--retries", "1", url=index.url.replace("//", "//me:hunter2@"))
    assert (status, len(index.requests)) == (1, 2)
    assert said == f"cannot read the index {index.url}/rocm/: HTTP 500 (attempts: 2)\n"


def test_a_missing_package_is_not_retried(versions, index):
    status, said = versions("--package", "Other_Thing")
    assert (status, len(index.requests)) == (1, 1)
    assert "/whl/other-thing/: HTTP 404" in said


@pytest.mark.parametrize("page", ["<p>Please sign in", "{", '{"files": 3}', '{"files": [1]}'])
def test_a_page_that_is_no_index_fails(versions, index, page):
    index.page = page
    status, said = versions()
    assert status == 1
    assert said.startswith("cannot read the index")


def test_bad_input_asks_no_index(versions, index):
    assert versions("n+1")[0] == versions(url="127.0.0.1/whl")[0] == 2
    assert index.requests == []
