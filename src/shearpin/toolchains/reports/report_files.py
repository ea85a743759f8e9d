"""This module opens a report that a check wrote. It refuses a report with a `ValueError` that names the cause."""

import io
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from shearpin.system.files import read_untrusted
from shearpin.toolchains.output.evidence import REPORT_LIMIT

MAX_REPORTS = 20_000
"""At most this many reports are read from one folder, or for one glob."""


def load(path: Path) -> bytes:
    # Read one byte more than the limit, to tell whether the file is too large.
    data = read_untrusted(path, REPORT_LIMIT + 1)
    if data is None:
        raise ValueError(f"{path.name} is missing, or is not a regular file")
    if len(data) > REPORT_LIMIT:
        raise ValueError(f"{path.name} is too large: the limit is {REPORT_LIMIT >> 20} MB")
    return data


def parse_xml(data: bytes, name: str, *, allows_doctype: bool = False) -> Element:
    """Parse untrusted XML. Entities are always refused. `allows_doctype` allows a DOCTYPE, which is never fetched."""
    try:
        # Run the safe parser only as far as the first element, since entities and a DOCTYPE can only be declared
        # before it. Then use the standard parser, which is several times faster.
        next(iterparse(io.BytesIO(data), events=("start",), forbid_dtd=not allows_doctype))
        return fromstring(data)
    except DefusedXmlException:
        raise ValueError(
            f"{name} has {'entities' if allows_doctype else 'a DOCTYPE'}, which is refused"
        ) from None
    except (ParseError, LookupError, ValueError) as error:
        raise ValueError(f"{name} is malformed: {error}") from None
