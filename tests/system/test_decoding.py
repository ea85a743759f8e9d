"""Files read alike however they were saved, and valid UTF-8 is never taken for anything else."""

import random
import subprocess
import sys

import pytest

from shearpin.core.errors import UsageError
from shearpin.system.decoding import decode, read_text

UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
ALPHABETS = [
    "abc XYZ 019\n\t",
    r"()[]{}\^$.*+?|#%@!~`",
    "😀🎉👍🏽\u200d\ufe0f",
    "漢字かなカナ한글龘",
    "éÜñßÃ©€—“”",
    "Привет עברית عربى",
    [chr(code) for code in [*range(1, 32), *range(127, 160)] if chr(code) not in "\r\x1a"],
    [chr(code) for code in range(0xA0, 0x110000, 97) if not 0xD800 <= code <= 0xDFFF and code != 0xFEFF],
    ["# coding: cp1252\n", "charset=utf-16 ", "encoding=latin-1 ", "+/v8", "é"],
]


def generate_texts(seed, count):
    generator = random.Random(seed)
    for _ in range(count):
        alphabets = generator.sample(ALPHABETS, generator.randint(1, 3))
        length = generator.choice([0, 1, 2, 3, 8, 33, 200, 3000])
        yield "".join(generator.choice(generator.choice(alphabets)) for _ in range(length))


def test_valid_utf_8_is_read_exactly_whatever_it_holds():
    for text in generate_texts(seed=1, count=2000):
        assert decode(text.encode()) == text


@pytest.mark.parametrize("encoding", UNICODE)
def test_text_with_a_byte_order_mark_is_read_exactly(encoding):
    for text in generate_texts(seed=2, count=200):
        assert decode(f"\ufeff{text}".encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a", "name,total\nCafé Müller,12\n"])
def test_latin_text_in_utf_16_needs_no_mark(text, encoding):
    assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("text", ["é", "né", "café", "“12 €” — Müller\n"])
def test_windows_1252(text, tmp_path):
    path = tmp_path / "prices.csv"
    path.write_bytes(text.encode("cp1252"))
    assert read_text(path, 1000) == decode(path.read_bytes()) == text


@pytest.mark.parametrize("data", [b"a\r\nb\r\n", b"a\rb\r", b"a\r\nb\r\n\x1a", b"a\0\nb\n"])
def test_line_ends_are_made_plain_and_padding_is_dropped(data):
    assert decode(data) == "a\nb\n"


def test_a_file_in_no_known_encoding_is_refused_by_name(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_bytes("、".encode("shift-jis"))
    with pytest.raises(UsageError, match=r"prices\.csv is not UTF-8.*save the file as UTF-8"):
        read_text(path, 1000)


def test_decode_keeps_the_readable_part_of_any_bytes():
    assert decode(b"\x81\x9d\nTOKEN=abc\n").endswith("\nTOKEN=abc\n")


def test_importing_the_module_does_not_load_the_library():
    program = "import sys, shearpin.system.decoding; sys.exit('charset_normalizer' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
