"""This module reads a request's parameters, whether they were sent in the query, as JSON, or as any kind of form."""

import codecs
import re
from collections.abc import Iterator
from email.parser import BytesHeaderParser
from email.utils import collapse_rfc2231_value
from typing import Any
from urllib.parse import parse_qsl

from shearpin.core.digests import digest
from shearpin.core.lenient_json import JsonObject

FILES_PARAMETER = "attached files"
"""The parameter that lists each file's name and digest."""


def read_parameters(query: str, content_type: str, body: bytes) -> JsonObject:
    fields: dict[str, Any] = dict(parse_qsl(query))
    if boundary := re.search(r'(?i)^multipart/.*boundary="?([^";]+)', content_type):
        for name, file, data in _split_multipart(body, boundary[1].encode(errors="replace")):
            if file is None or name == "payload_json":
                fields[name] = data.decode(errors="replace")
            else:
                fields.setdefault(FILES_PARAMETER, []).append(f"{file} {digest(data, length=12)}")
    elif body.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"{"):
        fields |= JsonObject.parse(body).raw
    else:
        fields |= parse_qsl(body.decode(errors="replace"))
    # Discord and Slack let a form carry its real parameters as JSON in one field.
    for wrapper in ("payload_json", "payload"):
        if isinstance(fields.get(wrapper), str):
            fields |= JsonObject.parse(fields.pop(wrapper)).raw
    return JsonObject(fields)


def _split_multipart(body: bytes, boundary: bytes) -> Iterator[tuple[str, str | None, bytes]]:
    """Yield the name, the file name and the data of each part."""
    for part in body.split(b"--" + boundary)[1:-1]:
        head, _, data = part.partition(b"\r\n\r\n")
        headers = BytesHeaderParser().parsebytes(head.lstrip())
        name = collapse_rfc2231_value(headers.get_param("name", "", "content-disposition"))
        yield name, headers.get_filename(), data.removesuffix(b"\r\n")
