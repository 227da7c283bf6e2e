"""A patch may come in any form of mail, and no part of that mail is dropped in silence."""

import email.message
import email.parser
import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from patch_texts import DIFFSTAT, FIRST, GOOD, MAIL_HEAD, OTHER, read

from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.text.diff import mail
from tfpatch.ground.text.diff.mail.message import head_fields


def letter():
    message = email.message.EmailMessage()
    message["From"] = "Öwner <a@example.invalid>"
    message["Subject"] = "[PATCH] x"
    message.set_content("Why.\n")
    return message


def attach_bytes(message, data, **labels):
    message.add_attachment(data, maintype="application", subtype="octet-stream", **labels)


def in_body(patch, encoding):
    message = letter()
    message.set_content(patch, cte=encoding)
    return message


def in_body_with_html(patch, encoding):
    message = in_body(patch, encoding)
    message.add_alternative(f"<pre>\n{patch}</pre>", subtype="html")
    return message


def as_attachment(patch, encoding):
    message = letter()
    message.add_attachment(patch, subtype="x-patch", cte=encoding, filename="a.patch")
    return message


def as_attached_mail(patch, encoding):
    return as_attachment(mail.SEPARATOR.decode() + MAIL_HEAD + DIFFSTAT + patch, encoding)


@pytest.mark.parametrize("encoding", ["8bit", "quoted-printable", "base64"])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("form", [in_body, in_body_with_html, as_attachment, as_attached_mail])
def test_a_mail_is_decoded(tmp_path, encoding, ending, form):
    # Encodings change a line that is long, is not ASCII, has a `=` or ends in a space.
    line = f'x = "é{"y" * 90}"; \n'
    message = form(GOOD.replace("first\n", line), encoding)
    saved = message.as_bytes().replace(b"\n", ending)
    assert read(tmp_path, saved).added == [line.encode()]


def test_every_attachment_is_read_or_named(tmp_path):
    message = letter()
    message.add_attachment(GOOD, filename="a.patch")
    attach_bytes(message, gzip.compress(b"x"), filename="c.log.gz")
    attach_bytes(message, OTHER.encode(), filename="b.patch")
    reading = read(tmp_path, message.as_bytes())
    assert reading.added == [FIRST, FIRST]
    assert "c.log.gz holds no diff" in reading.notes

    with pytest.raises(BadInput, match="cut short"):
        read(tmp_path, message.as_bytes()[:-80])


def test_an_attachment_within_the_html_alternative_is_read(tmp_path):
    message = in_body_with_html(GOOD, encoding="8bit")
    html = message.get_payload(1)
    html.add_attachment(OTHER.replace("first", "second"), filename="b.patch")
    assert read(tmp_path, message.as_string()).added == [FIRST, b"second\n"]


def test_a_flowed_mail_gets_a_note(tmp_path):
    patch = "Content-Type: text/plain; charset=UTF-8; format=flowed\n" + MAIL_HEAD + GOOD
    assert "its spaces may have been changed" in read(tmp_path, patch).notes


def with_second_attachment(data, **labels):
    message = letter()
    message.add_attachment(GOOD)
    attach_bytes(message, data, **labels)
    return message.as_string()


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        pytest.param(
            MAIL_HEAD + GOOD + "\n" + in_body(OTHER, "base64").as_string(),
            "encoded, and lies in no mail",
            id="mails joined",
        ),
        pytest.param(
            with_second_attachment(b"notes") + OTHER,
            "outside the mail's parts",
            id="after the last part",
        ),
        pytest.param(
            with_second_attachment(gzip.compress(OTHER.encode()), filename="b.patch.gz"),
            "b.patch.gz",
            id="compressed attachment",
        ),
        pytest.param(
            GOOD + "\n" + OTHER.replace("\n", "\n<br>").replace("---", "<p>---"),
            "indented, quoted",
            id="web page",
        ),
    ],
)
def test_a_second_diff_that_cannot_be_read_is_an_error(tmp_path, patch, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, patch)


HEAD_LINES = [
    b"From: A\n",
    b"subject:\tB \r\n",
    b"Date:C\r",
    b" folded\n",
    b"From 1234567 Mon Sep 17 00:00:00 2001\n",
    b": no name\n",
    b"Two words: prose\n",
    b"\n",
]


@given(st.lists(st.sampled_from(HEAD_LINES), max_size=6).map(b"".join))
def test_a_head_is_read_as_pythons_mail_parser_reads_it(text):
    parsed = email.parser.BytesHeaderParser().parsebytes(text)
    expected = [(name.lower(), value.encode()) for name, value in parsed.raw_items()]
    assert head_fields(text) == expected
