"""Prints the cluster-independent parts of WebHDFS responses: send.py REQUESTS SERVER

A line is `METHOD PATH?QUERY [BODY_BYTES] [!OPTION]...`, and redirects are followed. A path is under
/webhdfs/v1 unless it starts with `^`.

    !class   omits an exception's message
    !status  omits the response body
    !json    sends `Accept: application/json`
    !beans   reduces a /jmx response to the names of those beans that mini-dfs has
"""

import hashlib
import json
import random
import re
import sys
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path
from urllib.parse import urlsplit

# Ids, addresses and sizes that differ between clusters. Only their type is kept.
VOLATILE_KEYS = re.compile(
    "fileId|blockId|blockPoolId|generationStamp|names|topologyPaths|locations|Location"
    "|capacity|remaining|used|resource"
)
EARLIEST_REAL_TIME_MS = 10**12
SHARED_BEANS = re.compile(
    "Hadoop:service=NameNode,name=(NameNodeStatus|NameNodeInfo|FSNamesystem|FSNamesystemState)"
)
NAMENODE_HEADERS = ["Cache-Control", "Pragma", "X-Content-Type-Options", "X-Frame-Options"]


def normalize_value(key: str, value: object, with_message: bool) -> object:
    if VOLATILE_KEYS.fullmatch(key) or (key == "message" and not with_message):
        return type(value).__name__
    match value:
        case dict():
            return {
                name: normalize_value(name, inner, with_message) for name, inner in value.items()
            }
        case list():
            return [normalize_value(key, inner, with_message) for inner in value]
        case int() if "time" in key.lower() and value > EARLIEST_REAL_TIME_MS:
            return "recently"
        case str() if key == "message":
            return value.partition("\n\tat ")[0].strip()
    return value


def format_headers(headers: HTTPMessage, is_first_step: bool) -> str:
    """Formats the media type, and the namenode's fixed headers or a download's length."""
    values = [headers.get("Content-Type", "-").partition(";")[0]]
    if is_first_step:
        values += [headers.get(name, "-") for name in NAMENODE_HEADERS]
        values.append("expires" if "Expires" in headers else "-")
    elif values[0] != "application/json":
        values.append(headers.get("Content-Length", "-"))
    return " ".join(values)


def summarize_body(content: bytes, media_type: str, options: set[str]) -> list[object]:
    if "!status" in options:
        return []
    if "!beans" in options:
        names = [bean["name"] for bean in json.loads(content)["beans"]]
        return [sorted(match[1] for name in names if (match := SHARED_BEANS.fullmatch(name)))]
    if media_type == "application/json" and content:
        return [normalize_value("", json.loads(content), with_message="!class" not in options)]
    if media_type.startswith("text/"):
        return [re.sub("<source>.*?</source>", "<source/>", content.decode()).strip()]
    return [len(content), hashlib.sha256(content).hexdigest()[:16]]


def send_request(method: str, url: str, body: bytes, options: set[str]) -> list[object]:
    """Returns the status and headers of each redirect step, and the content of the last."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
    is_first_step = not re.search("data=true|namenoderpcaddress", parts.query)
    headers = {"Accept": "application/json"} if "!json" in options else {}
    connection.request(
        method, f"{parts.path}?{parts.query}", b"" if is_first_step else body, headers
    )
    response = connection.getresponse()
    content = response.read()
    connection.close()
    head: list[object] = [response.status, format_headers(response.headers, is_first_step)]
    if response.status == 307 and method != "HEAD":
        return head + send_request(method, response.headers["Location"], body, options)
    return head + summarize_body(content, response.headers.get_content_type(), options)


def main(requests: Path, server: str) -> None:
    for line in re.findall("^[A-Z].*", requests.read_text(), re.MULTILINE):
        method, target, *rest = line.split()
        options = {word for word in rest if word.startswith("!")}
        size = next((int(word) for word in rest if word not in options), 0)
        if target.startswith("^"):
            url = server + target[1:]
        else:
            user = "" if "user.name=" in target.lower() else "&user.name=admin"
            url = f"{server}/webhdfs/v1{target}{user}"
        response = send_request(method, url, random.Random(size).randbytes(size), options)
        print(line, "=>", json.dumps(response, sort_keys=True, separators=(",", ":")))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
