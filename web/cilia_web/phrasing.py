"""Errors in the page's own words, where they were written for the command line."""

import re
from collections.abc import Callable

_WORDS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"Give the camera's with --fps": "Enter the camera's capture rate",
    r"Leave --fps out": "Clear this video's capture rate",
    r"--fps (?=\d)": "a capture rate of ",
    r"give --fps": "enter the capture rate",
    r"with --fps": "as the capture rate",
    r"Choose one with --channel": "Enter the channel",
    r"--roi (?=\d)": "the region ",
    r" with --roi": "",
    r"--roi": "a region",
    r"give --pseudonymised if it is a pseudonym": "tick that it is a pseudonym",
    r"Choose --start and --duration within that": "Trim the recording to that",
    r"--(patient-name|birth-date|sex|issuer|accession)": lambda flag: (
        f"the {flag[1].replace('-', ' ')}"
    ),
}


def for_the_page(message: str) -> str:
    for flag, words in _WORDS.items():
        message = re.sub(flag, words, message)
    return message
