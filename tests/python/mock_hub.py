"""A small Hugging Face hub on loopback, with a second server that stands for its CDN."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 5


def git_hash(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_lfs(name):
    return name.endswith((".safetensors", ".gguf", ".bin", ".onnx"))


def entry(name, data):
    result = {"type": "file", "path": name, "size": len(data), "oid": git_hash(data)}
    if is_lfs(name):
        lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
        result |= {"oid": git_hash(lfs["oid"].encode()), "lfs": lfs}
    return result


def reply(code=200, body=b"", cut=None, **headers):
    """An answer. With `cut`, the connection closes after that many bytes of the body."""
    if not isinstance(body, bytes):
        body = json.dumps(body).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return SimpleNamespace(code=code, body=body, cut=cut, headers=headers)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        request = SimpleNamespace(
            path=unquote(url.path), url=self.path, query=parse_qs(url.query), headers=self.headers
        )
        server.requests.append(request)
        answer = server.tamper(request, server.answer(request))
        self.send_response(answer.code)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(answer.body[: answer.cut])

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Keeps the requests that it gets. A test replaces `tamper` to alter answers."""

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.answer, self.requests = answer, []
        self.tamper = lambda request, answer: answer
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()


class Hub(Server):
    """Has one model, "org/model"."""

    def __init__(self, tls=None):
        super().__init__(self.route, tls)
        self.cdn = Server(lambda request: self.contents(request, *request.path[1:].split("/", 1)))
        self.commits, self.refs = {}, {}

    def publish(self, files, ref="main"):
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit], self.refs[ref] = files, commit
        return commit

    def downloads(self):
        asked = (request.path for request in self.requests if "/resolve/" in request.path)
        return sorted(path.split("/", 5)[5] for path in asked)

    def contents(self, request, commit, name, **headers):
        data = self.commits[commit][name]
        if "Range" not in request.headers:
            return reply(200, data, **headers)
        start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        return reply(206, data[start:], Content_Range=f"bytes {start}-{len(data) - 1}/{len(data)}")

    def tree(self, request, commit):
        entries = [entry(name, data) for name, data in self.commits[commit].items()]
        entries.insert(0, {"type": "directory", "path": "onnx", "size": 0, "oid": "0" * 40})
        start = int(request.query.get("cursor", [0])[0])
        answer = reply(200, entries[start : start + PAGE])
        if start + PAGE < len(entries):
            answer.headers["Link"] = f'<{self.url}{request.path}?cursor={start + PAGE}>; rel="next"'
        return answer

    def file(self, request, commit, name):
        if name not in self.commits[commit]:
            return reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        facts = entry(name, self.commits[commit][name])
        if not is_lfs(name):
            return self.contents(request, commit, name, ETag=facts["oid"], X_Repo_Commit=commit)
        return reply(
            302,
            Location=f"{self.cdn.url}/{commit}/{urlsplit(request.url).path.split('/', 5)[5]}",
            X_Linked_Etag=facts["lfs"]["oid"],
            X_Linked_Size=facts["size"],
            X_Repo_Commit=commit,
        )

    def route(self, request):
        path = request.path.removeprefix("/api/models")
        if not path.startswith("/org/model"):
            return reply(401, X_Error_Message="Invalid username or password.")
        verb, _, revision = path.removeprefix("/org/model/").partition("/")
        if verb == "resolve":
            revision, _, name = revision.partition("/")
        commit = self.refs.get(revision or "main", revision)
        if commit not in self.commits:
            return reply(404, X_Error_Code="RevisionNotFound")
        if verb == "resolve":
            return self.file(request, commit, name)
        if verb == "tree":
            return self.tree(request, commit)
        return reply(200, {"id": "org/model", "sha": commit})

    def close(self):
        super().close()
        self.cdn.close()
