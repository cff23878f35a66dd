import io

from xpusetup.cli.page import Page
from xpusetup.model.text import Command

LINE = "Then xpusetup repair some/long/path --torch 2.15 --drop-ipex."


def written(text):
    page = Page(stream := io.StringIO())
    page.width = 30
    page.write(text, label="Fix: ")
    return stream.getvalue().splitlines()


def test_its_type_and_not_its_words_keep_a_command_on_one_line():
    assert written(Command(LINE)) == [f"Fix: {LINE}"]
    assert len(written(LINE)) == 3


def test_no_color_takes_the_colour_from_a_terminal(monkeypatch):
    def on_a_terminal():
        stream = io.StringIO()
        stream.isatty = lambda: True
        Page(stream).write("It failed", label="error: ", tone="error")
        return stream.getvalue()

    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[" in on_a_terminal()
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_a_terminal() == "error: It failed\n"
