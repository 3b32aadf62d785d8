"""A local mock of the Hub's dataset API, with fault injection."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY = "user/corpus"
TOKEN = "hf_secret0token"


class MockHub(ThreadingHTTPServer):
    """An in-memory Hub server with one dataset repository, on a free loopback port."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.commits, self.tags, self.blobs = None, {}, {}, {}
        self.uploads, self.bytes_served, self.requests = [], {}, []
        self.truncated_files = set()  # files whose next download is truncated at 50%
        self.fault = lambda method, path: None  # returns a status, "drop" or "html"
        self.card_error = None  # the message with which card validation fails
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def head(self):
        """The hash of the latest commit."""
        return list(self.commits)[-1]

    @property
    def files(self):
        """The file contents of the latest commit, by path."""
        return self.commits[self.head]

    def commit(self, files):
        """Add a commit whose entire tree is `files`."""
        self.commits[hashlib.sha1(str(len(self.commits)).encode()).hexdigest()] = files

    def handle_error(self, request, client_address):
        """Ignore the connection errors that killed clients cause."""


def compute_sha256(content):
    """Return the hexadecimal SHA-256 digest of `content`."""
    return hashlib.sha256(content).hexdigest()


class HubRequestHandler(BaseHTTPRequestHandler):
    """Dispatches each Hub API request to the `on_<action>` method for its URL."""

    def log_message(self, *_):
        pass

    def send_reply(self, body=b"", status=200, **headers):
        """Send `body` (bytes or JSON) with `status` and `headers`, whose `_` become `-`."""
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route_request(self):
        """Inject the configured fault, or else dispatch the request."""
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append(path)
        if (fault := hub.fault(self.command, path)) == "html":
            page = b"<html>Bad Gateway</html>"
            return self.send_reply(page, 502, Content_Type="text/html", Retry_After=0)
        if fault == 401:  # the client infers this code from a 401, but only for https URLs
            return self.send_reply({}, 401, X_Error_Code="RepoNotFound")
        if fault:
            return (
                None
                if fault == "drop"
                else self.send_reply({"error": "injected"}, fault, Retry_After=0)
            )
        if path == "/api/repos/create":
            hub.private = (
                json.loads(body).get(
                    "visibility", "private" if json.loads(body).get("private") else ""
                )
                == "private"
            )
            hub.commit({".gitattributes": b""})
            return self.send_reply({"url": f"{hub.url}/datasets/{REPOSITORY}"})
        if path == "/api/validate-yaml":
            if hub.card_error:
                return self.send_reply({"errors": [{"message": hub.card_error}]}, 400)
            return self.send_reply({})
        if path.startswith("/upload/"):
            hub.blobs[compute_sha256(body)] = body
            hub.uploads.append(compute_sha256(body))
            return self.send_reply()
        match = re.fullmatch(
            rf"(?:/api)?/datasets/{REPOSITORY}(?:\.git)?(?:/([\w-]+)/([^/]+)/?(.*))?", path
        )
        if not match or not hub.commits:
            return self.send_reply({}, 404, X_Error_Code="RepoNotFound")
        action, revision, name = match[1] or "revision", match[2] or "main", match[3]
        commit = hub.head if revision in ("main", "lfs") else hub.tags.get(revision, revision)
        if commit not in hub.commits:
            return self.send_reply({}, 404, X_Error_Code="RevisionNotFound")
        return getattr(self, "on_" + action.replace("-", "_"))(commit, name, body)

    do_GET = do_HEAD = do_POST = do_PUT = route_request

    def on_revision(self, commit, *_):
        siblings = [{"rfilename": name} for name in self.server.commits[commit]]
        self.send_reply(
            {"id": REPOSITORY, "sha": commit, "private": self.server.private, "siblings": siblings}
        )

    def iter_tree_entries(self, commit):
        """Yield the file and directory entries of `commit`."""
        for name, content in self.server.commits[commit].items():
            lfs = {"lfs": {"oid": compute_sha256(content), "size": len(content), "pointerSize": 1}}
            yield {
                "type": "file",
                "path": name,
                "size": len(content),
                "oid": compute_sha256(content)[:40],
            } | (lfs if ".parquet" in name else {})
        directories = {
            name.rsplit("/", depth)[0]
            for name in self.server.commits[commit]
            for depth in range(1, name.count("/") + 1)
        }
        yield from ({"type": "directory", "path": name, "oid": "0" * 40} for name in directories)

    def on_tree(self, commit, directory, _):
        is_recursive = "recursive=true" in self.path.lower()
        descendants = [
            entry
            for entry in self.iter_tree_entries(commit)
            if entry["path"].startswith(directory + "/" * bool(directory))
        ]
        if directory and not descendants:
            return self.send_reply({}, 404, X_Error_Code="EntryNotFound")
        return self.send_reply(
            [
                entry
                for entry in descendants
                if is_recursive or entry["path"].rpartition("/")[0] == directory
            ]
        )

    def on_paths_info(self, commit, _, body):
        self.send_reply(
            [
                entry
                for entry in self.iter_tree_entries(commit)
                if entry["path"] in unquote(body.decode())
            ]
        )

    def on_resolve(self, commit, name, _):
        if (content := self.server.commits[commit].get(name)) is None:
            return self.send_reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        headers, status = {"ETag": f'"{compute_sha256(content)}"', "X_Repo_Commit": commit}, 200
        if match := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            content, status = content[int(match[1]) : int(match[2] or len(content)) + 1], 206
        self.server.bytes_served[name] = self.server.bytes_served.get(name, 0) + len(content) * (
            self.command == "GET"
        )
        if name in self.server.truncated_files:
            self.server.truncated_files.remove(name)
            content, headers["Content_Length"] = content[: len(content) // 2], len(content)
        return self.send_reply(content, status, **headers)

    def on_preupload(self, commit, _, body):
        modes = {
            file["path"]: "lfs" if file["path"].endswith(".parquet") else "regular"
            for file in json.loads(body)["files"]
        }
        self.send_reply(
            {
                "files": [
                    {"path": path, "uploadMode": mode, "shouldIgnore": False}
                    for path, mode in modes.items()
                ]
            }
        )

    def on_info(self, commit, _, body):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/upload/"}}}
        self.send_reply(
            {
                "objects": [
                    lfs_object | ({} if lfs_object["oid"] in self.server.blobs else upload)
                    for lfs_object in json.loads(body)["objects"]
                ]
            }
        )

    def on_commit(self, commit, _, body):
        files = dict(self.server.files)
        for key, value in (json.loads(line).values() for line in body.splitlines()):
            if key == "header" and value.get("parentCommit", commit) != commit:
                return self.send_reply({"error": "moved"}, 412)
            if key == "deletedFile":
                del files[value["path"]]
            elif key != "header":
                files[value["path"]] = (
                    base64.b64decode(value["content"])
                    if key == "file"
                    else self.server.blobs[value["oid"]]
                )
        self.server.commit(files)
        url = f"{self.server.url}/datasets/{REPOSITORY}/commit/{self.server.head}"
        return self.send_reply({"commitUrl": url, "commitOid": self.server.head})

    def on_tag(self, commit, _, body):
        has_conflict = self.server.tags.setdefault(json.loads(body)["tag"], commit) != commit
        self.send_reply({}, 409 if has_conflict else 200)
